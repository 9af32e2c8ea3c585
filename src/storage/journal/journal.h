// The writing end of the journal. It keeps the books; the work that waits for the disk is handed to
// the caller as a Growth, a Flush or a Preparation.
#ifndef ONCELOG_STORAGE_JOURNAL_JOURNAL_H_
#define ONCELOG_STORAGE_JOURNAL_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <type_traits>
#include <variant>

#include "format/frame.h"
#include "oncelog/log.h"
#include "os/clock.h"
#include "storage/journal/disk_work.h"
#include "storage/journal/write_path.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// What recovery hands to the journal.
struct RecoveredTail {
  Position end = 0;
  Position durable = 0;
  std::list<Flush::Part> unlisted = {};  // Sealed segments whose lengths the manifest lacks.
};

// Every call needs the store's lock. None touches a file, except an Advance() that writes through.
//
// To write a frame, get room: by HasRoom(), or else FindRoom(), or else a Growth. Then call
// MakeRoomToIndex() and Start(), build the frame in place, and call Advance().
class Journal {
  // As std::visit, but certain to be inlined into an append. It comes first because the methods
  // below need its return type.
  template <typename Visitor>
  [[gnu::always_inline]] auto OnPath(const Visitor& visit) const {
    if (const auto* buffered = std::get_if<BufferedPath>(&path_)) return visit(*buffered);
    return visit(*std::get_if<DirectPath>(&path_));
  }

 public:
  struct Options {
    Durability durability = Durability::kPowerLoss;
    std::uint64_t segment_bytes = 0;
    std::size_t most_unsynced_segments = 0;  // Each holds a descriptor.
  };

  Journal(Catalog& catalog, Reserve& reserve, os::Clock& clock, Options options,
          RecoveredTail recovered);

  Position end() const { return at_.end; }
  Position durable() const { return at_.durable; }
  // Under kPowerLoss, frames cannot be read until they are synced.
  Position readable() const {
    return OnPath([&](const auto& path) { return path.Readable(at_); });
  }
  std::uint64_t segment_bytes() const { return options_.segment_bytes; }
  std::uint64_t size() const { return catalog_.sealed_bytes() + at_.in_file(); }
  std::uint64_t bytes_written() const { return at_.end - opened_at_; }
  std::uint64_t unsynced_bytes() const { return at_.unsynced(); }

  // Where the last sealed segment ends, and the last whose seal has been flushed.
  Position sealed_end() const { return at_.sealed_end; }
  Position flushed_seal() const { return flushed_seal_; }

  // It may need memory, to index the newest frames.
  View Snapshot(Position readable) { return catalog_.Snapshot(readable, &unindexed_); }

  // Whether batches should wait for a flush. That bounds the buffer, the open files, and the time
  // that recovery takes after a kill.
  bool IsCongested() const { return WouldBeCongested(1); }
  bool IsHalfCongested() const { return WouldBeCongested(2); }
  // Whether callers who cannot wait must be refused. Under kPowerLoss they may queue more.
  bool IsOverrun() const {
    return OnPath([&](const auto& path) {
      return path.IsOverrun(at_) ||
             sealed_.size() > path.kQueuedSegments * options_.most_unsynced_segments;
    });
  }

  // kIo once a write or sync has failed: nothing more is written.
  const absl::Status& failure() const { return failure_; }
  void Fail(const absl::Status& cause);

  // Fails, whatever is left unwritten. The files close when the caller destroys the result.
  // A Growth that ends later may leave one more, for a second call.
  struct OpenFiles {
    std::list<Flush::Part> sealed;
    std::shared_ptr<JournalFile> growing;
    std::shared_ptr<JournalFile> successor;
  };
  [[nodiscard]] OpenFiles Abandon();

  // `size` is the most that the frames take. Room lasts until the store's lock is released.
  bool HasRoom(std::size_t size) const { return size <= room_; }
  // Finds room in space that is allocated already. A batch also needs the reserve to be held.
  bool FindRoom(std::size_t size, Need need);

  // One at a time, and each must be run and ended. Any other call may come between the two, so the
  // caller asks for room again afterwards. Errors: kDiskFull; a shortage; kIo; failure().
  Growth BeginGrowth(std::size_t size, Need need);
  absl::Status EndGrowth(Growth& growth);

