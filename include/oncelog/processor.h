// Consume, transform and produce, exactly once, on a Log or on Kafka.
#ifndef ONCELOG_PROCESSOR_H_
#define ONCELOG_PROCESSOR_H_

#include <chrono>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/consumer.h"
#include "oncelog/export.h"
#include "oncelog/record.h"
#include "oncelog/types.h"

namespace oncelog {
namespace stream {
class Effects;
}

// Where state is held for use, if not in memory. disk_state.h makes one.
class StateStorage;

// What a handler may do about one input record, timer or request. It all commits together with the
// record's offset, the timer's end or the request's answer, and is discarded if the handler fails.
// Valid only during the handler's call, on its thread.
class ONCELOG_API Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Copies the record, to be sent as by Producer::Send() once the handler has succeeded. If the
  // backend then refuses it (kTooLarge, kInvalidArgument, kUnknownTopic), the input record fails as
  // if the handler had returned that error. It does not inherit the input's timestamp: without one
  // of its own, it gets the time of the send.
  absl::Status Send(std::string_view topic, const Record& record);
  absl::Status Send(std::string_view topic, int partition, const Record& record);

  // The state of this record's topic and partition, or under share_state of that partition of all
  // inputs; no other partition sees it. Reads see earlier changes at once. Without a state topic
  // they find nothing, and changes give kInvalidState. If a store on disk cannot be read, Get()
  // finds nothing too, but all that the call does is discarded, and it runs again after a rebuild.
  std::optional<std::string> Get(std::string_view key) const;
  absl::Status Put(std::string_view key, std::string_view value);
  absl::Status Erase(std::string_view key);

  // As Put(), but the key is gone once Now() has moved on by `lifetime`, from memory and disk too.
  // A later Put() clears the lifetime. One of 0 or less erases the key.
  absl::Status PutFor(std::string_view key, std::string_view value, Duration lifetime);

  // Visits the keys that start with `prefix` in the order of their bytes, uncommitted changes
  // included, until `visit` returns false. The views last for that call. `visit` may change the
  // state; a key that it adds further on may or may not be visited. The first scan of state in
  // memory sorts all its keys. Errors: those of a store on disk; return them.
  absl::Status Scan(
      std::string_view prefix,
      absl::FunctionRef<bool(std::string_view key, std::string_view value)> visit) const;

  // Has on_timer called once Now() reaches `at`; if it has already, then before the next record.
  // A timer is state: it commits, rolls back and moves with its partition, and fires once. It
  // replaces the one of that name. Timers fire in the order of their times, and then of their
  // names. Errors: kInvalidState without on_timer, and in an Inbox.
  absl::Status SetTimer(std::string_view name, Timestamp at);
  absl::Status CancelTimer(std::string_view name);  // There need not be one.

  // The time by ProcessorOptions::time, and in an Inbox by the wall clock. It stands still during
  // one call.
  Timestamp Now() const;

 private:
  friend class stream::Effects;
  explicit Context(stream::Effects& effects) : effects_(effects) {}

  stream::Effects& effects_;
};

// What Context::Now(), lifetimes and timers go by.
enum class TimeSource {
  kWallClock,  // Backend::WallTime(). Timers fire in an idle partition too, during a run.
  // The latest timestamp so far among the records that share the state. It commits with the state,
  // and never falls. What a record's timestamp makes due comes before that record, and on the way
  // the time stops at each timer's own.
  kRecords,
};

struct ProcessorOptions {
  // Instances with the same group share the inputs' partitions.
  std::string group = {};
  // One for each running instance, and the same after a restart: the new instance then fences the
  // old one and takes its partitions at once.
  std::string transactional_id = {};
  std::vector<std::string> inputs = {};
  // Compacted, and created if missing. Empty: no state. The state of an input's partition N is kept
  // in `storage`, and in partition N here under the keys "INPUT/KEY".
  //
  // A run gives kInvalidState when it restores state that another group wrote, and when an input
  // that has state gets more partitions than this topic, since keys have then moved away from their
  // state. If the state is not kept by key, give this topic as many partitions, and run again.
  //
  // Nothing is refused, and state kept by key goes wrong, if an input grows within this topic's
  // partitions or before it has state; if the group's offsets are reset and the state is kept; or
  // if the state is deleted and the offsets are kept.
  std::string state_topic = {};
  int max_records_per_transaction = 500;
  // Runs after a failed record's sends and state changes were discarded, for instance to send it to
  // a dead-letter topic. If it succeeds, the record counts as done. None, or an error: stop there.
  //
  // It gets only what may be the record's fault: kTooLarge, kInvalidArgument, and kOther, which is
  // any status of the handler's own. Every other Error, such as kUnknownTopic for a missing output,
  // stops the run at that record. So for a fault of its own that is not the record's, a handler
  // should return MakeError(Error::kUnavailable, ...).
  std::function<absl::Status(const StoredRecord&, const absl::Status&, Context&)> on_error = {};
  // Told of each abort, lost answer or outage that the processor is about to retry.
  std::function<void(const absl::Status&)> on_retry = {};

