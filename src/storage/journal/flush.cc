#include "storage/journal/flush.h"

#include "base/status.h"

namespace oncelog::storage {

absl::Status Flush::Run(Reserve& reserve, ManifestFile& manifest, Witness& witness) {
  for (Part& part : parts) {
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
  bool listed = false;
  for (const Part& part : parts) {
    if (part.to_list) manifest.AddSegment(part.info);
    listed |= part.to_list;
  }
  if (listed) RETURN_IF_ERROR(manifest.SaveSegments());
  witness.Write(end);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
