// What the parts of the POSIX file system share.
#ifndef ONCELOG_OS_POSIX_H_
#define ONCELOG_OS_POSIX_H_

#include <fcntl.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "os/file_system.h"

namespace oncelog::os {

// Repeats a system call that a signal interrupted.
template <typename Call>
auto Uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// For a call that returns 0, or sets errno.
inline absl::Status CheckCall(int result, const char* action, const std::string& path) {
  return result == 0 ? absl::OkStatus() : FileError(action, path, errno);
}

// Owns a file descriptor, or none if the number is negative.
class ONCELOG_API Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  // For one that was just made. It is moved if it is one of 0 to 2, where the host's printing would
  // land in it. If there is none, errno says why.
  static Descriptor Adopt(int number);

  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { Close(); }

  int number() const { return number_; }
  int Release() { return std::exchange(number_, -1); }
  void Close();

 private:
  int number_;
};

// Where the kernel starts to look for a path: in a directory that is held open, if the path lies in
// it, and otherwise in the working directory.
class Anchor {
 public:
  // A path as openat() and its kin take it. `name` points into the path.
  struct Place {
    int directory = AT_FDCWD;
    const char* name = nullptr;
  };

  Anchor() = default;
  Anchor(Descriptor directory, std::string path)
      : directory_(std::move(directory)), path_(std::move(path)) {}

  Place Locate(const std::string& path) const;

  // It is closed on exec, and never one of 0 to 2.
  absl::StatusOr<Descriptor> Open(const std::string& path, int flags) const;

  // The descriptor that is held, if `path` is its directory itself.
  std::optional<int> Held(const std::string& path) const;

  // As CheckCall(), but a file is not just missing if the whole directory was deleted.
  absl::Status Check(int result, const char* action, const std::string& path) const;
  absl::Status CheckNotDeleted() const;

 private:
  const Descriptor directory_{-1};
  const std::string path_;
};

// As FileSystem::Open().
absl::StatusOr<std::unique_ptr<File>> OpenPosixFile(std::shared_ptr<const Anchor> anchor,
                                                    const std::string& path, OpenMode mode);

// As FileSystem::Lock().
absl::StatusOr<std::unique_ptr<FileLock>> LockDirectory(const Anchor& anchor,
                                                        const std::string& directory);

// As File::Map().
std::shared_ptr<Mapping> MapFile(const Descriptor& file, const std::string& path, std::size_t size,
                                 bool writable);

// As File::DropLargePages(), for a file that is mapped at `data`.
bool DropCachedPiece(const Descriptor& file, char* data, std::uint64_t position, std::uint64_t end);

// Mapping::Load() for kernels before 5.14: has the kernel read a word of each page, from the
// page-aligned `begin` on. False where the process itself would have got SIGBUS.
ONCELOG_API bool ProbePages(const char* begin, std::size_t size);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_POSIX_H_
