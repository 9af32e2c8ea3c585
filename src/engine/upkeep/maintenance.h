// The log's background jobs, on threads of its own or on the host's.
#ifndef ONCELOG_ENGINE_UPKEEP_MAINTENANCE_H_
#define ONCELOG_ENGINE_UPKEEP_MAINTENANCE_H_

#include <array>
#include <memory>
#include <vector>

#include "engine/store.h"
#include "engine/upkeep/checkpointer.h"
#include "engine/upkeep/cleaner.h"
#include "engine/upkeep/deferred_steps.h"
#include "engine/upkeep/expiry.h"
#include "engine/upkeep/linger_timers.h"
#include "os/sync.h"

namespace oncelog::engine {

// It owns the parts that do the jobs.
class Maintenance {
 public:
  explicit Maintenance(Store& store)
      : linger_timers(store.context().alarm(Job::kLinger)),
        checkpointer(store),
        cleaner(store, checkpointer),
        expiry(store),
        store_(store) {}

  // Sets the alarms, and starts the threads if the log is to have any.
  absl::Status Start();
  // Once the store refuses all: waits for the threads, and for any job that is writing files.
  void Stop();

  // As Log::Maintain().
  absl::StatusOr<Duration> Tick();

  // For a poll on a log without threads: does what its records may be waiting for, and returns
  // when to do so again.
  os::Instant TickForPoll();

  // Merges the small segments that many short openings leave.
  void TidyBeforeClose();
  absl::Status SaveIndexes();

  LingerTimers linger_timers;
  DeferredSteps deferred_steps;  // Only Tick() runs them.
  Checkpointer checkpointer;
  Cleaner cleaner;
  Expiry expiry;

 private:
  struct JobSpec {
    Job job;
    const char* thread_name;
    absl::Status (Maintenance::*work)();
  };
  static const std::array<JobSpec, kJobs> kJobSpecs;

  // Does the job and notes its error. Whatever goes wrong, the job runs again.
  absl::Status Run(const JobSpec& spec);
  absl::Status FireLingerTimers();
  absl::Status Sync();
  absl::Status SplitPages();
  absl::Status EnforceTimeouts();
  absl::Status PrepareSpace();
  absl::Status Upkeep();
  absl::Status RenewReserve();
  absl::Status Clean();

  Store& store_;
  Context& context_ = store_.context();
  std::vector<std::unique_ptr<os::Thread>> threads_;
  // Each is held by its job, since any number of the host's threads may be in Tick().
  os::Mutex preparing_{os::LockRank::kPreparing};
  os::Mutex keeping_up_{os::LockRank::kUpkeep};
  // For SaveIndexes(), which runs under that lock or after Stop(): the segments before `end` have
  // their index files, as of so many Cleaner::replacements().
  struct {
    Position end = 0;
    std::uint64_t replacements = 0;
  } indexed_;
  std::atomic<os::Instant> witness_due_ = os::Instant();
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_MAINTENANCE_H_
