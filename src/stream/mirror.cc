#include "oncelog/mirror.h"

#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "stream/mirrored_topics.h"
#include "stream/runner.h"
#include "stream/transactor.h"

namespace oncelog {
namespace {

using stream::Progress;

constexpr int kPollsBetweenTopicChecks = 10;

}  // namespace

// After any failure it forgets all that it knew, and resumes from the bookmarks.
class Mirror::Impl {
 public:
  Impl(Backend& from, Backend& to, MirrorOptions options)
      : from_(from),
        options_(std::move(options)),
        topics_(from, to, options_),
        runner_(options_.on_retry),
        transactor_(to,
                    {.transactional_id = "mirror/" + options_.name,
                     .transaction_timeout = options_.transaction_timeout,
                     .call_timeout = options_.call_timeout},
                    runner_) {}

  absl::Status Start();
  absl::Status Run(stream::Runner::Until until);
  void Stop() { runner_.Stop(); }
  absl::StatusOr<Offsets> Positions() const { return topics_.StoredPositions(); }

 private:
  absl::Status Resume();
  absl::StatusOr<Progress> Step(Duration wait, stream::Runner::Until until);
  absl::Status Transact();
  absl::Status Recover(const absl::Status& failure);

  Backend& from_;
  const MirrorOptions options_;
  stream::MirroredTopics topics_;
  stream::Runner runner_;
  stream::Transactor transactor_;
  Records records_;
  bool resumed_ = false;
  int polls_ = 0;
  std::optional<std::chrono::steady_clock::time_point> open_since_;  // Of the transaction.

  // Set by Resume().
  std::unique_ptr<Consumer> consumer_;
  std::vector<TopicPartition> partitions_;
};

absl::Status Mirror::Impl::Start() {
  absl::Status connected = transactor_.Connect();
  return stream::IsOutage(connected) ? absl::OkStatus() : connected;
}

absl::Status Mirror::Impl::Resume() {
  RETURN_IF_ERROR(transactor_.Settle());
  RETURN_IF_ERROR(transactor_.Connect());
  open_since_.reset();
  consumer_.reset();
  ASSIGN_OR_RETURN(const Offsets next, topics_.Load());
  RETURN_IF_ERROR(topics_.DeleteCopied());  // A crash may have come between a commit and this.
  partitions_.clear();
  for (const auto& [partition, offset] : next) partitions_.push_back(partition);
  ASSIGN_OR_RETURN(consumer_,
                   from_.NewConsumer({.reset = OffsetReset::kFail,
                                      .max_poll_records = options_.max_records_per_transaction}));
  RETURN_IF_ERROR(consumer_->Assign(partitions_));
  for (const auto& [partition, offset] : next) RETURN_IF_ERROR(consumer_->Seek(partition, offset));
  resumed_ = true;
  return absl::OkStatus();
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
  ASSIGN_OR_RETURN(const Offsets positions, consumer_->Positions());
  ASSIGN_OR_RETURN(const bool advanced, topics_.Advance(positions));
  if (advanced) {
    // A record that the source could still lose would leave the bookmark pointing at another.
    RETURN_IF_ERROR(from_.Sync());
    RETURN_IF_ERROR(Transact());
    RETURN_IF_ERROR(topics_.DeleteCopied());
  }
  const bool may_end = records_.empty() && until == stream::Runner::Until::kIdle;
  polls_ = (polls_ + 1) % kPollsBetweenTopicChecks;
  if (may_end || polls_ == 0) {
    ASSIGN_OR_RETURN(const bool changed, topics_.Changed());
    resumed_ = !changed;
  }
  if (!records_.empty() || !resumed_) return Progress::kWorked;
  if (!may_end) return Progress::kWaiting;
  if (partitions_.empty()) return Progress::kAtEnd;
  return stream::WhyIdle(from_, *consumer_, partitions_);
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
  RETURN_IF_ERROR(topics_.SetBookmarks(producer));
  RETURN_IF_ERROR(transactor_.Commit());
  open_since_.reset();
  topics_.NoteCommitted();
  return absl::OkStatus();
}

// Ends the transaction if it can, and returns the failure as the runner should see it.
absl::Status Mirror::Impl::Recover(const absl::Status& failure) {
  const bool was_copying = std::exchange(resumed_, false);
  const Error error = ErrorOf(failure);
  if (error == Error::kFenced && open_since_ &&
      std::chrono::steady_clock::now() - *open_since_ >= options_.transaction_timeout) {
    // Kafka fences a producer whose transaction timed out, as in a long outage, just as if another
    // had taken over. Only progress that is not ours tells the two apart.
    ASSIGN_OR_RETURN(const bool overtaken, topics_.Overtaken());
    if (overtaken) return failure;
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
