// A disk, with its page cache, that fails on cue.
#ifndef ONCELOG_HARNESS_SIM_DISK_H_
#define ONCELOG_HARNESS_SIM_DISK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "oncelog/export.h"
#include "os/file_system.h"

namespace oncelog::harness {

// The calls of os::FileSystem, os::File and os::Mapping that can fail.
enum class DiskOperation : std::uint8_t {
  kOpen,
  kCreate,   // A file or a directory.
  kInspect,  // Size(), SizeOf(), List() and Lock().
  kRead,     // Mapping::Load() too.
  kWrite,
  kAllocate,
  kTruncate,
  kSync,
  kMap,
  kRemove,
  kRename,
  kSyncDirectory,
};

// What may befall one operation. It always fails, and has no effect except that any part of a write
// may be done, and a failed File::Sync() gives up on some or all of the unsynced bytes: they stay
// readable until the next power cut, and reach the disk only if they are written again.
enum class DiskFault : std::uint8_t {
  kNone,
  kIoError,
  kNoSpace,  // As kIoError where an operation takes no space.
  kKill,
  kPowerCut,
  kNoDescriptor,  // As kIoError, except where a file is opened or created.
};

// The same seed and calls give the same run. Its files, mappings and locks may outlive it. Paths
// are compared as they are spelled.
//
// For one thread, or for those of one SeededScheduler. There others may run before each operation,
// and between the start and the end of a sync, which covers only what came before its start. An
// operation under the store's lock fails the run, except a write where there is no mapping to use.
class ONCELOG_API SimDisk final : public os::FileSystem {
 public:
  explicit SimDisk(std::uint64_t seed = 1);
  ~SimDisk() override;
  SimDisk(const SimDisk&) = delete;
  SimDisk& operator=(const SimDisk&) = delete;

  // The process dies and the page cache lives on. Locks are released. Open files give kIo for ever,
  // and mappings stay valid memory but no longer reach their file. All else gives kIo until
  // Revive(); so stop the log that used the disk before that.
  void Kill();

  // Kill(), and then what is unsynced is kept, dropped or torn: each sector of each write, through
  // a mapping too, each file's size, and each change to a directory, whatever their order was. A
  // file that grew may show garbage where its new bytes did not arrive. Allowed when already dead.
  void PowerCut();

  // PowerCut() at its plainest: nothing unsynced is kept.
  void PowerCutLosingAll();

  void Revive();
  bool dead() const;

  // Files cannot grow once their sizes, with those removed but still open or mapped, add up to
  // this. None: no limit.
  void SetCapacity(std::optional<std::uint64_t> bytes);
  std::uint64_t UsedBytes() const;

  // Open(), List() and Lock() fail while so many files are open. A mapping holds no descriptor.
  // None: no limit.
  void SetDescriptorLimit(std::optional<std::int64_t> limit);
  std::int64_t OpenDescriptors() const;

  // Whether Map() gives writable mappings, as ext4 does and Btrfs does not. At first it does.
  void AllowWritableMappings(bool allow);

  // How many operations have been started while it was alive.
  std::int64_t operations() const;

  // Once: lets `count` operations pass and strikes the next, counting only those of `kind` if one
  // is given. Several may be pending.
  void FailAfter(std::int64_t count, DiskFault fault, std::optional<DiskOperation> kind = {});
  void FailNext(DiskOperation kind, DiskFault fault = DiskFault::kIoError) {
    FailAfter(0, fault, kind);
  }
  void CancelFaults();

  // How many faults have struck, and how many power cuts there have been.
  std::int64_t faults() const;
  std::int64_t power_cuts() const;

  // Asked before each operation that no pending fault strikes. It must not call the disk.
  using Saboteur = std::function<DiskFault(DiskOperation, const std::string& path)>;
  void SetSaboteur(Saboteur saboteur);

  // Called before each operation, but for a sync between its start and its end. It may block or
  // sleep, as a slow disk would, and it may kill the disk or cut its power.
  using Delay = std::function<void(DiskOperation, const std::string& path)>;
  void SetDelay(Delay delay);

  absl::StatusOr<std::unique_ptr<os::File>> Open(const std::string& path,
                                                 os::OpenMode mode) override;
  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override;
  absl::StatusOr<std::uint64_t> FreeBytes(const std::string& directory) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override;
  absl::Status CreateDirectory(const std::string& directory) override;
  absl::Status SyncDirectory(const std::string& directory) override;
  std::uint64_t DescriptorLimit() override;
  absl::StatusOr<std::unique_ptr<os::FileLock>> Lock(const std::string& directory) override;

 private:
  struct Device;
  class OpenFile;
  class OpenMapping;

  std::shared_ptr<Device> device_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_SIM_DISK_H_
