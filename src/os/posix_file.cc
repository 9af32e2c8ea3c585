#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/status.h"
#include "os/errors.h"
#include "os/file_system.h"
#include "os/posix.h"

namespace oncelog::os {
namespace {

class PosixFile : public File {
 public:
  PosixFile(std::shared_ptr<const Anchor> anchor, Descriptor descriptor, std::string path)
      : anchor_(std::move(anchor)), descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  absl::StatusOr<std::uint64_t> Size() override {
    struct stat facts = {};
    RETURN_IF_ERROR(CheckCall(fstat(number(), &facts), "measure", path_));
    return static_cast<std::uint64_t>(facts.st_size);
  }

  absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) override {
    std::size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = Uninterrupted([&] {
        return pread(number(), &into[done], into.size() - done,
                     static_cast<off_t>(position + done));
      });
      if (count < 0) return FileError("read", path_, errno);
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    return done;
  }

  absl::Status Write(std::uint64_t position, std::string_view bytes) override {
    RETURN_IF_ERROR(CheckSizeLimit(position + bytes.size()));
    while (!bytes.empty()) {
      const ssize_t count = Uninterrupted([&] {
        return pwrite(number(), bytes.data(), bytes.size(), static_cast<off_t>(position));
      });
      if (count <= 0) return FileError("write", path_, count == 0 ? ENOSPC : errno);
      bytes.remove_prefix(static_cast<std::size_t>(count));
      position += static_cast<std::uint64_t>(count);
    }
    return absl::OkStatus();
  }

  absl::Status Allocate(std::uint64_t size) override {
    ASSIGN_OR_RETURN(const std::uint64_t old_size, Size());
    if (size <= old_size) return absl::OkStatus();
    RETURN_IF_ERROR(CheckSizeLimit(size));
    absl::Status status = Reserve(old_size, size);
    // A failed attempt keeps what blocks it got, which are the disk's last.
    if (!status.ok()) SetSize(old_size).IgnoreError();
    return status;
  }

  absl::Status Truncate(std::uint64_t size) override {
    ASSIGN_OR_RETURN(const std::uint64_t old_size, Size());
    return size < old_size ? SetSize(size) : absl::OkStatus();
  }

  absl::Status Sync() override {
    return CheckCall(Uninterrupted([&] { return fdatasync(number()); }), "sync", path_);
  }

  absl::Status WriteBack() override {
    constexpr unsigned kAndWait =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    const int result = Uninterrupted([&] { return sync_file_range(number(), 0, 0, kAndWait); });
    // A sandbox may not have the call.
    if (result != 0 && (errno == ENOSYS || errno == EPERM)) return absl::OkStatus();
    return CheckCall(result, "sync", path_);
  }

  // stat() would ask for the file's times too, after which Linux updates them at the next write.
  absl::Status CheckName() override {
    const Anchor::Place place = anchor_->Locate(path_);
    struct statx named = {};
    struct statx opened = {};
    if (statx(place.directory, place.name, 0, STATX_INO, &named) != 0) {
      if (errno != ENOENT) return absl::OkStatus();  // Other errors say nothing of the name.
    } else if (statx(number(), "", AT_EMPTY_PATH, STATX_INO, &opened) != 0 ||
               opened.stx_ino == named.stx_ino) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(anchor_->CheckNotDeleted());
    return TakenAwayError(path_, "deleted, moved or replaced");
  }

  absl::StatusOr<std::shared_ptr<Mapping>> Map(std::size_t size, bool writable) override {
    return MapFile(descriptor_, path_, size, writable);
  }

  bool DropLargePages(Mapping& writable, std::uint64_t position, std::uint64_t end) override {
    return DropCachedPiece(descriptor_, writable.data(), position, end);
  }

  // One call reads no more than the device's read-ahead.
  void ReadSmallPages(std::uint64_t position, std::uint64_t end) override {
    for (position -= position % kMappedFileUnit; position < end; position += kMappedFileUnit) {
      posix_fadvise(number(), static_cast<off_t>(position), kMappedFileUnit, POSIX_FADV_WILLNEED);
    }
  }

 protected:
  int number() const { return descriptor_.number(); }
  const std::string& path() const { return path_; }

 private:
  // The kernel's own answer to a file past RLIMIT_FSIZE is SIGXFSZ.
  absl::Status CheckSizeLimit(std::uint64_t end) const {
    rlimit limit = {};
    const bool past = getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur;
    return past ? FileError("grow", path_, EFBIG) : absl::OkStatus();
  }

  absl::Status SetSize(std::uint64_t size) {
    return CheckCall(Uninterrupted([&] { return ftruncate(number(), static_cast<off_t>(size)); }),
                     "truncate", path_);
  }

  absl::Status Reserve(std::uint64_t begin, std::uint64_t end) {
    const int result = Uninterrupted([&] {
      return fallocate(number(), 0, static_cast<off_t>(begin), static_cast<off_t>(end - begin));
    });
    if (result == 0 || (errno != EOPNOTSUPP && errno != ENOSYS && errno != EINVAL)) {
      return CheckCall(result, "grow", path_);
    }
    const std::string zeros(std::size_t{64} << 10, '\0');
    for (; begin < end; begin += zeros.size()) {
      RETURN_IF_ERROR(Write(begin, std::string_view(zeros).substr(0, end - begin)));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Anchor> anchor_;
  const Descriptor descriptor_;
  const std::string path_;
};

// With O_DIRECT, which reads only whole blocks into aligned memory.
class DirectFile final : public PosixFile {
 public:
  using PosixFile::PosixFile;

  absl::StatusOr<std::size_t> Read(std::uint64_t position, absl::Span<char> into) override {
    struct alignas(kMappedFileUnit) Block {
      std::array<char, kMappedFileUnit> bytes;
    };
    const std::size_t skipped = position % sizeof(Block);
    std::vector<Block> blocks((skipped + into.size()) / sizeof(Block) + 1);
    const ssize_t count = Uninterrupted([&] {
      return pread(number(), blocks.data(), blocks.size() * sizeof(Block),
                   static_cast<off_t>(position - skipped));
    });
    if (count < 0) return FileError("read", path(), errno);
    const std::string_view got(blocks.front().bytes.data(), static_cast<std::size_t>(count));
    return got.copy(into.data(), into.size(), std::min(skipped, got.size()));
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<File>> OpenPosixFile(std::shared_ptr<const Anchor> anchor,
                                                    const std::string& path, OpenMode mode) {
  int flags = IsForWriting(mode) ? O_RDWR : O_RDONLY;
  if (mode == OpenMode::kCreate) flags |= O_CREAT | O_TRUNC;
  ASSIGN_OR_RETURN(Descriptor descriptor, anchor->Open(path, flags));
  if (mode == OpenMode::kReadFromDisk && fcntl(descriptor.number(), F_SETFL, O_DIRECT) == 0) {
    return std::make_unique<DirectFile>(std::move(anchor), std::move(descriptor), path);
  }
  return std::make_unique<PosixFile>(std::move(anchor), std::move(descriptor), path);
}

}  // namespace oncelog::os
