// The manifest on disk, and the removal of the files that it no longer lists. A segment or a
// checkpoint is called *listed* while the manifest names it.
#ifndef ONCELOG_STORAGE_SEGMENTS_MANIFEST_FILE_H_
#define ONCELOG_STORAGE_SEGMENTS_MANIFEST_FILE_H_

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "os/sync.h"
#include "storage/segments/directory.h"
#include "storage/segments/reserve.h"

namespace oncelog::storage {

// Errors: IsMissing(); kCorrupt; kUnsupported; kIo.
absl::StatusOr<format::Manifest> ReadManifest(const Directory& directory);
// Its last bytes, which hold its checksum and so tell cheaply whether it has changed. None if it is
// missing.
absl::StatusOr<std::string> ReadManifestEnd(const Directory& directory);

// Whether a writer may have removed files that `manifest` lists, since that was read.
bool HasMovedOn(const Directory& directory, const format::Manifest& manifest);

// Atomically, and only after the names of the files that it lists are durable.
absl::Status WriteManifest(Directory& directory, const format::Manifest& manifest);

// When a flush's segments go into the manifest on disk: before it ends, or with the next write.
enum class Listing : std::uint8_t { kNow, kLater };

// Thread-safe. Its calls may wait for the disk, so they are made without the store's lock. Those
// that write no manifest never wait for one that does.
//
// A change whose write fails still stands, and goes out with the next one. Until then the files of
// both the old and the new list are kept, since a crash may leave either.
class ManifestFile {
 public:
  ManifestFile(Directory& directory, Reserve& reserve, format::Manifest manifest)
      : directory_(directory), reserve_(reserve), manifest_(std::move(manifest)) {
    KeepRoomForSegments();
  }

  // For a file that is not listed yet.
  std::uint64_t NewNumber();

  // Recovery could start from this position or later, so all before it may be cleaned.
  Position CleanableEnd();
  Position NewestCheckpoint();

  // Lists the journal's newest segment, or its length, which must be synced.
  void AddSegment(const SegmentInfo& segment);
  // Fails only if the names of those segments cannot be made durable; Retry() sees to the rest.
  absl::Status SaveSegments(Listing listing);

  // Writes a checkpoint of the state at `position`, which must be durable.
  absl::Status AddCheckpoint(Position position, std::string_view state, std::uint64_t salt);

  // Puts `replacement`, if any, in place of the segments with bases from `first` to `last`. The
  // next write, as by Retry(), stores that and then removes `files`, which are theirs. It needs no
  // memory.
  void ReplaceSegments(Position first, Position last, const std::optional<SegmentInfo>& replacement,
                       std::list<std::string> files);

  // Writes what is left unwritten, if anything.
  absl::Status Retry();

 private:
  absl::Status WriteChanges() ABSL_EXCLUSIVE_LOCKS_REQUIRED(writing_);
  void KeepRoomForSegments() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Directory& directory_;
  Reserve& reserve_;
  os::Mutex writing_{os::LockRank::kManifest};
  std::list<std::string> to_remove_ ABSL_GUARDED_BY(writing_);  // Once a write has succeeded.
  os::Mutex mutex_;
  format::Manifest manifest_ ABSL_GUARDED_BY(mutex_);
  bool unwritten_ ABSL_GUARDED_BY(mutex_) = false;
  std::list<std::string> unlisted_ ABSL_GUARDED_BY(mutex_);  // Since the last write began.
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_MANIFEST_FILE_H_
