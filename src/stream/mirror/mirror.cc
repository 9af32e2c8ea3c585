#include "oncelog/mirror.h"

#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/shortage.h"
#include "base/status.h"
#include "client/moved_positions.h"
#include "os/sync.h"
#include "stream/mirror/copier.h"
#include "stream/mirror/mirrored_topics.h"
#include "stream/runner.h"

namespace oncelog {
namespace {

using stream::Progress;

// When to repeat a check of all topics: after a number of polls. Where there are more topics than
// that, it waits for a poll for each, or for as long as that number of idle polls would take.
class CheckSchedule {
 public:
  explicit CheckSchedule(int polls) : interval_(polls) {}

  bool IsDueAfterPoll(std::size_t topics) {
    if (++polls_ < interval_) return false;
    const os::Instant now = os::Now();
    if (std::cmp_less(polls_, topics) && now < last_ + interval_ * stream::kPollWait) return false;
    polls_ = 0;
    last_ = now;
    return true;
  }

 private:
  const int interval_;
  int polls_ = 0;
  os::Instant last_ = os::Now();
};

}  // namespace

// After any failure it forgets all that it knew, and resumes from the bookmarks.
class Mirror::Impl {
 public:
  Impl(Backend& from, Backend& to, MirrorOptions options)
      : options_(std::move(options)), route_{from, to, options_} {}

  absl::Status Start();
  absl::Status Run(stream::Runner::Until until);
  absl::Status Realign(const std::string& topic, const std::vector<Offset>& offsets);
  void Stop() { runner_.Stop(); }
  absl::StatusOr<Offsets> Positions() const { return topics_.StoredPositions(); }

 private:
  // A run that has met a refused record. It goes on until the other partitions have caught up.
  struct Ending {
    absl::Status why;
    std::set<TopicPartition> stuck = {};
    Offsets goals = {};  // Where the others ended then.
  };

  absl::Status Resume();
  absl::Status Reposition();
  absl::StatusOr<Progress> Step(Duration wait, stream::Runner::Until until);
  absl::Status CopyPolled();
  absl::Status NoteStuck(const stream::Copier::Stuck& stuck);
  absl::Status Recover(const absl::Status& failure);
  absl::Status NoteDivergences(absl::Status loaded);
  absl::Status CommitBookmarks();

  const MirrorOptions options_;
  const stream::Route route_;
  stream::MirroredTopics topics_{route_};
  stream::Runner runner_{options_.on_retry};
  stream::Copier copier_{route_, topics_, runner_};
  Records records_;
  bool resumed_ = false;
  CheckSchedule topic_checks_{10};
  CheckSchedule end_checks_{100};  // For topics that have nothing to copy.
  std::optional<Ending> ending_;