  // As in ProducerOptions and ConsumerOptions. Restoring state may outlast max_poll_interval.
  Duration transaction_timeout = std::chrono::seconds(60);
  Duration call_timeout = std::chrono::seconds(60);
  Duration max_poll_interval = std::chrono::minutes(5);
  OffsetReset reset = OffsetReset::kEarliest;

  // Partition N of every input goes to one instance and has one state, under the keys "*/KEY". The
  // inputs' numbers of partitions must be equal. A run gives kInvalidState over state that was
  // written with this option the other way round.
  bool share_state = false;
  // Takes the oldest of the inputs' next records in partition N; ties follow `inputs`. It waits
  // until each input has a record or is confirmed at its end, so a slow fetch changes no result.
  // An open transaction in one input so holds up the others.
  bool order_by_timestamp = false;
  TimeSource time = TimeSource::kWallClock;
  // Under kRecords, a record further ahead of the wall clock fails with kInvalidArgument, rather
  // than expire every key.
  Duration max_time_ahead = std::chrono::hours(1);
  // Called for each timer that is due. It counts as a record towards max_records_per_transaction.
  // Its error, or the refusal of what it sent, stops the run and leaves the timer set.
  std::function<absl::Status(std::string_view name, Timestamp at, Context&)> on_timer = {};
  // None: in memory. The state topic stays the truth; a store is a cache of it.
  std::shared_ptr<StateStorage> storage = {};
};

// Calls a handler for each committed input record, in order within a partition, and commits its
// output, its state and the input's offset in one transaction. It starts no thread.
//
// After an abort or a crash the handler sees a record again, with the state as it was before. Only
// what it does through its Context happens exactly once.
//
// The handler and the options' callbacks run on the thread of the run. They must not throw, and may
// call nothing of the processor but Stop() and Get(). A record's bytes are valid only during the
// call.
//
// For one thread at a time, except for Stop() and Get().
class ONCELOG_API Processor {
 public:
  using Handler = absl::AnyInvocable<absl::Status(const StoredRecord&, Context&)>;

  // Fences any earlier instance with this transactional id, and joins the group. `backend` must
  // outlive the processor.
  // Errors: kInvalidArgument for a missing group, id, input or handler, a state topic that would
  // lose state or that an option needs, or unequal inputs under share_state; kUnknownTopic; and the
  // backend's own, such as kUnavailable in an outage.
  static absl::StatusOr<std::unique_ptr<Processor>> Create(Backend& backend,
                                                           ProcessorOptions options,
                                                           Handler handler);

  ~Processor();  // Leaves the group. No run may be under way.
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;

  // Works until Stop(). It rides out aborts, rebalances, lost answers and outages, and leaves no
  // transaction open unless the backend cannot be reached. After an error it may be called again.
  // Errors: that of the handler or on_error, with all records before the failed one committed;
  // kFenced, when a newer instance took over (stop this one) or, on Kafka, a transaction timed out
  // (create it again); kTransactionAborted, if transactions keep being aborted and none commits
  // (raise the timeouts); kInvalidState, as state_topic says; kDiskFull; and the backend's own.
  absl::Status Run();

  // As Run(), but also returns once all that can be read in this instance's partitions is
  // committed, and so are the timers that are due. If an open transaction holds an input back, it
  // waits three seconds for that to end. If Stop() interrupts an outage, it returns the outage's
  // error.
  absl::Status RunUntilIdle();

  // Ends the run under way, or else the next one, once the records already polled are committed;
  // those that wait for timers or for another input are left for the next run.
  // Safe from any thread, the handler and a signal handler.
  void Stop();

  // A key's committed value in the state of `input`, from any thread. Only a run restores state and
  // follows rebalances, so the value may be stale on an instance that does not know yet that it has
  // lost the partition.
  // Errors: kUnavailable unless the partition is held and restored; kInvalidArgument for a topic
  // that is no input; kInvalidState without a state topic.
  absl::StatusOr<std::optional<std::string>> Get(const TopicPartition& input,
                                                 std::string_view key) const;

 private:
  class Impl;
  explicit Processor(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, TimeSource time);

}  // namespace oncelog

#endif  // ONCELOG_PROCESSOR_H_
