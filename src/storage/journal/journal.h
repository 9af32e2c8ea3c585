// The writing end of the journal. A frame is built in place: in a mapping of the file under
// kProcessKill, and under kPowerLoss in a buffer that the next flush writes with one call.
#ifndef ONCELOG_STORAGE_JOURNAL_JOURNAL_H_
#define ONCELOG_STORAGE_JOURNAL_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <type_traits>

#include "format/frame.h"
#include "oncelog/limits.h"
#include "os/clock.h"
#include "storage/journal/flush.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// What recovery hands to the journal.
struct RecoveredTail {
  Position end = 0;
  Position durable = 0;
  std::deque<Flush::Part> unlisted = {};  // Sealed segments whose lengths the manifest lacks.
};

// Space to get ready in the background, without the log's lock.
struct Preparation {
  std::shared_ptr<JournalFile> file = {};
  std::uint64_t position = 0;
  std::uint64_t size = 0;
  std::uint64_t reserve_bytes = 0;
  bool zero = false;

  // An error means that a sync of the journal failed.
  absl::Status Run(Reserve& reserve) const;
};

// The part of a mapped segment that a slow writer will reach soon. Each sync of a few bytes there
// would write a whole huge page, unless the kernel is made to cache it in small ones.
struct Trickle {
  std::shared_ptr<JournalFile> file = {};
  std::uint64_t position = 0;
  std::uint64_t end = 0;

  // Without the log's lock, and best just after a sync. One at a time.
  void Run() const { file->UseSmallPages(position, end); }
};

// Needs the log's lock. To write a frame: MakeRoom() unless HasRoom(), Start(), then Advance().
class Journal {
 public:
  struct Options {
    bool awaits_sync = true;  // Frames cannot be read until they are synced.
    std::uint64_t segment_bytes = 0;
    // Each holds a descriptor. Callers who cannot wait may queue four times as many.
    std::size_t most_unsynced_segments = 0;
  };

  // Batches are refused before the disk is quite full; all other frames may use the reserve.
  enum class Need : std::uint8_t { kBatch, kEssential };

  Journal(Catalog& catalog, Reserve& reserve, os::Clock& clock, Options options,
          RecoveredTail recovered);

  Position end() const { return end_; }
  Position durable() const { return durable_; }
  Position readable() const { return options_.awaits_sync ? durable_ : end_; }
  std::uint64_t segment_bytes() const { return options_.segment_bytes; }
  std::uint64_t size() const { return catalog_.sealed_bytes() + (end_ - sealed_end_); }
  std::uint64_t bytes_written() const { return end_ - opened_at_; }

  // Where the last sealed segment ends, and the last whose seal has been flushed.
  Position sealed_end() const { return sealed_end_; }
  Position flushed_seal() const { return flushed_seal_; }

  std::uint64_t unsynced_bytes() const { return end_ - durable_; }

  // Whether batches should wait for a flush. That bounds the buffer, the open files, and the time
  // that recovery takes after a kill.
  bool IsCongested() const { return WouldBeCongested(1); }
  bool IsHalfCongested() const { return WouldBeCongested(2); }

  // Whether callers who cannot wait must be refused. Under kPowerLoss they may queue more.
  bool IsOverrun() const {
    if (!options_.awaits_sync) return IsCongested();
    return unsynced_bytes() > limits::kQueuedBytes || sealed_.size() > most_queued_segments();
  }

  // kIo once a write or sync has failed: nothing more is written.
  const absl::Status& failure() const { return failure_; }
  void Fail(const absl::Status& cause);
  // Closes its files, whatever is left unwritten.
  void Abandon();

  // `size` is the most that the frame takes.
  bool HasRoom(std::size_t size) const { return size <= room_; }
  absl::Status MakeRoom(std::size_t size, Need need);

  format::FrameBuilder Start(format::FrameType type) const {
    return {next_, {salt_, end_ - sealed_end_}, type, end_ - durable_};
  }

