#include "storage/flush.h"

#include "base/status.h"

namespace oncelog::storage {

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
    RETURN_IF_ERROR(file.CheckName());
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
