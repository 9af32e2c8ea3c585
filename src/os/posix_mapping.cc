#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "os/errors.h"
#include "os/posix.h"

namespace oncelog::os {
namespace {

// Older C libraries lack these names, and <linux/fs.h> clashes with some.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;
constexpr auto kGetExtents = _IOWR('f', 11, fiemap);
struct CloneRange {
  std::int64_t source;
  std::uint64_t from, length, to;
};
constexpr auto kCloneRange = _IOW(0x94, 13, CloneRange);

constexpr std::size_t kSmallestPage = 4096;

std::size_t PageBytes() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

// Whether a copy of the file, such as `cp` makes, might share its blocks. It asks to clone a byte
// onto itself, which does nothing: a file system that clones at all calls that range invalid.
bool CanBeCloned(const Descriptor& file) {
  CloneRange range = {.source = file.number(), .from = 1, .length = 1, .to = 1};
  return ioctl(file.number(), kCloneRange, &range) == 0 || (errno != EOPNOTSUPP && errno != ENOTTY);
}

// Whether a store into allocated space can never need a new block, the lack of which would raise
// SIGBUS. Copy-on-write and remote file systems do not promise that. Nor does one that can clone
// files, as XFS does by default: a copy may come to share the block between any check and the
// store.
bool OverwritesInPlace(const Descriptor& file) {
  struct statfs system = {};
  if (fstatfs(file.number(), &system) != 0) return false;
  // An overlay hides what it lies on, but passes these questions down. ZFS lists no extents.
  fiemap extents = {};
  extents.fm_length = 1;
  const bool reserves = system.f_type == OVERLAYFS_SUPER_MAGIC
                            ? ioctl(file.number(), kGetExtents, &extents) == 0
                            : system.f_type == EXT4_SUPER_MAGIC ||
                                  system.f_type == XFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC;
  return reserves && !CanBeCloned(file);
}

// Whether all of the kMappedFileUnit bytes from `begin` are in the page cache.
bool IsCached(char* begin) {
  std::array<unsigned char, kMappedFileUnit / kSmallestPage> pages = {};
  return mincore(begin, kMappedFileUnit, pages.data()) == 0 &&
         std::all_of(pages.begin(), pages.begin() + kMappedFileUnit / PageBytes(),
                     [](unsigned char page) { return (page & 1) != 0; });
}

// Whether mincore() tells the truth about this file. To a process that could not write the file,
// Linux says that every page is cached, even one far past its end.
bool ShowsItsCache(const Descriptor& file) {
  constexpr off_t kPastAnyEnd = off_t{1} << 40;
  void* page = mmap(nullptr, PageBytes(), PROT_READ, MAP_SHARED, file.number(), kPastAnyEnd);
  if (page == MAP_FAILED) return false;
  unsigned char is_cached = 1;
  mincore(page, PageBytes(), &is_cached);
  munmap(page, PageBytes());
  return (is_cached & 1) == 0;
}

class PosixMapping final : public Mapping {
 public:
  PosixMapping(std::string path, char* data, std::size_t size, bool shows_cache)
      : path_(std::move(path)), data_(data), size_(size), shows_cache_(shows_cache) {}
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

  // A call for each range would cost many times more than reading a small record. So it asks which
  // pages are cached, about many at once. Those need no disk.
  absl::Status LoadOnly(absl::Span<const ByteRange> ranges) const override {
    constexpr std::uint64_t kWidestGap = 512 << 10;  // Past this, another call costs less.
    if (ranges.empty() || Around(ranges).size() == 0) return absl::OkStatus();
    const std::uint64_t end = ranges.back().end;
    if (end > size_) return Load(ranges.back().begin, ranges.back().size());
    std::vector<ByteRange> missing;
    while (!ranges.empty()) FindMissing(TakeNeighbours(ranges, kWidestGap), missing);
    // All the reads are started before any is awaited.
    for (const ByteRange& pages : missing)
      madvise(data_ + pages.begin, pages.size(), MADV_WILLNEED);
    for (const ByteRange& pages : missing) RETURN_IF_ERROR(Load(pages.begin, pages.size()));
    // A file that was shortened within a large page may still have all of that cached.
    return Load(end - 1, 1);
  }

  void PrepareToWrite(std::uint64_t position, std::size_t size) override {
    if (position >= size_) return;
    const std::size_t lead = position & (page_ - 1);
    madvise(data_ + position - lead, lead + std::min<std::size_t>(size, size_ - position),
            kPopulateWrite);
  }

 private:
  // Adds the pages of `ranges` that are not known to be cached.
  void FindMissing(absl::Span<const ByteRange> ranges, std::vector<ByteRange>& missing) const {
    std::array<unsigned char, 2048> is_cached;  // NOLINT(*-member-init)
    ByteRange asked;                            // What that tells of.
    for (const ByteRange& range : ranges) {
      for (std::uint64_t page = range.begin & ~(page_ - 1); page < range.end; page += page_) {
        if (page >= asked.end) {
          asked = {page, std::min(page + is_cached.size() * page_, ranges.back().end)};
          if (!shows_cache_ || mincore(data_ + page, asked.size(), is_cached.data()) != 0) {
            is_cached.fill(0);
          }
        }
        if ((is_cached[(page - asked.begin) >> std::countr_zero(page_)] & 1) != 0) continue;
        if (missing.empty() || missing.back().end < page) missing.push_back({page});
        missing.back().end = std::min(page + page_, size_);
      }
    }
  }

  const std::string path_;
  char* const data_;
  const std::size_t size_;
  const bool shows_cache_;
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
  if (writable && (PageBytes() > kMappedFileUnit || !OverwritesInPlace(file))) return nullptr;
  const int access = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  void* data = mmap(nullptr, size, access, MAP_SHARED, file.number(), 0);
  if (data == MAP_FAILED) return nullptr;
  // Fewer faults, where the kernel can. With larger pages, a huge one would exceed kHugePageBytes.
  if (writable && PageBytes() == kSmallestPage) madvise(data, size, MADV_HUGEPAGE);
  absl::Cleanup unmap = [&] { munmap(data, size); };  // If memory runs out.
  auto mapping =
      std::make_shared<PosixMapping>(path, static_cast<char*>(data), size, ShowsItsCache(file));
  std::move(unmap).Cancel();
  return mapping;
}

// The kernel drops only what is clean and unmapped, which makes this safe while other threads store
// to the mapping.
bool DropCachedPiece(const Descriptor& file, char* data, std::uint64_t position,
                     std::uint64_t end) {
  const std::uint64_t piece = position - position % kHugePageBytes;
  madvise(data + piece, end - piece, MADV_NOHUGEPAGE);
  madvise(data + piece, end - piece, MADV_DONTNEED);
  posix_fadvise(file.number(), static_cast<off_t>(piece), static_cast<off_t>(end - piece),
                POSIX_FADV_DONTNEED);
  return !IsCached(data + position - position % kMappedFileUnit);
}

}  // namespace oncelog::os
