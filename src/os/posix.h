// What the parts of the POSIX file system share.
#ifndef ONCELOG_OS_POSIX_H_
#define ONCELOG_OS_POSIX_H_

#include <cerrno>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "os/file_system.h"

namespace oncelog::os {

// Repeats a system call that a signal interrupted.
template <typename Call>
auto Uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// Closed on exec, and never one of 0 to 2, where the host's printing would land in our file.
class Descriptor {
 public:
  static absl::StatusOr<Descriptor> Open(const std::string& path, int flags);

  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { Close(); }

  int number() const { return number_; }
  int Release() { return std::exchange(number_, -1); }
  void Close();

 private:
  explicit Descriptor(int number) : number_(number) {}

  int number_;
};

// As FileSystem::Lock().
absl::StatusOr<std::unique_ptr<FileLock>> LockDirectory(const std::string& directory);

// As File::Map().
std::shared_ptr<Mapping> MapFile(const Descriptor& file, const std::string& path, std::size_t size,
                                 bool writable);

// Mapping::Load() for kernels before 5.14: has the kernel read a word of each page, from the
// page-aligned `begin` on. False where the process itself would have got SIGBUS.
ONCELOG_API bool ProbePages(const char* begin, std::size_t size);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_POSIX_H_
