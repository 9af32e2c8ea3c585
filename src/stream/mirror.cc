#include "oncelog/mirror.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/status.h"
#include "stream/copy_progress.h"
#include "stream/runner.h"
#include "stream/transactor.h"

namespace oncelog {
namespace {

using stream::CopyProgress;
using stream::Progress;
using Topics = std::map<std::string, TopicOptions>;

constexpr int kPollsBetweenTopicChecks = 10;

absl::Status SourceReplaced(const std::string& topic) {
  return Fail(Error::kInvalidState,
              "the source topic %s was replaced since the mirror began to copy it; to copy the new "
              "one from its start, give the mirror another name",
              Quoted(topic));
}

absl::Status SourceHasGap(const TopicPartition& partition, const std::string& gap) {
  return Fail(Error::kOffsetOutOfRange,
              "cannot copy all of %s partition %d: %s before the mirror reached them; set "
              "skip_gaps to go on without them",
              Quoted(partition.topic), partition.partition, gap);
}

}  // namespace

// After any failure it forgets all that it knew, and resumes from the bookmarks.
class Mirror::Impl {
 public:
  Impl(Backend& from, Backend& to, MirrorOptions options)
      : from_(from),
        to_(to),
        options_(std::move(options)),
        runner_(options_.on_retry),
        transactor_(to,
                    {.transactional_id = "mirror/" + options_.name,
                     .transaction_timeout = options_.transaction_timeout,
                     .call_timeout = options_.call_timeout},
                    runner_) {}

  absl::Status Start();
  absl::Status Run(stream::Runner::Until until);
  void Stop() { runner_.Stop(); }
  absl::StatusOr<Offsets> Positions() const;

 private:
  struct Topic {
    CopyProgress progress = {};
    CopyProgress committed = {};
    bool compact = false;
    std::vector<Offset> deleted = {};  // For each partition, how far the source was told to delete.
  };

  absl::StatusOr<Topics> SourceTopics() const;
  absl::StatusOr<CopyProgress> Stored(const std::string& topic) const;
  absl::Status Provide(const std::string& topic, const TopicOptions& source, const Topics& there);
  absl::StatusOr<Topic> Plan(const std::string& name, const TopicOptions& options);
  absl::Status RefuseCopyOntoItself(const std::string& name, const CopyProgress& progress);
  absl::Status Resume();
  absl::StatusOr<bool> TopicsChanged() const;

  absl::StatusOr<Progress> Step(Duration wait, stream::Runner::Until until);
  absl::StatusOr<bool> Advance();
  absl::Status Transact();
  absl::Status DeleteCopied();
  absl::Status Recover(const absl::Status& failure);
  absl::Status RefuseIfOvertaken(const absl::Status& fenced) const;

  std::string BookmarkOf(const std::string& topic) const {
    return "mirror/" + options_.name + "/" + topic;
  }

  Backend& from_;
  Backend& to_;
  const MirrorOptions options_;
  stream::Runner runner_;
  stream::Transactor transactor_;
  Records records_;
  bool resumed_ = false;
  int polls_ = 0;
  std::optional<std::chrono::steady_clock::time_point> open_since_;

  // Set by Resume().
  std::unique_ptr<Consumer> consumer_;
  std::map<std::string, Topic> topics_;
  std::vector<TopicPartition> partitions_;
  std::set<TopicPartition> moved_;  // Those that the consumer has read from since.
};

absl::Status Mirror::Impl::Start() {
  absl::Status connected = transactor_.Connect();
  return stream::IsOutage(connected) ? absl::OkStatus() : connected;
}

absl::StatusOr<Topics> Mirror::Impl::SourceTopics() const {
  ASSIGN_OR_RETURN(Topics all, from_.ListTopics());
  if (options_.topics.empty()) return all;
  Topics chosen;
  for (const std::string& name : options_.topics) {
    const auto found = all.find(name);
    if (found == all.end()) {
      return Fail(Error::kUnknownTopic, "the source has no topic %s; create it first",
                  Quoted(name));
    }
    chosen.insert(*found);
  }
  return chosen;
}

absl::StatusOr<CopyProgress> Mirror::Impl::Stored(const std::string& topic) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> bookmark, to_.Bookmark(BookmarkOf(topic)));
  if (!bookmark) return CopyProgress();
  if (auto progress = stream::FromBookmark(*bookmark)) return *std::move(progress);
  return Fail(Error::kInvalidState,
              "the bookmark %s holds %s, which no mirror of this release wrote; give the mirror "
              "another name",
              Quoted(BookmarkOf(topic)), Quoted(*bookmark));
}

absl::Status Mirror::Impl::Provide(const std::string& topic, const TopicOptions& source,
                                   const Topics& there) {
  const auto existing = there.find(topic);
  if (existing == there.end()) return to_.CreateTopic(topic, source);
  if (existing->second.partitions >= source.partitions) return absl::OkStatus();
  TopicOptions widened = existing->second;
  widened.partitions = source.partitions;
  return to_.AlterTopic(topic, widened);
}

