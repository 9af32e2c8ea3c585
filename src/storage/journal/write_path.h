// The three ways in which a frame gets from the place where it is built to its file. They have the
// same methods, and the Journal holds one of them.
#ifndef ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_
#define ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "oncelog/limits.h"
#include "storage/journal/flush.h"

namespace oncelog::storage {

// How far the journal has got.
struct Progress {
  Position end = 0;
  Position durable = 0;
  Position sealed_end = 0;  // Also the base of the growing segment.
  std::uint64_t frames = 0;
  std::uint64_t durable_frames = 0;

  std::uint64_t in_file() const { return end - sealed_end; }
  std::uint64_t unsynced() const { return end - durable; }
};

// A writer runs out of room at least this often, which is its cue to wake background work.
inline constexpr std::uint64_t kStride = 256 << 10;
inline constexpr std::uint64_t kLargestGrowth = 8 << 20;

// kPowerLoss: frames are built in a buffer, which the next flush writes with one call.
class BufferedPath {
 public:
  // Each flush takes all there is, which the engine's view of what is durable relies on.
  static constexpr std::uint64_t kLongestFlush = UINT64_MAX;
  // Callers who cannot wait may leave so many times as many segments unsynced as others.
  static constexpr std::size_t kQueuedSegments = 4;

  static Position Readable(const Progress& at) { return at.durable; }
  // Whether writers should wait if the backlog were so many `times` as long. The buffer never asks
  // for a flush ahead of time, since its writers are about to.
  bool IsFull(const Progress& at, std::uint64_t /*times*/) const {
    return at.end - from_ > 4 << 20;
  }
  static bool IsOverrun(const Progress& at) { return at.unsynced() > limits::kQueuedBytes; }

  // Where the next frames are built: `size` bytes or more, which `file` has allocated.
  absl::Span<char> SpaceFor(std::size_t size, const JournalFile& file, const Progress& at);
  // What a flush has to write. That ends the last SpaceFor().
  WriteBuffer TakeBuffer(const Progress& at);
  void OnSynced(Flush& flush, std::uint64_t bytes);
  // How much space to keep ready ahead of the writer, once this opening has `written` so much.
  std::uint64_t Lookahead(std::uint64_t written) const;

  // Whether that space should be filled with zeros.
  bool WantsZeros() const;
  void StartAt(Position position) { from_ = position; }

 private:
  Position from_ = 0;  // Of the buffer's first byte.
  std::vector<char> buffer_;
  std::vector<char> spare_;
  int small_syncs_ = 0;  // Rises with each, and falls with each large one.
};

// What the two paths of kProcessKill share: the kernel has each frame at once, so it can be read.
class UnbufferedPath {
 public:
  static constexpr std::uint64_t kLongestFlush = 64 << 20;
  static constexpr std::size_t kQueuedSegments = 1;

  static Position Readable(const Progress& at) { return at.end; }
  static bool IsFull(const Progress& at, std::uint64_t times) {
    constexpr std::uint64_t kMostBacklog = std::uint64_t{2} << 30;
    constexpr std::uint64_t kFrameCost = 200;  // Replaying one costs as much as so many bytes.
    return (at.unsynced() + kFrameCost * (at.frames - at.durable_frames)) * times > kMostBacklog;
  }
  static bool IsOverrun(const Progress& at) { return IsFull(at, 1); }
  static WriteBuffer TakeBuffer(const Progress& /*at*/) { return {}; }
  static bool WantsZeros() { return false; }
};

// Frames are built in a mapping of the file.
class MappedPath : public UnbufferedPath {
 public:
  explicit MappedPath(Position end) : asked_at_(end) {}

  static absl::Span<char> SpaceFor(std::size_t size, const JournalFile& file, const Progress& at);
  void OnSynced(Flush& /*flush*/, std::uint64_t /*bytes*/) { ++syncs_; }
  static std::uint64_t Lookahead(std::uint64_t written) {
    return written < 4 * kStride ? 0 : std::min(written, kLargestGrowth);
  }

  // How much ahead of the writer should be in small pages: 0 if the syncs since the last call
  // were large.
  std::uint64_t SmallPagesAhead(const Progress& at);

 private:
  Position asked_at_;
  std::uint64_t syncs_ = 0;
};

// Where a mapping is unsafe, each frame is built in memory and written by a system call.
class WriteThroughPath : public UnbufferedPath {
 public:
  absl::Span<char> SpaceFor(std::size_t size, const JournalFile& file, const Progress& at);
  static void OnSynced(Flush& /*flush*/, std::uint64_t /*bytes*/) {}
  static std::uint64_t Lookahead(std::uint64_t /*written*/) { return 0; }

 private:
  std::vector<char> scratch_;
};

using WritePath = std::variant<BufferedPath, MappedPath, WriteThroughPath>;

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_
