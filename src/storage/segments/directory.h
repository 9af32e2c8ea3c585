// A log's directory: what its files are called, and whole-file reads and writes.
#ifndef ONCELOG_STORAGE_SEGMENTS_DIRECTORY_H_
#define ONCELOG_STORAGE_SEGMENTS_DIRECTORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/files.h"
#include "format/frame.h"
#include "os/file_system.h"
#include "os/sync.h"

namespace oncelog::storage {

using format::Position;
using format::SegmentInfo;
using format::StreamId;

inline constexpr std::uint64_t kFirstFrameAt = format::SegmentHeader::kBytes;

inline constexpr std::string_view kManifestName = "manifest";
inline constexpr std::string_view kWitnessName = "witness";
inline constexpr std::string_view kReserveName = "reserve";

std::string SegmentName(const SegmentInfo& segment);
std::string IndexName(const SegmentInfo& segment);
std::string CheckpointName(std::uint64_t number);

// Whether a read failed because the file is missing or fails its checks.
bool IsLost(const absl::Status& failure);
// Whether the failure says nothing against the file: that is from a later release, or the process
// is short of descriptors or memory.
bool IsNoDamage(const absl::Status& failure);

// A segment, index or checkpoint, as its name describes it.
struct NumberedFile {
  std::string name = {};
  format::FileKind kind = format::FileKind::kSegment;
  std::uint64_t number = 0;  // A checkpoint's number; otherwise the segment's base.
  std::uint64_t generation = 0;

  // Whether the journal wrote it, and not the cleaner.
  bool in_journal() const { return kind == format::FileKind::kSegment && generation == 0; }
};

// The first call that finds a directory at `path` holds on to it, and all later ones go there, even
// if it is moved or another takes its place. From then on the path is only for messages.
// Thread-safe.
class Directory {
 public:
  Directory(std::shared_ptr<os::FileSystem> files, std::string path)
      : files_(std::move(files)), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const;

  // Creates the directory, durably, unless it exists.
  absl::Status Make() const;
  // Errors: kLocked.
  absl::StatusOr<std::unique_ptr<os::FileLock>> Lock() const;
  // As FileSystem's.
  absl::StatusOr<std::shared_ptr<os::LocalListener>> Listen(std::string_view name) const;
  void RemoveSocket(std::string_view name) const;
  // Lets go of the directory, so that its volume can be unmounted. Later calls give kClosed.
  void Close();

  // The names of all that is in it, sorted.
  absl::StatusOr<std::vector<std::string>> Names() const;
  // Segments come in the order of their bases. Files that are not the log's are left out.
  absl::StatusOr<std::vector<NumberedFile>> List() const;

  absl::StatusOr<std::unique_ptr<os::File>> Open(std::string_view name, os::OpenMode mode) const;
  absl::StatusOr<std::uint64_t> SizeOf(std::string_view name) const;
  absl::StatusOr<std::uint64_t> FreeBytes() const;
  absl::StatusOr<std::string> Read(std::string_view name) const;

  // On failure it leaves no part of the file, if it can help it.
  absl::Status Write(std::string_view name, std::string_view bytes, bool sync) const;

  // For much that will be synced later. After PaceBulkWrites(), which must come before any other
  // thread's call, the disk gets it in small pieces, so that no commit's sync queues behind it all.
  absl::Status WriteBulk(os::File& file, std::uint64_t position, std::string_view bytes) const;
  void PaceBulkWrites() { paced_ = true; }

  // Atomically, replacing what is there.
  absl::Status Rename(std::string_view from, std::string_view to) const;
  // Succeeds if the file is already gone.
  absl::Status Remove(std::string_view name) const;

  // From NoteNewFiles() on, it remembers the paths that it creates or renames to. RemoveNewFiles()
  // removes those, the newest first, and needs neither memory nor a descriptor for that.
  void NoteNewFiles();
  void RemoveNewFiles();

  // Gives kIo for ever once it has failed, since a later success would prove nothing.
  absl::Status Sync();

  absl::Status WriteCheckpoint(const format::CheckpointInfo& checkpoint,
                               std::string_view state) const;
  // The payload of a checkpoint. Errors: kCorrupt, also if it is missing; kIo.
  absl::StatusOr<std::string> ReadCheckpoint(const format::CheckpointInfo& checkpoint) const;

  // Turns the absence of a file that the manifest lists into kCorrupt.
  absl::Status Required(const absl::Status& status, std::string_view name) const;

 private:
  absl::StatusOr<std::shared_ptr<os::FileSystem>> Pinned() const;
  std::string PathOfNew(std::string_view name) const;

  const std::shared_ptr<os::FileSystem> files_;
  const std::string path_;
  bool paced_ = false;

  // Of two syncs at once, only one might be told of a failure.
  os::Mutex syncing_{os::LockRank::kDirectory};
  bool sync_failed_ ABSL_GUARDED_BY(syncing_) = false;

  mutable os::Mutex mutex_{os::LockRank::kDirectory};
  mutable std::shared_ptr<os::FileSystem> pinned_ ABSL_GUARDED_BY(mutex_);
  mutable std::optional<std::vector<std::string>> new_paths_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_DIRECTORY_H_