// Two handles on one log or cluster would copy for ever. The watermarks tell simulations apart,
// whose identities follow from their seeds.
absl::Status Mirror::Impl::RefuseCopyOntoItself(const std::string& name,
                                                const CopyProgress& progress) {
  const absl::StatusOr<std::string> identity = to_.IdentityOf(name);
  if (ErrorOf(identity.status()) == Error::kUnknownTopic) return absl::OkStatus();
  RETURN_IF_ERROR(identity.status());
  if (identity->empty() || *identity != progress.identity) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Watermarks source, from_.WatermarksOf({name, 0}));
  ASSIGN_OR_RETURN(const Watermarks destination, to_.WatermarksOf({name, 0}));
  if (destination.end < source.end) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "the source and the destination are the same topic %s; choose another destination",
              Quoted(name));
}

absl::StatusOr<Mirror::Impl::Topic> Mirror::Impl::Plan(const std::string& name,
                                                       const TopicOptions& options) {
  ASSIGN_OR_RETURN(const CopyProgress stored, Stored(name));
  Topic topic = {.progress = stored, .committed = stored, .compact = options.compact};
  CopyProgress& progress = topic.progress;
  ASSIGN_OR_RETURN(progress.identity, from_.IdentityOf(name));
  const bool is_new = stored.partitions.empty();
  if (is_new) {
    RETURN_IF_ERROR(RefuseCopyOntoItself(name, progress));
  } else if (progress.identity != stored.identity ||
             std::ssize(stored.partitions) > options.partitions) {
    return SourceReplaced(name);
  }
  progress.partitions.resize(options.partitions);
  for (int i = 0; i < options.partitions; ++i) {
    CopyProgress::Partition& copied = progress.partitions[i];
    ASSIGN_OR_RETURN(const Watermarks marks, from_.WatermarksOf({name, i}));
    if (copied.next > marks.end) return SourceReplaced(name);
    const std::optional<std::string> gap = stream::GapBetween(copied, marks);
    if (gap && !is_new && !options_.skip_gaps) return SourceHasGap({name, i}, *gap);
    copied.next = std::max(copied.next, marks.start);
    copied.horizon = marks.tombstone_horizon;
  }
  return topic;
}

