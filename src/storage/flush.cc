#include "storage/flush.h"

#include <utility>

#include "base/status.h"

namespace oncelog::storage {

absl::StatusOr<Position> Witness::Read(const Directory& directory, std::uint64_t log_id) {
  const absl::StatusOr<std::string> bytes = directory.Read(kWitnessName);
  if (os::IsMissing(bytes.status())) return 0;
  RETURN_IF_ERROR(bytes.status());
  return format::ParseWitness(log_id, *bytes);
}

void Witness::Write(Position durable) {
  const format::WitnessBytes bytes = format::EncodeWitness(log_id_, durable);
  const std::lock_guard lock(mutex_);
  if (file_ == nullptr) {
    auto opened = directory_.Open(kWitnessName, os::OpenMode::kWrite);
    if (os::IsMissing(opened.status())) {
      opened = directory_.Open(kWitnessName, os::OpenMode::kCreate);
    }
    if (!opened.ok() || !(*opened)->Truncate(bytes.size()).ok()) return;
    file_ = *std::move(opened);
  }
  file_->Write(0, {bytes.data(), bytes.size()}).IgnoreError();
  unsynced_ = true;
}

void Witness::Sync() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(unsynced_, false)) return;
  const std::shared_ptr<os::File> file = file_;
  lock.unlock();
  file->Sync().IgnoreError();
}

void Witness::Close() {
  const std::lock_guard lock(mutex_);
  file_.reset();
  unsynced_ = false;
}

absl::Status Flush::Run(Reserve& reserve, ManifestFile& manifest, Witness& witness) {
  std::vector<SegmentInfo> to_list;
  for (Part& part : parts) {
    os::File& file = part.file->file();
    RETURN_IF_ERROR(reserve.SpendOn([&] {
      if (part.bytes.size != 0) {
        RETURN_IF_ERROR(file.Write(part.bytes.position, {part.bytes.room.data(), part.bytes.size}));
      }
      return part.info.sealed() ? part.file->Finish(part.info.length) : absl::OkStatus();
    }));
    RETURN_IF_ERROR(file.Sync());
    part.file.reset();  // Unmapping takes time, so it is done here.
    if (part.to_list) to_list.push_back(part.info);
  }
  if (!to_list.empty()) {
    // The names are durable even if there is no room for the manifest, and recovery finds them.
    const absl::Status listed = manifest.AddSegments(to_list);
    if (ErrorOf(listed) != Error::kDiskFull) RETURN_IF_ERROR(listed);
  }
  witness.Write(end);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
