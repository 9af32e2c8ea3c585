#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/status.h"
#include "os/errors.h"
#include "os/file_system.h"
#include "os/posix.h"

namespace oncelog::os {

absl::StatusOr<Descriptor> Descriptor::Open(const std::string& path, int flags) {
  // O_NONBLOCK means nothing to a file, and keeps a stray pipe from hanging the call.
  flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  Descriptor first(Uninterrupted([&] { return open(path.c_str(), flags, 0666); }));
  if (first.number() < 0) return FileError("open", path, errno);
  if (first.number() > STDERR_FILENO) return first;
  Descriptor moved(fcntl(first.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (moved.number() < 0) return FileError("open", path, errno);
  return moved;
}

void Descriptor::Close() {
  if (number_ >= 0) close(Release());
}

namespace {

// For a call that returns 0, or sets errno.
absl::Status CheckCall(int result, const char* action, const std::string& path) {
  return result == 0 ? absl::OkStatus() : FileError(action, path, errno);
}

class PosixFile final : public File {
 public:
  PosixFile(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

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

  absl::StatusOr<std::shared_ptr<Mapping>> Map(std::size_t size, bool writable) override {
    return MapFile(descriptor_, path_, size, writable);
  }

 private:
  int number() const { return descriptor_.number(); }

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

  const Descriptor descriptor_;
  const std::string path_;
};

class PosixFiles final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    int flags = mode == OpenMode::kRead ? O_RDONLY : O_RDWR;
    if (mode == OpenMode::kCreate) flags |= O_CREAT | O_TRUNC;
    ASSIGN_OR_RETURN(Descriptor descriptor, Descriptor::Open(path, flags));
    return std::make_unique<PosixFile>(std::move(descriptor), path);
  }

  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
    struct stat facts = {};
    RETURN_IF_ERROR(CheckCall(stat(path.c_str(), &facts), "measure", path));
    return static_cast<std::uint64_t>(facts.st_size);
  }

  absl::Status Remove(const std::string& path) override {
    return CheckCall(unlink(path.c_str()), "remove", path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return CheckCall(std::rename(from.c_str(), to.c_str()), "rename", from);
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    ASSIGN_OR_RETURN(Descriptor descriptor, Descriptor::Open(directory, O_RDONLY | O_DIRECTORY));
    DIR* stream = fdopendir(descriptor.number());
    if (stream == nullptr) return FileError("list", directory, errno);
    descriptor.Release();
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(stream);  // NOLINT(concurrency-mt-unsafe): our own stream.
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    const int code = errno;
    closedir(stream);
    if (code != 0) return FileError("list", directory, code);
    std::sort(names.begin(), names.end());
    return names;
  }

  absl::Status CreateDirectory(const std::string& directory) override {
    std::filesystem::path path;
    for (const std::filesystem::path& part : std::filesystem::path(directory)) {
      const std::string parent = path.empty() ? "." : path.string();
      path /= part;
      if (access(path.c_str(), F_OK) == 0) continue;
      if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) {
        return FileError("create the directory", path, errno);
      }
      RETURN_IF_ERROR(SyncDirectory(parent));
    }
    RETURN_IF_ERROR(Descriptor::Open(directory, O_PATH | O_DIRECTORY).status());
    // Whoever made it may not have synced its name. A parent that we may not read is not ours.
    const std::string parent = path / "..";
    return access(parent.c_str(), R_OK | W_OK) == 0 ? SyncDirectory(parent) : absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    ASSIGN_OR_RETURN(const Descriptor opened, Descriptor::Open(directory, O_RDONLY | O_DIRECTORY));
    const int result = Uninterrupted([&] { return fsync(opened.number()); });
    // Some remote file systems change directories at once, and refuse to sync them.
    return result != 0 && errno == EINVAL ? absl::OkStatus() : CheckCall(result, "sync", directory);
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& directory) override {
    return LockDirectory(directory);
  }
};

}  // namespace

std::shared_ptr<FileSystem> PosixFileSystem() { return std::make_shared<PosixFiles>(); }

}  // namespace oncelog::os
