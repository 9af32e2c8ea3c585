#include "storage/journal/disk_work.h"

#include "absl/cleanup/cleanup.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

absl::Status Flush::Run(Reserve& reserve, ManifestFile& manifest, Witness& witness,
                        Listing listing) {
  const absl::Cleanup close_files = [&] {
    for (Part& part : parts) part.file.reset();
  };
  for (Part& part : parts) {
    if (part.file == nullptr) continue;
    os::File& file = part.file->file();
    const std::string_view bytes(part.buffer.memory.data(), part.buffer.size);
    RETURN_IF_ERROR(reserve.SpendOn([&] {
      if (!bytes.empty()) RETURN_IF_ERROR(file.Write(part.buffer.position, bytes));
      return part.info.sealed() ? part.file->Finish(part.info.length) : absl::OkStatus();
    }));
    RETURN_IF_ERROR(file.Sync());
    RETURN_IF_ERROR(file.CheckName());
    part.file.reset();  // The manifest may need its descriptor.
  }
  if (lists_segments()) {
    for (const Part& part : parts) manifest.AddSegment(part.info);
    RETURN_IF_ERROR(manifest.SaveSegments(listing));
  }
  witness.Write(end);
  return absl::OkStatus();
}

// It waits for no sync, and writes no frame.
void Growth::Run() {
  const auto grow_to = [&](const Sizes& sizes) {
    RETURN_IF_ERROR(reserve.Hold(sizes.reserve));
    if (!roll) return file ? file->Allocate(sizes.file) : absl::OkStatus();
    const std::string name = SegmentName({roll->header.base});
    roll->file_exists = true;
    const auto created = OrOutOfMemory([&] {
      return JournalFile::Create(directory, roll->header, sizes.file, roll->capacity, roll->map);
    });
    file = created.value_or(nullptr);
    if (file == nullptr) roll->file_exists = !directory.Remove(name).ok();
    return created.status();
  };
  const auto grow_tightly = [&] { return grow_to(tight); };
  status = OrOutOfMemory([&] {
    RETURN_IF_ERROR(reserve.Hold(least_reserve));
    if (!status.ok()) return reserve.Spend(status, grow_tightly);
    absl::Status grown = grow_to(ample);
    if (ErrorOf(grown) != Error::kDiskFull) return grown;
    return need == Need::kBatch ? grow_tightly() : reserve.SpendOn(grow_tightly);
  });
  if (!roll) file = nullptr;
}

absl::Status Preparation::Run(Reserve& reserve) const {
  if (!reserve.Hold(reserve_bytes).ok()) return absl::OkStatus();
  if (file->mapping() == nullptr) return file->Zero(size, zeros_at_once);
  file->Prefault(position, size);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
