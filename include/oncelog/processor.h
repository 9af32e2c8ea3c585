// Consume, transform and produce, exactly once, on a Log or on Kafka.
#ifndef ONCELOG_PROCESSOR_H_
#define ONCELOG_PROCESSOR_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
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

// What a handler may do about one input record. It all commits together with that record's offset,
// and is discarded if the handler fails. Valid only during the handler's call, on its thread.
class ONCELOG_API Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Copies the record, to be sent as by Producer::Send() once the handler has succeeded. If the
  // backend then refuses it (kTooLarge, kInvalidArgument, kUnknownTopic), the input record fails as
  // if the handler had returned that error.
  absl::Status Send(std::string_view topic, const Record& record);
  absl::Status Send(std::string_view topic, int partition, const Record& record);

  // The state of this record's topic and partition; no other partition sees it. Get() sees earlier
  // changes at once. Without a state topic it finds nothing, and the others give kInvalidState.
  std::optional<std::string> Get(std::string_view key) const;
  absl::Status Put(std::string_view key, std::string_view value);
  absl::Status Erase(std::string_view key);

 private:
  friend class stream::Effects;
  explicit Context(stream::Effects& effects) : effects_(effects) {}

  stream::Effects& effects_;
};

struct ProcessorOptions {
  // Instances with the same group share the inputs' partitions.
  std::string group = {};
  // One for each running instance, and the same after a restart: the new instance then fences the
  // old one and takes its partitions at once.
  std::string transactional_id = {};
  std::vector<std::string> inputs = {};
  // Compacted, and created if missing. Empty: no state. The state of an input's partition N is kept
  // in memory, and in partition N here under the keys "INPUT/KEY".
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
};

// Calls a handler for each committed input record, in order within a partition, and commits its
// output, its state and the input's offset in one transaction. It starts no thread.
//
// After an abort or a crash the handler sees a record again, with the state as it was before. Only
// what it does through its Context happens exactly once.
//
// The handler, on_error and on_retry run on the thread of the run. They must not throw, and may
// call nothing of the processor but Stop(). A record's bytes are valid only during the call.
//
// For one thread at a time, except for Stop().
class ONCELOG_API Processor {
 public:
  using Handler = absl::AnyInvocable<absl::Status(const StoredRecord&, Context&)>;

  // Fences any earlier instance with this transactional id, and joins the group. `backend` must
  // outlive the processor.
  // Errors: kInvalidArgument for a missing group, id, input or handler, or a state topic that would
  // lose state; kUnknownTopic; and the backend's own, such as kUnavailable in an outage.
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
  // committed. If an open transaction holds an input back, it waits three seconds for that to end.
  // If Stop() interrupts an outage, it returns the outage's error.
  absl::Status RunUntilIdle();

  // Ends the run under way, or else the next one, once the records already polled are committed.
  // Safe from any thread, the handler and a signal handler.
  void Stop();

 private:
  class Impl;
  explicit Processor(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace oncelog

#endif  // ONCELOG_PROCESSOR_H_
