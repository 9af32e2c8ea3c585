// The parts of one open log, and its life from Open() to Close().
#ifndef ONCELOG_ENGINE_ENGINE_H_
#define ONCELOG_ENGINE_ENGINE_H_

#include <memory>
#include <mutex>
#include <string>

#include "engine/checkpointer.h"
#include "engine/cleaner.h"
#include "engine/completions.h"
#include "engine/core.h"
#include "engine/expiry.h"
#include "engine/follower.h"
#include "engine/group_coordinator.h"
#include "engine/group_offsets.h"
#include "engine/id_supply.h"
#include "engine/maintenance.h"
#include "engine/producers.h"
#include "engine/timers.h"
#include "engine/transactions.h"
#include "engine/writer.h"
#include "os/sync.h"

namespace oncelog::engine {

// Producers and consumers share it with their Log, so it may outlive Close().
class Engine {
 public:
  static absl::StatusOr<std::shared_ptr<Engine>> Open(const Environment& environment,
                                                      const std::string& path,
                                                      const LogOptions& options);

  // As Log's.
  absl::Status Sync();
  absl::Status Close();

  // Stops as if the process had died.
  void Kill();

  Core core;
  IdSupply ids{core};
  Completions completions{core};
  Timers timers{core.alarm(Job::kLinger)};
  Transactions transactions{core, ids, completions};
  Producers producers{core, ids, transactions, completions};
  GroupCoordinator coordinator{core};
  GroupOffsets offsets{core, transactions, coordinator};
  Checkpointer checkpointer{core};
  Cleaner cleaner{core, checkpointer};
  Writer writer{core, producers, transactions, completions, cleaner};
  Expiry expiry{core, coordinator};
  Maintenance maintenance{
      {core, completions, timers, transactions, coordinator, checkpointer, cleaner, expiry}};

 private:
  Engine(const Environment& environment, const std::string& path, const LogOptions& options)
      : core(environment, path, options) {}

  absl::Status StartReading();
  absl::Status StartWriting();
  void Refuse();
  absl::Status SaveAll();
  void Release();

  Follower follower_{core};
  os::Mutex close_mutex_;
  absl::Status close_failure_;  // For a repeated Close(), which can mend nothing.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ENGINE_H_
