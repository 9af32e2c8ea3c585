#include "harness/sim_disk.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/status.h"
#include "harness/sim_disk_device.h"
#include "os/errors.h"

namespace oncelog::harness {

class SimDisk::OpenFile final : public os::File {
 public:
  OpenFile(std::shared_ptr<Device> device, std::shared_ptr<SimNode> node, std::string path,
           os::OpenMode mode)
      : device_(std::move(device)), node_(std::move(node)), path_(std::move(path)), mode_(mode) {}

  absl::StatusOr<std::uint64_t> Size() override {
    RETURN_IF_ERROR(Start(DiskOperation::kInspect));
    return node_->cache().size();
  }

  absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) override {
    RETURN_IF_ERROR(Start(DiskOperation::kRead));
    const bool direct = mode_ == os::OpenMode::kReadFromDisk;
    return (direct ? node_->platter() : node_->cache()).Read(position, into);
  }

  absl::Status Write(std::uint64_t position, std::string_view bytes) override {
    RETURN_IF_ERROR(CheckWritable());
    device_->Pause(DiskOperation::kWrite, path_);
    const std::uint64_t largest = device_->LargestSizeOf(*node_);
    const std::string_view fitting = bytes.substr(0, largest - std::min(largest, position));
    RETURN_IF_ERROR(device_->Start(DiskOperation::kWrite, path_, life_, [&](DiskFault /*fault*/) {
      const std::size_t any = device_->dice.Below(fitting.size() + 1);
      const auto choices = std::array{std::size_t{0}, any, any, fitting.size()};
      node_->Write(position, fitting.substr(0, choices[device_->dice.Below(choices.size())]));
    }));
    node_->Write(position, fitting);
    return fitting.size() == bytes.size() ? absl::OkStatus()
                                          : os::FileError("write", path_, ENOSPC);
  }

  absl::Status Allocate(std::uint64_t size) override {
    RETURN_IF_ERROR(CheckWritable());
    RETURN_IF_ERROR(Start(DiskOperation::kAllocate));
    if (size > device_->LargestSizeOf(*node_)) return os::FileError("grow", path_, ENOSPC);
    node_->Resize(std::max(size, node_->cache().size()));
    return absl::OkStatus();
  }

  absl::Status Truncate(std::uint64_t size) override {
    RETURN_IF_ERROR(CheckWritable());
    RETURN_IF_ERROR(Start(DiskOperation::kTruncate));
    node_->Resize(std::min(size, node_->cache().size()));
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    os::Interleave();
    RETURN_IF_ERROR(device_->Start(DiskOperation::kSync, path_, life_, [&](DiskFault fault) {
      if (fault != DiskFault::kKill && fault != DiskFault::kPowerCut) {
        node_->GiveUp(device_->dice, device_->dice.Percent(70) ? 0 : 50);
        failed_syncs_reported_ = ++node_->failed_syncs;
      }
    }));
    const std::uint64_t covered = node_->BeginSync();
    RETURN_IF_ERROR(device_->AwaitSync(DiskOperation::kSync, path_));
    node_->EndSync(covered);
    // As on Linux, a failure is reported once to each descriptor that was open when it happened.
    const std::int64_t reported = std::exchange(failed_syncs_reported_, node_->failed_syncs);
    return reported == node_->failed_syncs ? absl::OkStatus() : os::FileError("sync", path_, EIO);
  }

  absl::StatusOr<std::shared_ptr<os::Mapping>> Map(std::size_t size, bool writable) override;

  // What a mapping keeps of its file.
  OpenFile WithoutDescriptor() const {
    OpenFile copy = *this;
    copy.descriptor_ = nullptr;
    return copy;
  }