  // Set by Resume().
  std::unique_ptr<Consumer> consumer_;
  std::vector<TopicPartition> partitions_;
};

absl::Status Mirror::Impl::Start() {
  absl::Status connected = copier_.Connect();
  return stream::IsOutage(connected) ? absl::OkStatus() : connected;
}

absl::Status Mirror::Impl::Resume() {
  RETURN_IF_ERROR(copier_.Connect());
  consumer_.reset();
  RETURN_IF_ERROR(NoteDivergences(topics_.Load()));
  ASSIGN_OR_RETURN(consumer_, route_.from.NewConsumer(
                                  {.reset = OffsetReset::kFail,
                                   .max_poll_records = options_.max_records_per_transaction}));
  return Reposition();
}

absl::Status Mirror::Impl::Reposition() {
  Offsets next = topics_.Rewind();
  if (ending_) {
    for (const TopicPartition& partition : ending_->stuck) next.erase(partition);
    std::erase_if(ending_->goals, [&](const auto& goal) { return !next.contains(goal.first); });
  }
  partitions_.clear();
  for (const auto& [partition, offset] : next) partitions_.push_back(partition);
  RETURN_IF_ERROR(consumer_->Assign(partitions_));
  for (const auto& [partition, offset] : next) RETURN_IF_ERROR(consumer_->Seek(partition, offset));
  return absl::OkStatus();
}

absl::Status Mirror::Impl::Run(stream::Runner::Until until) {
  topics_.NoteNewRun();
  absl::Status status = runner_.Run(until, [&](Duration wait) -> absl::StatusOr<Progress> {
    if (ending_ && ending_->goals.empty()) return runner_.Final(ending_->why);
    absl::StatusOr<Progress> progress = OrOutOfMemory([&] { return Step(wait, until); });
    if (!progress.ok()) return Recover(progress.status());
    return progress;
  });
  if (ending_) {
    status.Update(ending_->why);
    ending_.reset();  // The host may remove the cause.
    resumed_ = false;
  }
  return status;
}

absl::StatusOr<Progress> Mirror::Impl::Step(Duration wait, stream::Runner::Until until) {
  if (!resumed_) {
    RETURN_IF_ERROR(Resume());
    resumed_ = true;
    RETURN_IF_ERROR(topics_.DeleteCopied());  // A crash may have come between a commit and this.
  }
  RETURN_IF_ERROR(consumer_->Poll(wait, records_));
  RETURN_IF_ERROR(CopyPolled());
  const bool may_end = records_.empty() && until == stream::Runner::Until::kIdle;
  const bool checks_ends = end_checks_.IsDueAfterPoll(topics_.size()) || may_end;
  if (topic_checks_.IsDueAfterPoll(topics_.size()) || checks_ends) {
    ASSIGN_OR_RETURN(const bool changed, topics_.Changed());
    resumed_ = !changed;
  }
  if (resumed_ && checks_ends) RETURN_IF_ERROR(topics_.CheckEnds());
  if (!records_.empty() || !resumed_) return Progress::kWorked;
  if (!may_end) return Progress::kWaiting;
  if (partitions_.empty()) return Progress::kAtEnd;
  return stream::WhyIdle(route_.from, *consumer_, partitions_);
}

// Unless these positions are all committed, the consumer is moved or replaced.
absl::Status Mirror::Impl::CopyPolled() {
  ASSIGN_OR_RETURN(const Offsets positions, client::TakeMovedPositions(*consumer_));
  ASSIGN_OR_RETURN(const bool advanced, topics_.Prepare(positions));
  if (advanced) {
    // A record that the source could still lose would leave the bookmark pointing at another.
    RETURN_IF_ERROR(route_.from.Sync());
    if (topics_.must_commit_first()) RETURN_IF_ERROR(copier_.Copy(Records(), {}).status());
    ASSIGN_OR_RETURN(const stream::Copier::Copied copied, copier_.Copy(records_, positions));
    RETURN_IF_ERROR(topics_.DeleteCopied());
    if (copied.stuck) RETURN_IF_ERROR(NoteStuck(*copied.stuck));
    if (!copied.all) return Reposition();
  }
  if (ending_) {
    std::erase_if(ending_->goals, [&](const auto& goal) {
      const auto position = positions.find(goal.first);
      return position != positions.end() && position->second >= goal.second;
    });
  }
  return absl::OkStatus();
}

absl::Status Mirror::Impl::NoteStuck(const stream::Copier::Stuck& stuck) {
  if (!ending_) {
    Offsets goals;
    for (const TopicPartition& partition : partitions_) {
      ASSIGN_OR_RETURN(const Watermarks marks, route_.from.WatermarksOf(partition));
      goals[partition] = marks.last_stable;
    }
    ending_ = {.why = stuck.why, .goals = std::move(goals)};
  }
  ending_->stuck.insert(stuck.partition);
  return absl::OkStatus();
}

// Ends the transaction if it can, and returns the failure as the runner should see it.
absl::Status Mirror::Impl::Recover(const absl::Status& failure) {
  const bool was_copying = std::exchange(resumed_, false);
  absl::Status recovered = copier_.Recover(failure);
  const Error error = ErrorOf(failure);
  if (!was_copying || (error != Error::kOffsetOutOfRange && error != Error::kUnknownTopic)) {
    return recovered;
  }
  // Resuming says what became of either end, or gets past it.
  RETURN_IF_ERROR(Resume());
  return Fail(Error::kTransactionAborted, "a topic changed: %s", failure.message());
}

absl::Status Mirror::Impl::Realign(const std::string& topic, const std::vector<Offset>& offsets) {
  resumed_ = false;
  RETURN_IF_ERROR(copier_.Connect());
  const absl::StatusOr<bool> needed = topics_.Realign(topic, offsets);
  RETURN_IF_ERROR(NoteDivergences(needed.status()));
  if (!*needed) return absl::OkStatus();
  RETURN_IF_ERROR(route_.from.Sync());
  return CommitBookmarks();
}

// Passes on the result of loading the topics. A refusal that would not last by itself is stored.
absl::Status Mirror::Impl::NoteDivergences(absl::Status loaded) {
  if (loaded.ok() || !topics_.KeepDivergencesToNote()) return loaded;
  RETURN_IF_ERROR(CommitBookmarks());
  RETURN_IF_ERROR(route_.to.Sync());
  return loaded;
}

absl::Status Mirror::Impl::CommitBookmarks() {
  const absl::Status committed = copier_.Copy(Records(), {}).status();
  return committed.ok() ? committed : copier_.Recover(committed);
}

absl::StatusOr<std::unique_ptr<Mirror>> Mirror::Create(Backend& from, Backend& to,
                                                       MirrorOptions options) {
  if (options.name.empty() || options.max_records_per_transaction < 1) {
    return Fail(Error::kInvalidArgument,
                "a mirror needs a name, and a max_records_per_transaction of at least 1");
  }
  if (&from == &to) {
    return Fail(Error::kInvalidArgument,
                "a mirror's source and destination are the same; choose another destination");
  }
  auto impl = std::make_unique<Impl>(from, to, std::move(options));
  RETURN_IF_ERROR(impl->Start());
  return std::unique_ptr<Mirror>(new Mirror(std::move(impl)));
}

Mirror::Mirror(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Mirror::~Mirror() = default;

absl::Status Mirror::Run() { return impl_->Run(stream::Runner::Until::kStopped); }
absl::Status Mirror::RunUntilIdle() { return impl_->Run(stream::Runner::Until::kIdle); }

absl::Status Mirror::Realign(std::string_view topic, const std::vector<Offset>& offsets) {
  return OrOutOfMemory([&] { return impl_->Realign(std::string(topic), offsets); });
}

void Mirror::Stop() { impl_->Stop(); }
absl::StatusOr<Offsets> Mirror::Positions() {
  return OrOutOfMemory([&] { return impl_->Positions(); });
}

}  // namespace oncelog
