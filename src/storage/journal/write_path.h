// How a frame gets from the place where it is built to its file, and how much may wait for a sync.
// There is one class for each durability. They have the same methods, and the Journal holds one.
#ifndef ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_
#define ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "oncelog/limits.h"
#include "storage/journal/disk_work.h"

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
// Zeros and small pages pay only while syncs carry no more than this.
inline constexpr std::uint64_t kSmallSync = 256 << 10;

// kPowerLoss: frames are built in a buffer, which the next flush writes with one call.
class BufferedPath {
 public:
  // Each flush takes all there is, which the engine's view of what is durable relies on.
  static constexpr std::uint64_t kLongestFlush = UINT64_MAX;
  // Callers who cannot wait may leave so many times as many segments unsynced as others.
  static constexpr std::size_t kQueuedSegments = 4;

  explicit BufferedPath(Position end) : taken_(end) {}

  static Position Readable(const Progress& at) { return at.durable; }
  // Whether writers should wait if the backlog were so many `times` as long. The buffer never asks
  // for a flush ahead of time, since its writers are about to.
  bool IsFull(const Progress& at, std::uint64_t /*times*/) const {
    return at.end - taken_ > 4 << 20;
  }
  static bool IsOverrun(const Progress& at) { return at.unsynced() > limits::kQueuedBytes; }

  // Where the next frames are built: `size` bytes or more, which `file` has allocated.
  absl::Span<char> SpaceFor(std::size_t size, const JournalFile& /*file*/, const Progress& at) {
    const std::size_t used = Buffered(at);
    if (buffer_.size() < used + size) buffer_.resize(std::max(used * 2, used + size));
    return absl::MakeSpan(buffer_).subspan(used);
  }

  // What a flush has to write to the growing segment. That ends the last SpaceFor().
  WriteBuffer TakeBuffer(const Progress& at) {
    const std::size_t used = Buffered(at);
    taken_ = at.end;
    if (used == 0) return {};
    return {std::exchange(buffer_, std::exchange(spare_, {})), used, at.in_file() - used};
  }

  void OnSynced(Flush& flush) {
    constexpr std::size_t kLargestBufferKept = 8 << 20;
    last_sync_ = flush.end - flush.begin;
    const bool was_small = last_sync_ <= kSmallSync;
    small_syncs_ = std::clamp(small_syncs_ + (was_small ? 1 : -4), 0, 2 * kSmallSyncsToZero);
    for (Flush::Part& part : flush.parts) {
      std::vector<char>& memory = part.buffer.memory;
      if (!memory.empty() && memory.size() <= kLargestBufferKept) spare_ = std::move(memory);
    }
  }

  // Whether to fill the space ahead of the writer with zeros. They spare each sync the file's
  // metadata, but double what the disk writes.
  bool WantsZeros() const { return small_syncs_ >= kSmallSyncsToZero; }
  // How much of that space to keep ready, once this opening has `written` so much.
  std::uint64_t Lookahead(const JournalFile& /*file*/, std::uint64_t written) const {
    return WantsZeros() ? std::clamp(written, kStride, kMostZeros) : 0;
  }
  // A sync waits for whatever zeros have not reached the disk, and writes metadata while more come.
  // So they go in pieces: small enough to delay it little, and large enough to meet few syncs.
  std::uint64_t ZerosAtOnce() const { return std::max(kStride, 24 * last_sync_); }

 private:
  static constexpr int kSmallSyncsToZero = 32;
  static constexpr std::uint64_t kMostZeros = 4 << 20;

  // A segment's header is written with its file, and never buffered.
  std::size_t Buffered(const Progress& at) const {
    return std::min(at.end - taken_, at.in_file() - kFirstFrameAt);
  }

  Position taken_;  // Flushes have been given all before it.
  std::vector<char> buffer_;
  std::vector<char> spare_;
  std::uint64_t last_sync_ = 0;  // Its bytes.
  int small_syncs_ = 0;          // Rises with each, and falls with each large one.
};

// kProcessKill: the kernel has each frame at once, so it can be read. Frames are built in a mapping
// of the file. For a file without one they are built in memory, and the Journal writes each through
// with a system call.
class DirectPath {
 public:
  static constexpr std::uint64_t kLongestFlush = 64 << 20;
  static constexpr std::size_t kQueuedSegments = 1;

  explicit DirectPath(Position end) : asked_at_(end) {}

  static Position Readable(const Progress& at) { return at.end; }
  static bool IsFull(const Progress& at, std::uint64_t times) {
    constexpr std::uint64_t kMostBacklog = std::uint64_t{2} << 30;
    constexpr std::uint64_t kFrameCost = 200;  // Replaying one costs as much as so many bytes.
    return (at.unsynced() + kFrameCost * (at.frames - at.durable_frames)) * times > kMostBacklog;
  }
  static bool IsOverrun(const Progress& at) { return IsFull(at, 1); }

  absl::Span<char> SpaceFor(std::size_t size, const JournalFile& file, const Progress& at) {
    if (file.mapping())
      return {file.mapping()->data() + at.in_file(), file.capacity() - at.in_file()};
    if (scratch_.size() < size) scratch_.resize(size);
    return absl::MakeSpan(scratch_);
  }

  static WriteBuffer TakeBuffer(const Progress& /*at*/) { return {}; }
  void OnSynced(Flush& /*flush*/) { ++syncs_; }
  static bool WantsZeros() { return false; }
  static std::uint64_t ZerosAtOnce() { return 0; }
  static std::uint64_t Lookahead(const JournalFile& file, std::uint64_t written) {
    return file.mapping() && written >= 4 * kStride ? std::min(written, kLargestGrowth) : 0;
  }

  // How much of a mapping ahead of the writer should be in small pages: 0 if the syncs since the
  // last call were large.
  std::uint64_t SmallPagesAhead(const Progress& at) {
    const std::uint64_t written = at.end - std::exchange(asked_at_, at.end);
    if (written > std::exchange(syncs_, 0) * kSmallSync) return 0;
    return std::clamp(2 * written, kStride, kLargestGrowth);
  }

 private:
  std::vector<char> scratch_;
  Position asked_at_;
  std::uint64_t syncs_ = 0;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_WRITE_PATH_H_
