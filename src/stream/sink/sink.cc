#include "oncelog/sink.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "base/status.h"
#include "client/moved_positions.h"
#include "stream/runner.h"
#include "stream/sink/database.h"
#include "stream/sink/source.h"

namespace oncelog {

// At each run, and after any failure, it forgets all that it knew, and resumes from the database.
class Sink::Impl {
  using Until = stream::Runner::Until;

 public:
  Impl(Backend& backend, SinkOptions options, Write write)
      : backend_(backend), options_(std::move(options)), database_(std::move(write)) {}

  absl::Status Run(Until until);
  absl::Status Realign(const Offsets& offsets);
  void Stop() { runner_.Stop(); }

 private:
  absl::Status Resume();
  absl::Status Check();
  absl::StatusOr<stream::Progress> Step(Duration wait, Until until);

  Backend& backend_;
  const SinkOptions options_;
  stream::SinkDatabase database_;
  stream::SinkSource source_{backend_, options_.topics};
  stream::Runner runner_{options_.on_retry};
  stream::SinkProgress progress_;
  std::unique_ptr<Consumer> consumer_;  // At `progress_`. Null unless a run has resumed.
  Records records_;
  unsigned polls_ = 0;
};

absl::Status Sink::Impl::Run(Until until) {
  // However the run ends: either side may change before the next, and the records would keep the
  // log's files on the disk.
  const absl::Cleanup forget = [this] {
    consumer_.reset();
    records_.Clear();
  };
  return runner_.Run(until, [&](Duration wait) -> absl::StatusOr<stream::Progress> {
    if (consumer_ == nullptr) RETURN_IF_ERROR(OrOutOfMemory([&] { return Resume(); }));
    absl::StatusOr<stream::Progress> progress = OrOutOfMemory([&] { return Step(wait, until); });
    if (progress.ok()) return progress;
    consumer_.reset();
    return stream::RetryIfTopicChanged(progress.status());
  });
}

absl::Status Sink::Impl::Resume() {
  // An instance that was given the wrong log must not stop the one that has the right log.
  if (!database_.has_claimed()) {
    ASSIGN_OR_RETURN(progress_, database_.Load());
    RETURN_IF_ERROR(Check());
  }
  ASSIGN_OR_RETURN(progress_, database_.Claim());
  RETURN_IF_ERROR(Check());
  RETURN_IF_ERROR(backend_.Sync());
  RETURN_IF_ERROR(database_.Commit({}, progress_));
  ASSIGN_OR_RETURN(
      std::unique_ptr<Consumer> consumer,
      backend_.NewConsumer(
          {.reset = OffsetReset::kFail, .max_poll_records = options_.max_records_per_transaction}));
  const std::vector<TopicPartition> partitions = source_.Partitions();
  RETURN_IF_ERROR(consumer->Assign(partitions));
  for (const TopicPartition& id : partitions) {
    RETURN_IF_ERROR(consumer->Seek(id, progress_.partitions[id].copied.next));
  }
  consumer_ = std::move(consumer);
  return absl::OkStatus();
}

// Of a survey that refuses anything, it stores only what would not show again by itself.
absl::Status Sink::Impl::Check() {
  stream::SinkProgress surveyed = progress_;
  ASSIGN_OR_RETURN(const stream::SinkRefusals refusals, source_.Survey(surveyed));
  bool must_remember = false;
  for (const auto& [id, refusal] : refusals) {
    const auto stored = progress_.partitions.find(id);
    if (stored == progress_.partitions.end() || !surveyed.partitions[id].fell_short) continue;
    must_remember |= !std::exchange(stored->second.fell_short, true);
  }
  if (must_remember) RETURN_IF_ERROR(database_.Commit({}, progress_));
  RETURN_IF_ERROR(stream::ErrorFor(refusals));
  progress_ = std::move(surveyed);
  return absl::OkStatus();
}

absl::StatusOr<stream::Progress> Sink::Impl::Step(Duration wait, Until until) {
  constexpr unsigned kPollsBetweenLooks = 10;  // For new partitions.
  RETURN_IF_ERROR(consumer_->Poll(wait, records_));
  ASSIGN_OR_RETURN(const Offsets positions, client::TakeMovedPositions(*consumer_));
  ASSIGN_OR_RETURN(const bool has_moved, source_.Advance(records_, positions, progress_));
  if (has_moved) {
    // A record that the source could still lose would leave the offset pointing at another.
    RETURN_IF_ERROR(backend_.Sync());
    RETURN_IF_ERROR(database_.Commit(records_, progress_));
    runner_.NoteCommitted();
  }
  const bool may_end = records_.empty() && until == Until::kIdle;
  if (may_end || ++polls_ % kPollsBetweenLooks == 0) {
    ASSIGN_OR_RETURN(const bool has_changed, source_.HasChanged());
    if (has_changed) consumer_.reset();
  }
  if (!records_.empty() || consumer_ == nullptr) return stream::Progress::kWorked;
  if (!may_end) return stream::Progress::kWaiting;
  return stream::WhyIdle(backend_, *consumer_, source_.Partitions());
}

absl::Status Sink::Impl::Realign(const Offsets& offsets) {
  for (const auto& [id, offset] : offsets) {
    if (std::ranges::count(options_.topics, id.topic) > 0) continue;
    return Fail(Error::kInvalidArgument, "the sink does not copy topic %s; name one of its topics",
                Quoted(id.topic));
  }
  ASSIGN_OR_RETURN(progress_, database_.Claim());
  ASSIGN_OR_RETURN(const stream::SinkRefusals refusals, source_.Survey(progress_));
  for (const auto& [id, offset] : offsets) {
    if (refusals.contains(id)) RETURN_IF_ERROR(source_.Restart(id, offset, progress_));
  }
  RETURN_IF_ERROR(backend_.Sync());
  return database_.Commit({}, progress_);
}

absl::StatusOr<std::unique_ptr<Sink>> Sink::Create(Backend& source, SinkOptions options,
                                                   Write write) {
  if (options.topics.empty() || !write || options.max_records_per_transaction < 1) {
    return Fail(Error::kInvalidArgument,
                "a sink needs a topic, a write function, and a max_records_per_transaction of at "
                "least 1");
  }
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Sink>> {
    for (const std::string& topic : options.topics) RETURN_IF_ERROR(CheckTopicName(topic));
    auto impl = std::make_unique<Impl>(source, std::move(options), std::move(write));
    return std::unique_ptr<Sink>(new Sink(std::move(impl)));
  });
}

Sink::Sink(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Sink::~Sink() = default;

absl::Status Sink::Run() { return impl_->Run(stream::Runner::Until::kStopped); }
absl::Status Sink::RunUntilIdle() { return impl_->Run(stream::Runner::Until::kIdle); }

absl::Status Sink::Realign(const Offsets& offsets) {
  return OrOutOfMemory([&] { return impl_->Realign(offsets); });
}

void Sink::Stop() { impl_->Stop(); }

}  // namespace oncelog
