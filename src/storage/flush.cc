#include "storage/flush.h"

#include "base/status.h"

namespace oncelog::storage {

absl::Status Flush::Run(Reserve& reserve, ManifestFile& manifest, Witness& witness) {
  std::vector<SegmentInfo> to_list;
  for (Part& part : parts) {
    if (part.to_list) to_list.push_back(part.info);
    if (part.file == nullptr) continue;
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
  }
  if (!to_list.empty()) RETURN_IF_ERROR(manifest.AddSegments(to_list));
  witness.Write(end);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
