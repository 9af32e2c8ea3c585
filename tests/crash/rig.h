// The real engine on a simulated disk and clock.
#ifndef ONCELOG_TESTS_CRASH_RIG_H_
#define ONCELOG_TESTS_CRASH_RIG_H_

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"
#include "embedded/log_access.h"
#include "harness/sim_clock.h"
#include "harness/sim_disk.h"
#include "oncelog/log.h"

namespace oncelog::crash {

using harness::DiskFault;
using harness::DiskOperation;
using internal::LogAccess;

inline constexpr const char* kDirectory = "log";

struct Rig {
  explicit Rig(std::uint64_t seed = 1)
      : disk(std::make_shared<harness::SimDisk>(seed)),
        clock(std::make_shared<harness::SimClock>(~seed)) {}

  // Stops the old log, if any, as a kill would.
  absl::Status Open() {
    if (log != nullptr || disk->dead()) Kill();
    ASSIGN_OR_RETURN(log, LogAccess::Open(environment(), kDirectory, options));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Log>> OpenReadOnly() const {
    LogOptions reading = options;
    reading.read_only = true;
    return LogAccess::Open(environment(), kDirectory, reading);
  }

  absl::Status Close() {
    absl::Status status = log->Close();
    log = nullptr;
    return status;
  }

  // Each of these leaves the disk ready for the next Open().
  void Kill() {
    disk->Kill();
    if (log != nullptr) LogAccess::Kill(*log);
    log = nullptr;
    disk->Revive();
  }
  void PowerCut() {
    disk->PowerCut();
    Kill();
  }
  void PowerCutLosingAll() {
    disk->PowerCutLosingAll();
    Kill();
  }

  engine::Environment environment() const {
    return {.files = disk,
            .clock = clock,
            .backup_files = backups,
            .compaction_keys = compaction_keys,
            .small_state = small_state};
  }

  std::shared_ptr<harness::SimDisk> disk;
  std::shared_ptr<harness::SimClock> clock;
  std::shared_ptr<os::FileSystem> backups = os::NewMemoryFileSystem();
  LogOptions options = {.segment_bytes = 64 << 10, .background_threads = false};
  std::size_t compaction_keys = engine::Environment().compaction_keys;
  std::size_t small_state = engine::Environment().small_state;
  std::unique_ptr<Log> log;
};

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_RIG_H_
