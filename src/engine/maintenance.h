// The log's background jobs, on threads of its own or on the host's.
#ifndef ONCELOG_ENGINE_MAINTENANCE_H_
#define ONCELOG_ENGINE_MAINTENANCE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "engine/checkpointer.h"
#include "engine/cleaner.h"
#include "engine/completions.h"
#include "engine/core.h"
#include "engine/expiry.h"
#include "engine/group_coordinator.h"
#include "engine/timers.h"
#include "engine/transactions.h"
#include "os/fork_detector.h"
#include "os/sync.h"

namespace oncelog::engine {

// Called without the log's lock.
class Maintenance {
 public:
  struct Parts {
    Core& core;
    Completions& completions;
    Timers& timers;
    Transactions& transactions;
    GroupCoordinator& coordinator;
    Checkpointer& checkpointer;
    Cleaner& cleaner;
    Expiry& expiry;
  };
  explicit Maintenance(Parts parts) : core_(parts.core), parts_(parts) {}

  // Sets the alarms, and starts the threads if the log is to have any.
  absl::Status Start();
  // Once the log is marked closed: waits for the threads, and for a Tick() that is writing files.
  void Stop();

  // As Log::Maintain().
  absl::StatusOr<Duration> Tick();

  // For a poll on a log without threads: does what its records may be waiting for, and returns
  // when to do so again.
  os::Instant TickForPoll();

  // Merges the small segments that many short openings leave.
  void TidyBeforeClose();
  absl::Status SaveIndexes();

 private:
  // Does the job and notes its error. Whatever goes wrong, the job runs again.
  absl::Status Run(Job job);
  absl::Status Do(Job job);
  absl::Status Sync();
  void EaseTrickle();
  absl::Status EnforceTimeouts();
  absl::Status PrepareSpace();
  absl::Status Upkeep();
  void RenewReserve();
  absl::Status Clean();

  Core& core_;
  const Parts parts_;
  std::vector<std::unique_ptr<os::Thread>> threads_;
  // Each is held by its job, since any number of the host's threads may be in Tick().
  os::Mutex preparing_;
  os::Mutex keeping_up_;
  std::atomic<os::Instant> witness_due_ = os::Instant();
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_MAINTENANCE_H_
