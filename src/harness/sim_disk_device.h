// What a SimDisk shares with its open files: the names, the faults to come, and what a kill or a
// power cut does to them. Only sim_disk.cc includes it.
#ifndef ONCELOG_HARNESS_SIM_DISK_DEVICE_H_
#define ONCELOG_HARNESS_SIM_DISK_DEVICE_H_

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "harness/dice.h"
#include "harness/sim_disk.h"
#include "harness/sim_disk_file.h"
#include "os/directory_tree.h"
#include "os/errors.h"
#include "os/sync.h"

namespace oncelog::harness {

struct SimNode : SimFile {
  // Shared with each file and mapping that the living process has of it.
  std::shared_ptr<bool> users = std::make_shared<bool>();
  std::int64_t failed_syncs = 0;
};

using SimTree = os::DirectoryTree<SimNode>;

// A creation has no `from`, and a removal no `to`.
struct NameChange {
  std::string from;
  std::string to;
  std::shared_ptr<SimNode> node;
  std::int64_t operation;  // Its number among all the disk's operations.

  void ApplyTo(SimTree::Files& files) const {
    const auto old = files.find(from);
    if (old != files.end() && old->second == node) files.erase(old);
    if (!to.empty()) files[to] = node;
  }
};

struct PendingFault {
  std::int64_t count;
  DiskFault fault;
  std::optional<DiskOperation> kind;
};

struct OperationTraits {
  const char* action;
  bool takes_space;
};

// In the order of DiskOperation.
inline constexpr auto kDiskOperations = std::to_array<OperationTraits>({
    {"open", false},
    {"create", true},
    {"inspect", false},
    {"read", false},
    {"write", true},
    {"grow", true},
    {"truncate", false},
    {"sync", true},
    {"map", false},
    {"remove", false},
    {"rename", true},
    {"sync", false},
});

inline const OperationTraits& TraitsOf(DiskOperation operation) {
  return kDiskOperations[static_cast<std::size_t>(operation)];
}

struct SimDisk::Device {
  explicit Device(std::uint64_t seed) : dice(seed) {}

  // Lets other threads run, and the time pass that the operation takes.
  void Pause(DiskOperation operation, const std::string& path) const {
    if (os::Scheduler* scheduler = os::Scheduler::Current()) {
      // Under kProcessKill without a mapping, a frame goes to the page cache by a system call.
      if (operation != DiskOperation::kWrite || !path.ends_with(".segment")) {
        scheduler->ForbidLocks(os::LockRank::kStore, os::LockRank::kStore,
                               TraitsOf(operation).action + (" " + path));
      }
      scheduler->Switch();
    }
    // A copy, as the delay may be replaced while it blocks.
    if (const Delay wait = delay) wait(operation, path);
  }

  // The time between the start of a sync and its end, which the process may not live to see.
  absl::Status AwaitSync(DiskOperation operation, const std::string& path) const {
    const std::int64_t caller = life;
    Pause(operation, path);
    return caller == life ? absl::OkStatus() : os::FileError("sync", path, EIO);
  }

  // Starts an operation for the process of life `caller`. `in_part` does what a failure leaves.
  template <typename InPart>
  absl::Status Start(DiskOperation operation, const std::string& path, std::int64_t caller,
                     InPart in_part) {
    const OperationTraits& traits = TraitsOf(operation);
    if (dead || caller != life) return os::FileError(traits.action, path, EIO);
    ++operations;
    const DiskFault fault = FaultFor(operation, path);
    if (fault == DiskFault::kNone) return absl::OkStatus();
    ++faults;
    in_part(fault);
    if (fault == DiskFault::kKill) Kill();
    if (fault == DiskFault::kPowerCut) PowerCut(/*lose_all=*/false);
    const bool opens = operation == DiskOperation::kOpen || operation == DiskOperation::kCreate;
    if (fault == DiskFault::kNoDescriptor && opens) return os::FileError("open", path, EMFILE);
    const bool full = fault == DiskFault::kNoSpace && traits.takes_space;
    return os::FileError(traits.action, path, full ? ENOSPC : EIO);
  }