  // As Mapping::Load().
  absl::Status Load(std::uint64_t position, std::size_t size, std::size_t mapped) const {
    RETURN_IF_ERROR(Start(DiskOperation::kRead));
    // As on a real disk, the rest of the file's last page reads as zeros.
    constexpr std::uint64_t kPageBytes = 4096;
    const std::uint64_t pages = (node_->cache().size() + kPageBytes - 1) / kPageBytes;
    const std::uint64_t end = std::min<std::uint64_t>(mapped, pages * kPageBytes);
    const bool within = size == 0 || (position <= end && size <= end - position);
    return within ? absl::OkStatus() : os::FileError("read", path_, EIO);
  }

 private:
  absl::Status Start(DiskOperation operation) const {
    return device_->Start(operation, path_, life_);
  }

  absl::Status CheckWritable() const {
    return os::IsForWriting(mode_) ? absl::OkStatus() : os::FileError("write", path_, EBADF);
  }

  const std::shared_ptr<Device> device_;
  const std::shared_ptr<SimNode> node_;
  const std::shared_ptr<bool> user_ = node_->users;
  std::shared_ptr<bool> descriptor_ = device_->descriptors;
  const std::int64_t life_ = device_->life;
  std::int64_t failed_syncs_reported_ = node_->failed_syncs;
  const std::string path_;
  const os::OpenMode mode_;
};

class SimDisk::OpenMapping final : public os::Mapping {
 public:
  OpenMapping(const OpenFile& file, std::shared_ptr<char> data, std::size_t size)
      : file_(file.WithoutDescriptor()), data_(std::move(data)), size_(size) {}

  char* data() const override { return data_.get(); }
  absl::Status Load(std::uint64_t position, std::size_t size) const override {
    return file_.Load(position, size, size_);
  }

 private:
  const OpenFile file_;
  const std::shared_ptr<char> data_;
  const std::size_t size_;
};

absl::StatusOr<std::shared_ptr<os::Mapping>> SimDisk::OpenFile::Map(std::size_t size,
                                                                    bool writable) {
  RETURN_IF_ERROR(Start(DiskOperation::kMap));
  const bool allowed = !writable || (os::IsForWriting(mode_) && device_->writable_mappings);
  std::shared_ptr<char> data = allowed ? node_->Map(size, writable) : nullptr;
  if (data == nullptr) return std::shared_ptr<os::Mapping>();
  return std::make_shared<OpenMapping>(*this, std::move(data), size);
}

SimDisk::SimDisk(std::uint64_t seed) : device_(std::make_shared<Device>(seed)) {}
SimDisk::~SimDisk() {
  device_->saboteur = nullptr;
  device_->delay = nullptr;
}

void SimDisk::Kill() { device_->Kill(); }
void SimDisk::PowerCut() { device_->PowerCut(/*lose_all=*/false); }
void SimDisk::PowerCutLosingAll() { device_->PowerCut(/*lose_all=*/true); }
void SimDisk::Revive() { device_->dead = false; }
bool SimDisk::dead() const { return device_->dead; }

void SimDisk::SetCapacity(std::optional<std::uint64_t> bytes) { device_->capacity = bytes; }
std::uint64_t SimDisk::UsedBytes() const { return device_->UsedBytes(); }
void SimDisk::SetDescriptorLimit(std::optional<std::int64_t> limit) {
  device_->descriptor_limit = limit;
}
std::uint64_t SimDisk::DescriptorLimit() { return device_->descriptor_limit.value_or(INT64_MAX); }
std::int64_t SimDisk::OpenDescriptors() const { return device_->OpenDescriptors(); }
void SimDisk::AllowWritableMappings(bool allow) { device_->writable_mappings = allow; }

std::int64_t SimDisk::operations() const { return device_->operations; }
std::int64_t SimDisk::faults() const { return device_->faults; }
std::int64_t SimDisk::power_cuts() const { return device_->power_cuts; }

void SimDisk::FailAfter(std::int64_t count, DiskFault fault, std::optional<DiskOperation> kind) {
  device_->pending.push_back({std::max<std::int64_t>(count, 0), fault, kind});
}
void SimDisk::CancelFaults() { device_->pending.clear(); }
void SimDisk::SetSaboteur(Saboteur saboteur) { device_->saboteur = std::move(saboteur); }
void SimDisk::SetDelay(Delay delay) { device_->delay = std::move(delay); }