  // Appends and indexes the frame of `size` bytes, whose contents are `entry`. False if that
  // failed: after a failure() it is unknown whether recovery will find the frame, and otherwise it
  // will not, and refusal() says why.
  template <typename Entry>
  [[nodiscard]] bool Advance(std::uint32_t size, const Entry* entry) {
    constexpr Need kNeed =
        std::is_same_v<Entry, format::BatchHead> ? Need::kBatch : Need::kEssential;
    if (writes_through_ && !WriteThrough(size, kNeed)) [[unlikely]]
      return false;
    const auto position = static_cast<std::uint32_t>(end_ - sealed_end_);
    if (entry != nullptr) catalog_.growing_index().Add(*entry, position, size);
    end_ += size;
    room_ -= size;
    next_ += writes_through_ ? 0 : size;
    ++frames_;
    return true;
  }

  // kDiskFull, from the last Advance() that found no room. Allocated space can run out where it is
  // shared with a copy or a snapshot.
  const absl::Status& refusal() const { return refusal_; }

  // Ends the growing segment, if there is one. The next frame starts another.
  void Seal();

  // Takes what has been written so far, or the oldest part of a long backlog. One at a time.
  Flush& BeginFlush();
  void EndFlush(const absl::Status& status);

  // What is worth preparing now, if anything.
  std::optional<Preparation> NextPreparation() const;

  // To be asked about once a second. Something if the syncs since the last time were small, or
  // none.
  std::optional<Trickle> NextTrickle();

  // What the reserve should hold once the journal has grown by so much.
  std::uint64_t ReserveFor(std::uint64_t growth) const;
  // The reserve must have room for a few checkpoints of this size.
  void ExpectCheckpointsOf(std::uint64_t bytes) { checkpoint_bytes_ = bytes; }

 private:
  static constexpr std::uint64_t kMostBuffered = 4 << 20;
  static constexpr std::uint64_t kMostBacklog = std::uint64_t{2} << 30;
  static constexpr std::uint64_t kFrameCost = 200;  // Replaying one costs as much as so many bytes.

  std::size_t most_queued_segments() const { return 4 * options_.most_unsynced_segments; }

  // With a backlog so many times as long. The buffer never asks for a flush ahead of time.
  bool WouldBeCongested(std::uint64_t times) const {
    if (sealed_.size() * times > options_.most_unsynced_segments) return true;
    if (options_.awaits_sync) return end_ - buffered_from_ > kMostBuffered;
    return (unsynced_bytes() + kFrameCost * (frames_ - durable_frames_)) * times > kMostBacklog;
  }

  bool WantsZeros() const;
  bool MustRoll() const { return growing_ == nullptr || end_is_named_; }
  absl::Status Grow(std::size_t size, std::uint64_t extra, Need need);
  absl::Status Roll(std::size_t size, std::uint64_t extra);
  absl::Status StartSuccessor();
  bool WriteThrough(std::uint32_t size, Need need);
  Unwritten TakeUnwritten();

  // Where the next frame goes, and how much may be written there without MakeRoom().
  char* next_ = nullptr;
  std::size_t room_ = 0;
  std::uint64_t salt_ = 0;
  bool writes_through_ = false;  // kProcessKill without a mapping.
  Position end_;
  Position durable_;
  Position sealed_end_;
  std::uint64_t frames_ = 0;
  std::uint64_t durable_frames_ = 0;

  Catalog& catalog_;
  Reserve& reserve_;
  os::Clock& clock_;
  const Options options_;
  const Position opened_at_;
  absl::Status failure_;
  absl::Status refusal_;

  std::shared_ptr<JournalFile> growing_;  // Null until a frame needs it.
  bool growing_listed_ = false;
  // A roll that failed may have left a file named after end_. Readers take that name for the end of
  // the growing segment, so no more frames go there.
  bool end_is_named_ = false;
  std::shared_ptr<JournalFile> successor_;  // That file, if it is whole.
  std::vector<char> buffer_;
  std::vector<char> spare_buffer_;
  Position buffered_from_ = end_;

  std::deque<Flush::Part> sealed_;
  Position flushed_seal_;
  Flush flush_;
  int small_syncs_ = 0;  // Rises with each, and falls with each large one.
  std::uint64_t checkpoint_bytes_ = 0;

  // Since NextTrickle() was last asked.
  Position paced_from_ = end_;
  std::uint64_t paced_flushes_ = 0;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_JOURNAL_H_