absl::Status Mirror::Impl::Resume() {
  RETURN_IF_ERROR(transactor_.Settle());
  RETURN_IF_ERROR(transactor_.Connect());
  open_since_.reset();
  consumer_.reset();
  topics_.clear();
  partitions_.clear();
  moved_.clear();
  ASSIGN_OR_RETURN(const Topics sources, SourceTopics());
  ASSIGN_OR_RETURN(const Topics there, to_.ListTopics());
  for (const auto& [name, options] : sources) {
    ASSIGN_OR_RETURN(topics_[name], Plan(name, options));
    RETURN_IF_ERROR(Provide(name, options, there));
    for (int i = 0; i < options.partitions; ++i) partitions_.push_back({name, i});
  }
  RETURN_IF_ERROR(DeleteCopied());  // A crash may have come between a commit and its deletion.
  ASSIGN_OR_RETURN(consumer_,
                   from_.NewConsumer({.reset = OffsetReset::kFail,
                                      .max_poll_records = options_.max_records_per_transaction}));
  RETURN_IF_ERROR(consumer_->Assign(partitions_));
  for (const TopicPartition& partition : partitions_) {
    const CopyProgress& progress = topics_[partition.topic].progress;
    RETURN_IF_ERROR(consumer_->Seek(partition, progress.partitions[partition.partition].next));
  }
  resumed_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> Mirror::Impl::TopicsChanged() const {
  ASSIGN_OR_RETURN(const Topics sources, SourceTopics());
  return !std::ranges::equal(sources, topics_, [](const auto& source, const auto& known) {
    return source.first == known.first &&
           source.second.partitions == std::ssize(known.second.progress.partitions);
  });
}

absl::Status Mirror::Impl::Run(stream::Runner::Until until) {
  return runner_.Run(until, [&](Duration wait) -> absl::StatusOr<Progress> {
    absl::StatusOr<Progress> progress = Step(wait, until);
    if (!progress.ok()) return Recover(progress.status());
    return progress;
  });
}

absl::StatusOr<Progress> Mirror::Impl::Step(Duration wait, stream::Runner::Until until) {
  if (!resumed_) RETURN_IF_ERROR(Resume());
  RETURN_IF_ERROR(consumer_->Poll(wait, records_));
  ASSIGN_OR_RETURN(const bool advanced, Advance());
  if (advanced) {
    // A record that the source could still lose would leave the bookmark pointing at another.
    RETURN_IF_ERROR(from_.Sync());
    RETURN_IF_ERROR(Transact());
    RETURN_IF_ERROR(DeleteCopied());
  }
  const bool may_end = records_.empty() && until == stream::Runner::Until::kIdle;
  polls_ = (polls_ + 1) % kPollsBetweenTopicChecks;
  if (may_end || polls_ == 0) {
    ASSIGN_OR_RETURN(const bool changed, TopicsChanged());
    resumed_ = !changed;
  }
  if (!records_.empty() || !resumed_) return Progress::kWorked;
  if (!may_end) return Progress::kWaiting;
  if (partitions_.empty()) return Progress::kAtEnd;
  return stream::WhyIdle(from_, *consumer_, partitions_);
}

// Takes in the consumer's positions, and tells whether there is anything to commit.
absl::StatusOr<bool> Mirror::Impl::Advance() {
  ASSIGN_OR_RETURN(const Offsets positions, consumer_->Positions());
  for (const auto& [partition, position] : positions) {
    Topic& topic = topics_[partition.topic];
    CopyProgress::Partition& copied = topic.progress.partitions[partition.partition];
    if (position == copied.next) continue;
    // The consumer reports removed tombstones itself, but only from its first read on.
    if (topic.compact && moved_.insert(partition).second) {
      ASSIGN_OR_RETURN(const Watermarks marks, from_.WatermarksOf(partition));
      if (auto gap = stream::GapBetween(copied, marks)) return SourceHasGap(partition, *gap);
    }
    copied.next = position;
    copied.untouched = false;
  }
  bool advanced = false;
  for (const auto& [name, topic] : topics_) {
    if (topic.progress == topic.committed) continue;
    ASSIGN_OR_RETURN(const std::string identity, from_.IdentityOf(name));
    if (identity != topic.progress.identity) return SourceReplaced(name);
    advanced = true;
  }
  return advanced;
}

absl::Status Mirror::Impl::Transact() {
  RETURN_IF_ERROR(transactor_.Begin());
  open_since_ = std::chrono::steady_clock::now();
  Producer& producer = transactor_.producer();
  absl::Status sent;
  for (auto record = records_.begin(); record != records_.end() && sent.ok(); ++record) {
    sent = producer.Send(record->topic, record->partition, *record);
  }
  RETURN_IF_ERROR(transactor_.CheckSends(std::move(sent)));
  for (const auto& [name, topic] : topics_) {
    if (topic.progress == topic.committed) continue;
    RETURN_IF_ERROR(producer.SetBookmark(BookmarkOf(name), stream::ToBookmark(topic.progress)));
  }
  RETURN_IF_ERROR(transactor_.Commit());
  open_since_.reset();
  for (auto& [name, topic] : topics_) topic.committed = topic.progress;
  return absl::OkStatus();
}

absl::Status Mirror::Impl::DeleteCopied() {
  if (!options_.delete_after_copy) return absl::OkStatus();
  RETURN_IF_ERROR(to_.Sync());
  for (auto& [name, topic] : topics_) {
    topic.deleted.resize(topic.committed.partitions.size());
    for (int i = 0; i < std::ssize(topic.deleted); ++i) {
      const Offset copied = topic.committed.partitions[i].next;
      if (copied <= topic.deleted[i]) continue;
      RETURN_IF_ERROR(from_.DeleteBefore({name, i}, copied));
      topic.deleted[i] = copied;
    }
  }
  return absl::OkStatus();
}

// Ends the transaction if it can, and returns the failure as the runner should see it.
absl::Status Mirror::Impl::Recover(const absl::Status& failure) {
  const bool was_copying = std::exchange(resumed_, false);
  const Error error = ErrorOf(failure);
  if (error == Error::kFenced && open_since_ &&
      std::chrono::steady_clock::now() - *open_since_ >= options_.transaction_timeout) {
    RETURN_IF_ERROR(RefuseIfOvertaken(failure));
    transactor_.Disconnect();
    open_since_.reset();
    return Fail(Error::kTransactionAborted, "the transaction timed out: %s", failure.message());
  }
  if (transactor_.Settle().ok() || error == Error::kFenced) open_since_.reset();
  if (was_copying && (error == Error::kOffsetOutOfRange || error == Error::kUnknownTopic)) {
    // Resuming says what became of the source, or gets past it.
    RETURN_IF_ERROR(Resume());
    return Fail(Error::kTransactionAborted, "the source changed: %s", failure.message());
  }
  return failure;
}

// Kafka fences a producer whose transaction timed out, as in a long outage, just as if another had
// taken over. Only progress that is not ours tells the two apart.
absl::Status Mirror::Impl::RefuseIfOvertaken(const absl::Status& fenced) const {
  for (const auto& [name, topic] : topics_) {
    ASSIGN_OR_RETURN(const CopyProgress stored, Stored(name));
    if (stored != topic.committed && stored != topic.progress) return fenced;
  }
  return absl::OkStatus();
}

absl::StatusOr<Offsets> Mirror::Impl::Positions() const {
  ASSIGN_OR_RETURN(const Topics sources, SourceTopics());
  Offsets positions;
  for (const auto& [name, options] : sources) {
    ASSIGN_OR_RETURN(CopyProgress stored, Stored(name));
    stored.partitions.resize(options.partitions);
    for (int i = 0; i < options.partitions; ++i) positions[{name, i}] = stored.partitions[i].next;
  }
  return positions;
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
void Mirror::Stop() { impl_->Stop(); }
absl::StatusOr<Offsets> Mirror::Positions() { return impl_->Positions(); }

}  // namespace oncelog