  // After this, Advance() needs no memory to index a frame with these contents.
  template <typename BatchOrEnd>
  void MakeRoomToIndex(const BatchOrEnd& contents) {
    const std::size_t entries = format::IndexQueue::EntriesFor(contents);
    if (unindexed_.size() + entries <= format::IndexQueue::kGroup) [[likely]]
      return;
    catalog_.AddToIndex(unindexed_);
    unindexed_.Reserve(entries);
  }

  format::FrameBuilder Start(format::FrameType type) const {
    return {next_, {salt_, at_.in_file()}, type, at_.unsynced()};
  }

  // Appends the frame of `size` bytes. `contents` is its batch or its transaction's end, or null.
  // False if that failed: after a failure() it is unknown whether recovery will find the frame,
  // and otherwise it will not, and refusal() says why.
  template <typename BatchOrEnd>
  [[nodiscard]] bool Advance(std::uint32_t size, const BatchOrEnd* contents) {
    constexpr bool kIsBatch = std::is_same_v<BatchOrEnd, format::BatchHead>;
    ONCELOG_INVARIANT(size <= room_);
    if (!writes_through_) [[likely]] {
      next_ += size;
    } else if (!WriteThrough(size, kIsBatch ? Need::kBatch : Need::kEssential)) {
      return false;
    }
    if (contents) unindexed_.Add(*contents, static_cast<std::uint32_t>(at_.in_file()), size);
    at_.end += size;
    ++at_.frames;
    room_ -= size;
    return true;
  }

  // kDiskFull, from the last Advance() that was refused. Allocated space can run out where it is
  // shared with a copy or a snapshot.
  const absl::Status& refusal() const { return refusal_; }
  // False if the caller should ask for room and try again: its Growth will spend the reserve.
  bool refusal_is_final() const { return refusal_is_final_; }

  // Ends the growing segment, if there is one. The next frame starts another.
  void Seal();

  // Takes what has been written so far, or the oldest part of a long backlog. One at a time, and
  // each must be run and ended.
  Flush& BeginFlush();
  void EndFlush(const absl::Status& status);

  // What is worth preparing now, if anything.
  std::optional<Preparation> NextPreparation() const;
  // To be asked about once a second. Something if the syncs since the last time were small.
  std::optional<PageSplit> NextPageSplit();

  // What the reserve should hold once the journal has grown by so much.
  std::uint64_t ReserveFor(std::uint64_t growth) const;
  // The reserve must have room for a few checkpoints of this size.
  void ExpectCheckpointsOf(std::uint64_t bytes) { checkpoint_bytes_ = bytes; }

 private:
  // With a backlog so many times as long.
  bool WouldBeCongested(std::uint64_t times) const {
    return sealed_.size() * times > options_.most_unsynced_segments ||
           OnPath([&](const auto& path) { return path.IsFull(at_, times); });
  }

  bool MustRoll() const { return growing_ == nullptr || end_is_named_; }
  bool IsAllocated(std::size_t size) const;
  void PlanFile(std::size_t size, Growth& growth);
  void StartSuccessor();
  bool WriteThrough(std::uint32_t size, Need need);
  // What a flush has to do for the growing segment. That ends the room.
  Flush::Part TakePart(const SegmentInfo& info);

  // Where the next frame is built, and how much may be written there without FindRoom().
  char* next_ = nullptr;
  std::size_t room_ = 0;
  std::uint64_t salt_ = 0;
  bool writes_through_ = false;  // The growing file has neither a buffer nor a mapping.
  Progress at_;
  format::IndexQueue unindexed_;
  std::variant<BufferedPath, DirectPath> path_;

  Catalog& catalog_;
  Reserve& reserve_;
  os::Clock& clock_;
  const Options options_;
  const Position opened_at_;
  absl::Status failure_;
  absl::Status refusal_;
  bool refusal_is_final_ = true;
  bool must_spend_reserve_ = false;
  std::uint64_t checkpoint_bytes_ = 0;

  std::shared_ptr<JournalFile> growing_;  // Null until a frame needs it.
  // A roll that is under way, or has failed, may have made a file named after the journal's end.
  // Readers take that name for the end of the growing segment, so no more frames go there.
  bool end_is_named_ = false;
  std::shared_ptr<JournalFile> successor_;  // That file, if it is whole.
  bool is_growing_ = false;

  std::list<Flush::Part> sealed_;  // They wait for a flush.
  Position flushed_seal_;
  Flush flush_;
  bool is_flushing_ = false;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_JOURNAL_H_
