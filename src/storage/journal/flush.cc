#include "storage/journal/flush.h"

#include "absl/cleanup/cleanup.h"
#include "base/status.h"

namespace oncelog::storage {

absl::Status Flush::Run(Reserve& reserve, ManifestFile& manifest, Witness& witness) {
  const absl::Cleanup close_files = [&] {
    for (Part& part : parts) part.file.reset();
  };
  for (Part& part : parts) {
    if (part.file == nullptr) continue;
    os::File& file = part.file->file();
    RETURN_IF_ERROR(reserve.SpendOn([&] {
      if (part.buffer.size != 0) {
        RETURN_IF_ERROR(
            file.Write(part.buffer.position, {part.buffer.memory.data(), part.buffer.size}));
      }
      return part.info.sealed() ? part.file->Finish(part.info.length) : absl::OkStatus();
    }));
    RETURN_IF_ERROR(file.Sync());
    RETURN_IF_ERROR(file.CheckName());
    part.file.reset();  // The manifest may need its descriptor.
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
