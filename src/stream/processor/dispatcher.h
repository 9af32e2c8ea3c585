// Calls a processor's handlers for records and timers, and commits what they do.
#ifndef ONCELOG_STREAM_PROCESSOR_DISPATCHER_H_
#define ONCELOG_STREAM_PROCESSOR_DISPATCHER_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "oncelog/processor.h"
#include "stream/keyed/effects.h"
#include "stream/processor/assignment.h"
#include "stream/processor/source.h"
#include "stream/transactor.h"

namespace oncelog::stream {

// One poll is one transaction, unless timers make it more than max_records_per_transaction calls.
// A send that is refused dooms its transaction, and may be reported at a later call's send; so
// after an abort, transactions shrink, and a record or timer takes the blame only if it is refused
// in a transaction of its own.
//
// Each transaction has an offset for every shard that it changes, if need be the same as before.
// That is what keeps an instance which has lost the partition from committing.
//
// After an error, a transaction may be open: call RollBack(), end it, and rewind the source.
// Not thread-safe.
class Dispatcher {
 public:
  // What it works with. All must outlive it.
  struct Parts {
    const ProcessorOptions& options;
    Runner& runner;
    Transactor& transactor;
    Changelog& changelog;
    Assignment& assignment;
    Source& source;
  };
  Dispatcher(const Parts& parts, Processor::Handler handler);

  // Handles the records, each after the timers that are due before it, and commits the source's
  // positions. False if the runner stopped it among timers, with records left.
  absl::StatusOr<bool> Process(const Records& records);

  // One transaction for what has fallen due with no record to prompt it. Call it only after
  // Process() has returned true. Returns whether it had to leave any.
  absl::StatusOr<bool> FireDue();

  void RollBack();  // It needs no memory.
  void ForgetBlame() { blame_.reset(); }

 private:
  struct Timer {
    std::string name;
    TopicPartition input;
  };
  // One transaction's share of the work.
  struct Attempt {
    Records::Iterator next = {};
    std::size_t left = 0;               // From `next` on.
    absl::Span<Shard* const> due = {};  // In place of records.
    Offsets offsets = {};
    std::size_t calls = 0;            // Of the handler or on_timer, the last included.
    std::size_t expiries_left = 0;    // They are much cheaper than calls.
    std::optional<Timer> timer = {};  // If the last call was for one.
    absl::Status failed = {};         // Why the last call cannot be done.
    bool refused = false;
    bool left_due = false;
  };
  // A record whose output the backend refused, to be handed to on_error when it comes again.
  struct Blame {
    TopicPartition partition;
    Offset offset;
    absl::Status why;
  };

  absl::Status Complete(Attempt& attempt);
  absl::Status Transact(Attempt& attempt);
  absl::Status HandleRecords(Attempt& attempt);
  absl::Status HandleDue(Attempt& attempt);
  // What is due by this time comes before a record with the timestamp `at`.
  Timestamp DueBefore(const State& state, Timestamp at) const {
    return on_record_time() ? std::max(state.clock(), at) : horizon_;
  }
  // True once nothing in the shard is due before such a record any more.
  absl::StatusOr<bool> FireBefore(Timestamp at, Shard& shard, Attempt& attempt);
  absl::Status Handle(const StoredRecord& record, absl::Status refusal, State* state,
                      std::optional<Timestamp> time);
  // Ends a call, whose result is in `attempt.failed`.
  absl::Status Finish(Shard* shard, Attempt& attempt);
  absl::Status CheckNotAhead(const StoredRecord& record);
  std::optional<Timestamp> TimeFor(const State* state, Timestamp at_least) const;

  absl::Status CheckStillHeld(const Attempt& attempt);
  absl::Status AddPositions(Offsets& offsets);
  void EnlistNeighbours(Offsets& offsets);
  absl::Status CommitWith(const Offsets& offsets);

  absl::Status Located(const Attempt& attempt, const absl::Status& failure) const;
  bool IsBlamed(const StoredRecord& record) const;
  bool GoesToOnError(const absl::Status& failure) const;
  bool on_record_time() const { return options_.time == TimeSource::kRecords; }
  std::size_t largest() const { return options_.max_records_per_transaction; }

  const ProcessorOptions& options_;
  Runner& runner_;
  Transactor& transactor_;
  Changelog& changelog_;
  Assignment& assignment_;
  Source& source_;
  Processor::Handler handler_;
  Effects effects_;
  std::size_t limit_ = largest();  // Calls in the next transaction.
  std::optional<Blame> blame_;
  // The wall clock as of the poll, or later if a call has set a timer that is overdue. Timers that
  // merely fall due meanwhile wait for the next poll, or they could keep the records waiting for
  // ever.
  Timestamp horizon_ = {};
  std::size_t first_due_ = 0;  // It moves on, so that one shard's timers starve no other's.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_DISPATCHER_H_