absl::StatusOr<std::unique_ptr<os::File>> SimDisk::Open(const std::string& path,
                                                        os::OpenMode mode) {
  const bool create = mode == os::OpenMode::kCreate;
  RETURN_IF_ERROR(device_->Start(create ? DiskOperation::kCreate : DiskOperation::kOpen, path));
  RETURN_IF_ERROR(device_->CheckDescriptorIsFree(path));
  SimTree& tree = device_->tree;
  const bool existed = tree.files().contains(path);
  ASSIGN_OR_RETURN(auto node, create ? tree.FindOrCreate(path) : tree.Find(path));
  if (create) node->Resize(0);
  if (!existed) device_->unsynced_names.push_back({"", path, node, operations()});
  return std::make_unique<OpenFile>(device_, std::move(node), path, mode);
}

absl::StatusOr<std::uint64_t> SimDisk::SizeOf(const std::string& path) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kInspect, path));
  ASSIGN_OR_RETURN(const auto node, device_->tree.Find(path));
  return node->cache().size();
}

absl::StatusOr<std::uint64_t> SimDisk::FreeBytes(const std::string& directory) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kInspect, directory));
  return device_->FreeBytes();
}

absl::Status SimDisk::Remove(const std::string& path) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kRemove, path));
  ASSIGN_OR_RETURN(auto node, device_->tree.Find(path));
  device_->Unlink(path);
  device_->unsynced_names.push_back({path, "", std::move(node), operations()});
  return device_->tree.Remove(path);
}

absl::Status SimDisk::Rename(const std::string& from, const std::string& to) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kRename, from));
  ASSIGN_OR_RETURN(auto node, device_->tree.Find(from));
  if (from != to) device_->Unlink(to);
  device_->unsynced_names.push_back({from, to, std::move(node), operations()});
  return device_->tree.Rename(from, to);
}

absl::StatusOr<std::vector<std::string>> SimDisk::List(const std::string& directory) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kInspect, directory));
  RETURN_IF_ERROR(device_->CheckDescriptorIsFree(directory));
  return device_->tree.List(directory);
}

absl::Status SimDisk::CreateDirectory(const std::string& directory) {
  if (device_->tree.CheckDirectory(directory).ok()) {
    return device_->Start(DiskOperation::kInspect, directory);
  }
  RETURN_IF_ERROR(device_->Start(DiskOperation::kCreate, directory));
  device_->tree.CreateDirectory(directory);
  return absl::OkStatus();
}

absl::Status SimDisk::SyncDirectory(const std::string& directory) {
  os::Interleave();
  RETURN_IF_ERROR(device_->Start(DiskOperation::kSyncDirectory, directory, device_->life,
                                 [](DiskFault /*fault*/) {}));
  const std::int64_t start = operations();
  RETURN_IF_ERROR(device_->AwaitSync(DiskOperation::kSyncDirectory, directory));
  std::vector<NameChange> uncovered;
  for (NameChange& change : device_->unsynced_names) {
    const std::string& path = change.to.empty() ? change.from : change.to;
    if (change.operation < start && os::ParentOf(path) == directory) {
      change.ApplyTo(device_->synced_names);
    } else {
      uncovered.push_back(std::move(change));
    }
  }
  device_->unsynced_names = std::move(uncovered);
  return device_->tree.CheckDirectory(directory);
}

absl::StatusOr<std::unique_ptr<os::FileLock>> SimDisk::Lock(const std::string& directory) {
  RETURN_IF_ERROR(device_->Start(DiskOperation::kInspect, directory));
  RETURN_IF_ERROR(device_->CheckDescriptorIsFree(directory));
  return device_->tree.Lock(directory);
}

}  // namespace oncelog::harness
