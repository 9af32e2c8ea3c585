#include <linux/fiemap.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "os/errors.h"
#include "os/posix.h"

namespace oncelog::os {
namespace {

// Older C libraries lack these names, and <linux/fs.h> clashes with some.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;
constexpr auto kGetExtents = _IOWR('f', 11, fiemap);

std::size_t PageBytes() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

// Whether a store into allocated space can never need a new block. Copy-on-write and remote file
// systems do not promise that, and report the lack of one with SIGBUS.
bool OverwritesInPlace(const Descriptor& file) {
  struct statfs system = {};
  if (fstatfs(file.number(), &system) != 0) return false;
  if (system.f_type == OVERLAYFS_SUPER_MAGIC) {
    // An overlay hides what it lies on. But Btrfs counts no inodes, and ZFS lists no extents.
    fiemap extents = {};
    extents.fm_length = 1;
    return system.f_files != 0 && ioctl(file.number(), kGetExtents, &extents) == 0;
  }
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
         system.f_type == TMPFS_MAGIC;
}

class PosixMapping final : public Mapping {
 public:
  PosixMapping(std::string path, char* data, std::size_t size)
      : path_(std::move(path)), data_(data), size_(size) {}
  ~PosixMapping() override { munmap(data_, size_); }
  PosixMapping(const PosixMapping&) = delete;
  PosixMapping& operator=(const PosixMapping&) = delete;

  char* data() const override { return data_; }

  absl::Status Load(std::uint64_t position, std::size_t size) const override {
    if (size == 0) return absl::OkStatus();
    if (position <= size_ && size <= size_ - position) {
      const std::size_t lead = position & (page_ - 1);
      char* begin = data_ + position - lead;
      if (madvise(begin, lead + size, kPopulateRead) == 0) return absl::OkStatus();
      // Any other failure is about the call, not the file.
      if (errno != EFAULT && errno != EHWPOISON && ProbePages(begin, lead + size)) {
        return absl::OkStatus();
      }
    }
    const std::string action =
        "read (a bad sector, or a shortened file) at position " + std::to_string(position) + " of";
    return FileError(action.c_str(), path_, EIO);
  }

  void PrepareToWrite(std::uint64_t position, std::size_t size) override {
    if (position >= size_) return;
    const std::size_t lead = position & (page_ - 1);
    madvise(data_ + position - lead, lead + std::min<std::size_t>(size, size_ - position),
            kPopulateWrite);
  }

 private:
  const std::string path_;
  char* const data_;
  const std::size_t size_;
  const std::size_t page_ = PageBytes();
};

}  // namespace

bool ProbePages(const char* begin, std::size_t size) {
  std::uint32_t other = 0;
  for (std::size_t at = 0; at < size; at += PageBytes()) {
    // Compares the word, and then wakes and moves nobody.
    if (syscall(SYS_futex, begin + at, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr, &other, 0) < 0 &&
        errno == EFAULT) {
      return false;
    }
  }
  return true;
}

std::shared_ptr<Mapping> MapFile(const Descriptor& file, const std::string& path, std::size_t size,
                                 bool writable) {
  if (writable && !OverwritesInPlace(file)) return nullptr;
  const int access = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  void* data = mmap(nullptr, size, access, MAP_SHARED, file.number(), 0);
  if (data == MAP_FAILED) return nullptr;
  if (writable) madvise(data, size, MADV_HUGEPAGE);  // Fewer faults, where the kernel can.
  return std::make_shared<PosixMapping>(path, static_cast<char*>(data), size);
}

}  // namespace oncelog::os
