// Files, as far as the engine needs them. Everything here is thread-safe.
//
// Errors name the path and the cause: kDiskFull for lack of space or quota, kUnavailable for lack
// of descriptors or memory, otherwise kIo. For a missing file or directory, IsMissing() is true as
// well.
#ifndef ONCELOG_OS_FILE_SYSTEM_H_
#define ONCELOG_OS_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/byte_range.h"
#include "oncelog/export.h"
#include "os/errors.h"

namespace oncelog::os {

inline constexpr std::uint64_t kHugePageBytes = 2 << 20;

// A file that is mapped for writing may grow only from a multiple of this, the largest page size.
// Where blocks are smaller than pages, ext4 notes which blocks of a page to write when the page is
// first stored to. Linux 6.1 does not look again when the file grows into the rest of that page,
// and never writes what is stored there.
inline constexpr std::uint64_t kMappedFileUnit = 64 << 10;

// A file's first bytes in memory, aligned to at least 8. It shows later writes, and stays valid
// after the file is closed, renamed or removed. Only bytes within the file's size may be touched.
class Mapping {
 public:
  virtual ~Mapping() = default;
  virtual char* data() const = 0;

  // Pages the range in, so that a short file or a bad sector is an error here, not a signal later.
  // The kernel may read far around it, which suits a reader who goes through the whole file.
  virtual absl::Status Load(std::uint64_t position, std::size_t size) const = 0;

  // The same for many ranges, which rise and do not overlap. It reads no page outside them.
  virtual absl::Status LoadOnly(absl::Span<const ByteRange> ranges) const {
    for (const ByteRange& range : ranges) {
      if (absl::Status status = Load(range.begin, range.size()); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  // A hint that the range of a writable mapping is about to be written.
  virtual void PrepareToWrite(std::uint64_t /*position*/, std::size_t /*size*/) {}
};

class File {
 public:
  virtual ~File() = default;
  virtual absl::StatusOr<std::uint64_t> Size() = 0;

  // Returns how many bytes it read: all of `into`, unless the file ends first.
  virtual absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) = 0;

  // On failure, any part of `bytes` may have been written.
  virtual absl::Status Write(std::uint64_t position, std::string_view bytes) = 0;

  // Grows the file with zeros to `size`, and reserves their blocks. On failure it keeps its size.
  // Nothing else may grow the file meanwhile.
  virtual absl::Status Allocate(std::uint64_t size) = 0;

  // Shrinks the file to `size`.
  virtual absl::Status Truncate(std::uint64_t size) = 0;

  // Makes the file's bytes and size durable, those stored through a mapping too; not its name.
  // After a failure the unsynced bytes may still be readable, yet never reach the disk unless they
  // are written again.
  virtual absl::Status Sync() = 0;

  // Sends what is written to the disk, and waits for that, so that a later Sync() has less to do.
  // It makes nothing durable. A failure counts as one of Sync(), which may not report it again.
  virtual absl::Status WriteBack() { return absl::OkStatus(); }

  // kIo if the name that it was opened by is gone or has become another file's. Linux lets writes
  // to such a file succeed, though nobody will find them.
  virtual absl::Status CheckName() { return absl::OkStatus(); }

  // Maps `size` bytes, which may be more than the file has yet. Gives null where that is unsafe or
  // impossible: for writing, wherever Allocate() does not rule out a full disk for good. See also
  // kMappedFileUnit.
  virtual absl::StatusOr<std::shared_ptr<Mapping>> Map(std::size_t size, bool writable) = 0;

  // The kernel may cache a mapped file in pieces of up to kHugePageBytes, and after a store writes
  // the whole piece. No call splits a piece, so these two hints drop it and read it again.
  //
  // Drops the piece at `position`, up to `end`. False if the kernel would not let go of it, since
  // it was dirty or in other use: try later.
  virtual bool DropLargePages(Mapping& /*writable*/, std::uint64_t /*position*/,
                              std::uint64_t /*end*/) {
    return true;
  }
  // Caches page by page what is missing of the range. A fault would read ahead in growing pieces.
  virtual void ReadSmallPages(std::uint64_t /*position*/, std::uint64_t /*end*/) {}
};

// Held until it is destroyed or the process dies. A child of fork() neither holds nor releases it.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

class LocalListener;

enum class OpenMode {
  kRead,
  kWrite,   // And read.
  kCreate,  // As kWrite, but starts empty, whether or not it existed.
  // As kRead, but Read() passes the cache by, where the file system allows that. It is for bytes
  // that were synced: only this shows whether another's sync of them had failed before.
  kReadFromDisk,
};
inline bool IsForWriting(OpenMode mode) {
  return mode == OpenMode::kWrite || mode == OpenMode::kCreate;
}

class FileSystem {
 public:
  virtual ~FileSystem() = default;
  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) = 0;
  virtual absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) = 0;
  virtual absl::Status Remove(const std::string& path) = 0;

  // Atomically, within one directory, replacing what is there.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;

  // The names in a directory, sorted.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& directory) = 0;

  // Durably, with any missing parents. Succeeds if it exists.
  virtual absl::Status CreateDirectory(const std::string& directory) = 0;

  // Makes earlier creations, renames and removals in it durable.
  virtual absl::Status SyncDirectory(const std::string& directory) = 0;

  // How much more the volume of `directory` has room for.
  virtual absl::StatusOr<std::uint64_t> FreeBytes(const std::string& /*directory*/) {
    return UINT64_MAX;
  }

  // How many files the whole process may have open.
  virtual std::uint64_t DescriptorLimit() { return UINT64_MAX; }

  // Locks the directory itself. kLocked if anyone holds it, in this process too.
  virtual absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& directory) = 0;

  // A Unix socket with this name in the directory. Only its owner and root may connect. Null if no
  // other process can see these files.
  virtual absl::StatusOr<std::shared_ptr<LocalListener>> Listen(const std::string& /*directory*/,
                                                                std::string_view /*name*/) {
    return nullptr;
  }
  // If that is what is there, and it can.
  virtual void RemoveSocket(const std::string& /*path*/) {}

  // A file system in which the path `directory`, and those that begin with it and a slash, mean the
  // directory that is there now: whatever is renamed, linked or mounted later, and wherever the
  // process goes. Once that directory is deleted its calls give kIo, for which IsMissing() is
  // false. Null if paths always mean the same here, so that this file system will do.
  virtual absl::StatusOr<std::shared_ptr<FileSystem>> Pin(const std::string& /*directory*/) {
    return nullptr;
  }
};

ONCELOG_API std::shared_ptr<FileSystem> PosixFileSystem();

// A new, empty file system in memory.
ONCELOG_API std::shared_ptr<FileSystem> NewMemoryFileSystem();

}  // namespace oncelog::os

#endif  // ONCELOG_OS_FILE_SYSTEM_H_