  std::int64_t OpenDescriptors() const { return descriptors.use_count() - 1; }

  absl::Status CheckDescriptorIsFree(const std::string& path) const {
    const bool free = !descriptor_limit || OpenDescriptors() < *descriptor_limit;
    return free ? absl::OkStatus() : os::FileError("open", path, EMFILE);
  }

  absl::Status Start(DiskOperation operation, const std::string& path,
                     std::optional<std::int64_t> caller = {}) {
    if (!caller) caller = life;
    Pause(operation, path);
    return Start(operation, path, *caller, [](DiskFault /*fault*/) {});
  }

  DiskFault FaultFor(DiskOperation operation, const std::string& path) {
    DiskFault fault = DiskFault::kNone;
    for (PendingFault& each : pending) {
      if (each.kind.value_or(operation) == operation && each.count-- <= 0) fault = each.fault;
    }
    std::erase_if(pending, [](const PendingFault& each) { return each.count < 0; });
    return fault == DiskFault::kNone && saboteur ? saboteur(operation, path) : fault;
  }

  // Extremes find more than the middle does.
  int SomePercent() { return std::array{0, 0, 10, 50, 50, 90, 98, 100}[dice.Below(8U)]; }

  void Kill() {
    for (const auto& file : tree.files()) {
      file.second->DetachMappings();
      file.second->users = std::make_shared<bool>();
    }
    for (const auto& node : unlinked) node->DetachMappings();
    unlinked.clear();
    tree.BreakLocks();
    descriptors = std::make_shared<bool>();
    dead = true;
    ++life;
  }

  void PowerCut(bool lose_all) {
    Kill();
    ++power_cuts;
    const int percent_kept = lose_all ? 0 : SomePercent();
    for (const NameChange& change : unsynced_names) {
      if (dice.Percent(percent_kept)) change.ApplyTo(synced_names);
    }
    unsynced_names.clear();
    tree.files() = synced_names;
    for (const auto& file : synced_names) {
      file.second->DetachMappings();
      file.second->LosePower(dice, lose_all ? 0 : SomePercent());
    }
  }

  // Call before `path` is removed or replaced.
  void Unlink(const std::string& path) {
    std::erase_if(unlinked, [](const auto& node) { return node->users.use_count() == 1; });
    if (auto node = tree.Find(path); node.ok()) unlinked.push_back(*std::move(node));
  }

  std::uint64_t UsedBytes() {
    std::uint64_t used = 0;
    for (const auto& file : tree.files()) used += file.second->cache().size();
    for (const auto& node : unlinked) {
      used += node->users.use_count() > 1 ? node->cache().size() : 0;
    }
    return used;
  }

  std::uint64_t FreeBytes() {
    return capacity ? *capacity - std::min(*capacity, UsedBytes()) : INT64_MAX;
  }

  std::uint64_t LargestSizeOf(const SimNode& node) { return node.cache().size() + FreeBytes(); }

  Dice dice;
  SimTree tree;
  SimTree::Files synced_names;
  std::vector<NameChange> unsynced_names;
  std::vector<std::shared_ptr<SimNode>> unlinked;  // They take space while they have users.
  std::optional<std::uint64_t> capacity;
  std::shared_ptr<bool> descriptors = std::make_shared<bool>();  // Shared with each open file.
  std::optional<std::int64_t> descriptor_limit;
  bool writable_mappings = true;

  bool dead = false;
  std::int64_t life = 0;  // Counts kills.
  std::int64_t operations = 0;
  std::int64_t faults = 0;
  std::int64_t power_cuts = 0;
  std::vector<PendingFault> pending;
  Saboteur saboteur;
  Delay delay;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_SIM_DISK_DEVICE_H_
