#include "oncelog/processor.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"
#include "stream/processor/assignment.h"
#include "stream/processor/dispatcher.h"
#include "stream/processor/merger.h"
#include "stream/runner.h"
#include "stream/transactor.h"

namespace oncelog {
namespace {

using stream::Progress;

absl::Status CheckProcessorOptions(const ProcessorOptions& options, bool has_handler) {
  const auto lacks = [](const char* what) {
    return Fail(Error::kInvalidArgument, "a processor needs %s", what);
  };
  if (options.group.empty()) return lacks("a group; set ProcessorOptions::group");
  if (options.transactional_id.empty()) {
    return lacks("a transactional id; set ProcessorOptions::transactional_id");
  }
  if (options.inputs.empty()) return lacks("a topic to read; set ProcessorOptions::inputs");
  if (options.max_records_per_transaction < 1) {
    return lacks("a max_records_per_transaction of at least 1");
  }
  if (std::ranges::count(options.inputs, options.state_topic) > 0 && !options.state_topic.empty()) {
    return lacks("a state topic that is not one of its inputs");
  }
  if (options.state_topic.empty()) {
    if (options.share_state) return lacks("a state_topic for share_state");
    if (options.time == TimeSource::kRecords) return lacks("a state_topic for record time");
    if (options.on_timer) return lacks("a state_topic for on_timer");
    if (options.storage != nullptr) return lacks("a state_topic for storage");
  }
  if (options.max_time_ahead < Duration::zero()) return lacks("a max_time_ahead of at least 0");
  return has_handler ? absl::OkStatus() : lacks("a handler");
}

ProducerOptions ProducerOptionsOf(const ProcessorOptions& options, stream::Changelog& changelog) {
  ProducerOptions own = {.transactional_id = options.transactional_id,
                         .transaction_timeout = options.transaction_timeout,
                         .call_timeout = options.call_timeout};
  if (!options.state_topic.empty()) {
    own.on_delivery = std::bind_front(&stream::Changelog::OnDelivery, &changelog);
  }
  return own;
}

std::unique_ptr<stream::Source> NewSource(Backend& backend, const ProcessorOptions& options) {
  if (options.inputs.size() > 1 && (options.share_state || options.order_by_timestamp)) {
    return std::make_unique<stream::Merger>(backend, options);
  }
  return std::make_unique<stream::Source>(backend);
}

}  // namespace

// Joins the group, takes the steps of a run, and recovers from those that fail.
class Processor::Impl {
 public:
  Impl(Backend& backend, ProcessorOptions options, Handler handler)
      : backend_(backend),
        options_(std::move(options)),
        dispatcher_({options_, runner_, transactor_, changelog_, assignment_, *source_},
                    std::move(handler)) {}
  ~Impl() { changelog_.SaveAtClose(); }

  absl::Status Start();
  absl::Status Run(stream::Runner::Until until);
  void Stop() { runner_.Stop(); }
  const stream::Assignment& assignment() const { return assignment_; }

 private:
  absl::Status Join();
  absl::StatusOr<Progress> Turn(stream::Runner::Until until, Duration wait);
  absl::StatusOr<Progress> Step(Duration wait);
  Duration UpToNextDue(Duration wait);
  absl::Status Recover();
  absl::Status CheckHoldsId();

  Backend& backend_;
  const ProcessorOptions options_;
  stream::Runner runner_{options_.on_retry};
  stream::Changelog changelog_{backend_, transactor_, stream::LayoutOf(options_), options_.storage};
  stream::Transactor transactor_{backend_, ProducerOptionsOf(options_, changelog_), runner_};
  stream::Assignment assignment_{options_, changelog_};
  const std::unique_ptr<stream::Source> source_ = NewSource(backend_, options_);
  stream::Dispatcher dispatcher_;
  Records records_;
  bool interrupted_ = false;  // The consumer and the state may be ahead of what is committed.
  bool displaced_ = false;    // Another member may have taken the consumer's instance id.
};

absl::Status Processor::Impl::Start() {
  RETURN_IF_ERROR(assignment_.ProvideStateTopic());
  RETURN_IF_ERROR(transactor_.Connect());
  return Join();
}

absl::Status Processor::Impl::Join() {
  const auto on_assignment = [this](absl::Span<const TopicPartition> partitions) {
    assignment_.Replace(partitions);
    source_->NoteAssignment(partitions);
    dispatcher_.ForgetBlame();
  };
  ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer,
                   backend_.NewConsumer({.group = options_.group,
                                         .reset = options_.reset,
                                         .max_poll_records = options_.max_records_per_transaction,
                                         .on_assignment = on_assignment,
                                         .instance_id = options_.transactional_id,
                                         .max_poll_interval = options_.max_poll_interval}));
  RETURN_IF_ERROR(consumer->Subscribe(options_.inputs));
  source_->SetMember(std::move(consumer));
  return absl::OkStatus();
}

