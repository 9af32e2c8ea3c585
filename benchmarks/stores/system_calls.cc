// The limit: what the kernel and the disk allow for the bytes alone.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stores/peer.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

constexpr std::size_t kBlockBytes = 4096;

std::size_t WholeBlocks(std::size_t bytes) {
  return (bytes + kBlockBytes - 1) & ~(kBlockBytes - 1);
}

char* MapBytes(int file, std::size_t size) {
  const int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  Require(bytes != MAP_FAILED, "mmap failed");
  return static_cast<char*>(bytes);
}

// Returns how many bytes it copied.
std::size_t Pack(const Change& change, char* to) {
  for (const Change::Entry& entry : change.entries) {
    std::memcpy(to, entry.bytes.data(), kRecordBytes);
    to += kRecordBytes;
  }
  return change.entries.size() * kRecordBytes;
}

// Copies into a mapping of allocated space.
class MappedFile final : public Peer {
 public:
  explicit MappedFile(const PeerOptions& options) {
    const int file = open((options.directory / "bytes").c_str(), O_RDWR | O_CREAT, 0600);
    Require(posix_fallocate(file, 0, options.bytes) == 0, "cannot allocate a file");
    bytes_ = MapBytes(file, options.bytes);
    madvise(bytes_, options.bytes, MADV_HUGEPAGE);
  }

  void Commit(const Change& change) override { size_ += Pack(change, bytes_ + size_); }

  Digest ReadAll() override {
    Digest digest;
    digest.AddPacked({bytes_, size_});
    return digest;
  }

 private:
  char* bytes_;
  std::size_t size_ = 0;
};

// One direct write and one flush for each commit, over blocks that were zeroed beforehand.
class DirectFile final : public Peer {
 public:
  explicit DirectFile(const PeerOptions& options) : buffer_(MapBytes(-1, kBufferBytes)) {
    const std::string path = options.directory / "bytes";
    file_ = open(path.c_str(), O_RDWR | O_CREAT | O_DIRECT, 0600);
    if (file_ < 0) file_ = open(path.c_str(), O_RDWR | O_CREAT, 0600);  // As on tmpfs.
    const std::size_t capacity = WholeBlocks(options.bytes);
    for (std::size_t at = 0; at < capacity; at += kBufferBytes) {
      WriteBuffer(at, std::min(kBufferBytes, capacity - at));
    }
    Require(fsync(file_) == 0, "fsync failed");
  }

  void Commit(const Change& change) override {
    const std::size_t kept = size_ % kBlockBytes;  // The buffer starts with the unfinished block.
    const std::size_t filled = kept + Pack(change, buffer_ + kept);
    WriteBuffer(size_ - kept, WholeBlocks(filled));
    Require(fdatasync(file_) == 0, "fdatasync failed");
    size_ += filled - kept;
    std::memmove(buffer_, buffer_ + filled - filled % kBlockBytes, filled % kBlockBytes);
  }

  Digest ReadAll() override {
    Digest digest;
    digest.AddPacked({MapBytes(file_, size_), size_});
    return digest;
  }

 private:
  static constexpr std::size_t kBufferBytes = 4 << 20;  // Far more than any group.

  void WriteBuffer(std::size_t at, std::size_t size) const {
    Require(pwrite(file_, buffer_, size, static_cast<off_t>(at)) == static_cast<ssize_t>(size),
            "pwrite failed");
  }

  char* buffer_;
  int file_;
  std::size_t size_ = 0;
};

}  // namespace

PeerKind SystemCalls() {
  return {"limit", "System calls", "", [](const PeerOptions& options) -> std::unique_ptr<Peer> {
            if (options.durable) return std::make_unique<DirectFile>(options);
            return std::make_unique<MappedFile>(options);
          }};
}

}  // namespace oncelog::bench