// An instance takes its id twice, for its producer and for its place in the group, and two that
// start at once may each win one. The producer decides: the instance that has it takes the place
// back.
absl::Status Processor::Impl::Run(stream::Runner::Until until) {
  dispatcher_.ForgetBlame();  // The host may have removed the cause.
  return runner_.Run(until, [&](Duration wait) -> absl::StatusOr<Progress> {
    absl::StatusOr<Progress> progress;
    if (!HadMemoryFor([&] { progress = Turn(until, wait); })) {
      // It may have run out just after a commit, so the next turn catches up.
      dispatcher_.RollBack();
      assignment_.MarkStale();
      interrupted_ = true;
      return OutOfMemory();
    }
    if (ErrorOf(progress.status()) != Error::kFenced || runner_.is_final()) return progress;
    displaced_ = interrupted_ = true;
    RETURN_IF_ERROR(Recover());
    return Fail(Error::kTransactionAborted,
                "another member of group %s used the id %s, which this processor holds, so it has "
                "joined again; if that keeps happening, give each its own id",
                Quoted(options_.group), Quoted(options_.transactional_id));
  });
}

absl::StatusOr<Progress> Processor::Impl::Turn(stream::Runner::Until until, Duration wait) {
  RETURN_IF_ERROR(Recover());
  interrupted_ = true;
  absl::StatusOr<Progress> progress = Step(wait);
  if (!progress.ok()) {
    // Nobody should have to wait for our transaction. If this fails, the next step tells.
    Recover().IgnoreError();
    return progress;
  }
  if (*progress == Progress::kWorked || until != stream::Runner::Until::kIdle) {
    return progress;
  }
  if (assignment_.is_waiting()) return Progress::kWaiting;
  return source_->WhyIdle(assignment_.held());
}

absl::Status Processor::Impl::Recover() {
  if (!interrupted_) return absl::OkStatus();
  dispatcher_.RollBack();
  assignment_.NoteRewind();
  if (transactor_.in_doubt()) assignment_.MarkStale();
  RETURN_IF_ERROR(transactor_.EndTransaction());
  RETURN_IF_ERROR(transactor_.Connect());
  if (displaced_) {
    RETURN_IF_ERROR(CheckHoldsId());
    RETURN_IF_ERROR(Join());
    displaced_ = false;
  }
  RETURN_IF_ERROR(source_->Rewind());
  interrupted_ = false;
  return absl::OkStatus();
}

// kFenced if a newer instance has the transactional id. Kafka tells only when a transaction reaches
// it, so we begin one, add an offset for a consumer outside the group, and abort it. That is the
// committed offset, since a request that the network delays can land in a later transaction.
absl::Status Processor::Impl::CheckHoldsId() {
  const TopicPartition any = {options_.inputs.front(), 0};
  ASSIGN_OR_RETURN(Offsets committed, backend_.CommittedOffsets(options_.group));
  RETURN_IF_ERROR(transactor_.Begin());
  const auto add_offset = [&] {
    ASSIGN_OR_RETURN(const auto outsider, backend_.NewConsumer({.group = options_.group}));
    RETURN_IF_ERROR(outsider->Assign({any}));
    return transactor_.producer().SendOffsetsToTransaction(*outsider, {{any, committed[any]}});
  };
  absl::Status status = add_offset();
  status.Update(transactor_.EndTransaction());
  return status;
}

absl::StatusOr<Progress> Processor::Impl::Step(Duration wait) {
  RETURN_IF_ERROR(source_->Poll(UpToNextDue(wait), records_));
  ASSIGN_OR_RETURN(const bool prepared, assignment_.Prepare(records_, *source_, runner_));
  if (!prepared) return Progress::kWorked;  // The next step rewinds.
  ASSIGN_OR_RETURN(const bool processed, dispatcher_.Process(records_));
  if (!processed) return Progress::kWorked;
  ASSIGN_OR_RETURN(const bool has_more_due, dispatcher_.FireDue());
  RETURN_IF_ERROR(changelog_.SaveIfDue(stream::Changelog::Urgency::kRunning));
  interrupted_ = false;
  return records_.empty() && !has_more_due ? Progress::kWaiting : Progress::kWorked;
}

Duration Processor::Impl::UpToNextDue(Duration wait) {
  const Timestamp due = assignment_.next_due();
  if (wait == Duration::zero() || due == Timestamp::max()) return wait;
  const Timestamp now = backend_.WallTime();
  return std::clamp(due, now, now + wait) - now;
}

absl::StatusOr<std::unique_ptr<Processor>> Processor::Create(Backend& backend,
                                                             ProcessorOptions options,
                                                             Handler handler) {
  RETURN_IF_ERROR(CheckProcessorOptions(options, handler != nullptr));
  auto impl = std::make_unique<Impl>(backend, std::move(options), std::move(handler));
  RETURN_IF_ERROR(impl->Start());
  return std::unique_ptr<Processor>(new Processor(std::move(impl)));
}

Processor::Processor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Processor::~Processor() = default;

absl::Status Processor::Run() { return impl_->Run(stream::Runner::Until::kStopped); }
absl::Status Processor::RunUntilIdle() { return impl_->Run(stream::Runner::Until::kIdle); }
void Processor::Stop() { impl_->Stop(); }

absl::StatusOr<std::optional<std::string>> Processor::Get(const TopicPartition& input,
                                                          std::string_view key) const {
  return OrOutOfMemory([&] { return impl_->assignment().Get(input, key); });
}

std::ostream& operator<<(std::ostream& out, TimeSource time) {
  return out << (time == TimeSource::kRecords ? "kRecords" : "kWallClock");
}

}  // namespace oncelog
