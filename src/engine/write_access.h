// The log as a change sees it. Each change takes one path: the caller decides against the state,
// and this class writes the frame and applies it.
#ifndef ONCELOG_ENGINE_WRITE_ACCESS_H_
#define ONCELOG_ENGINE_WRITE_ACCESS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "engine/changed_partitions.h"
#include "engine/read_access.h"
#include "storage/journal/ringer.h"

namespace oncelog::engine {

// What recovery has found.
struct Recovered {
  std::unique_ptr<state::State> state;
  std::unique_ptr<storage::Catalog> catalog;
  bool any_two_phase = false;  // Among the events that were replayed.
  storage::RecoveredTail tail = {};
  std::uint64_t bytes_dropped = 0;
};

// While it stays the same, a pass of cleaning frees nothing that the last did not.
using Activity = std::pair<std::uint64_t, Position>;

// A write that finds no room in the journal's files fails and asks for a retry, for which the store
// makes them longer. So a change must be right if it is decided again after some of its writes.
// Errors of a write: kDiskFull or a shortage, with nothing stored; kOutcomeUnknown; kIo.
class WriteAccess final : public ReadAccess {
 public:
  WriteAccess(Context& context, Recovered recovered, storage::Journal::Options options);

  WriteAccess* writable() override { return this; }
  Position end() const override { return journal_.end(); }
  Position acknowledged() const override { return journal_.readable(); }
  storage::View Snapshot(Position up_to) override { return journal_.Snapshot(up_to); }
  bool WasLost(std::int64_t id) const override;

  const storage::Journal& journal() const { return journal_; }
  // What a flush must reach to cover all that is written and sealed so far.
  Barrier everything() const { return {journal_.end(), journal_.sealed_end()}; }
  // Counts the events that leave data to clean.
  std::uint64_t deletions() const { return deletions_; }
  Activity activity() const { return {deletions_, end()}; }
  // At first, every partition that was ever written counts as changed.
  ChangedPartitions& changes() { return changes_; }
  // An opening leaves its mark in the log's lineage just before its first frame. So one that
  // changes nothing writes nothing.
  bool has_left_mark() const { return has_left_mark_; }

  // Writes and applies an event that was decided against the current state.
  absl::Status Write(const format::Event& event);

  // Aborts open transactions, and then writes the event that was the reason. After kUnavailable it
  // has aborted none. Nor has it after kDiskFull, unless the journal's blocks are shared with a
  // copy or snapshot: then some may stay aborted, though the reason is not written.
  absl::Status AbortFor(const format::Event& reason, absl::Span<const TransactionId> ids,
                        format::Outcome outcome);

  // Writes and applies a batch of at most `size` bytes. `build` fills in its frame, and returns the
  // true size.
  template <typename Build>
  [[gnu::always_inline]] absl::Status Append(const format::BatchHead& head,
                                             state::Partition& partition, std::size_t size,
                                             const Build& build) {
    if (!HasRoom(size) || journal_.size() >= max_bytes_ || reserve_.size() == 0) [[unlikely]] {
      RETURN_IF_ERROR(MakeRoomForBatch(size));
    }
    state_->MakeRoomFor(head);
    journal_.MakeRoomToIndex(head);
    changes_.Note(partition);
    visibility_.BeforeChange(partition);
    const std::uint32_t built = build(journal_.Start(format::FrameType::kBatch));
    return Indivisibly([&]() __attribute__((always_inline)) {
      if (!journal_.Advance(built, &head)) return OnFailedWrite({size, storage::Need::kBatch});
      state_->Apply(head, partition);
      ringer_.NoteFrame(head.append_time);
      ++counters_.appends;
      counters_.records_appended += head.count;
      return absl::OkStatus();
    });
  }

  // A new producer id, epoch or transaction id, for one frame. Ids are reserved in blocks, and the
  // answer waits until this one's block is safe from a power cut. So no id is ever issued twice.
  absl::StatusOr<std::int64_t> NextId();
  // For an id that others can list: the request itself waits, before it gets the id.
  absl::StatusOr<std::int64_t> NextSafeId();

  // kUnavailable, for a call that cannot wait while so much is waiting for the disk.
  absl::Status RefuseToQueue();

  // For an append that finds the disk full. If cleaning may free more than when it last tried, this
  // wakes the cleaner and returns true.
  bool NoteFullDisk();
  // For the cleaner: whether that has happened since it last asked, and that it is trying now.
  bool TakeFullDisk() { return std::exchange(found_disk_full_, false); }
  void NoteReclaiming() { reclaimed_at_ = activity(); }

  // For upkeep. These are as the journal's and the catalog's.
  void Seal() { journal_.Seal(); }
  void ExpectCheckpointsOf(std::uint64_t bytes) { journal_.ExpectCheckpointsOf(bytes); }
  std::optional<storage::PageSplit> NextPageSplit() { return journal_.NextPageSplit(); }
  // The caller must hold a view of the old segments, so that none is unmapped under the lock.
  void ReplaceSegments(Position first, Position last, const storage::CatalogEntry& replacement) {
    catalog_->Replace(first, last, replacement);
  }

  // Nothing more will be written. It wakes the polls that wait for what will not come.
  void StopWrites(const absl::Status& cause);

 private:
  friend class Store;

  // The last two blocks of ids that this opening has reserved.
  struct IdBlocks {
    std::int64_t size = 0;   // Of the last. 0 until there is one.
    std::int64_t first = 0;  // The ids from here on need the last, and the others the one before.
    Position last_end = 0;   // Where their frames end.
    Position earlier_end = 0;
  };

  // Where the frame ends that has reserved the next id.
  Position EndOfIdBlock() const {
    return state_->ids().next() < id_blocks_.first ? id_blocks_.earlier_end : id_blocks_.last_end;
  }
  bool HasRoom(std::size_t size) const { return has_left_mark_ && journal_.HasRoom(size); }
  absl::Status MakeRoomForBatch(std::size_t size);
  absl::Status MakeRoom(Room room);
  absl::Status FindRoom(Room room);
  absl::Status LeaveMark(Room room);
  // `ahead` is the size of the frames that will come before it.
  absl::Status Encode(const format::Event& event, std::size_t ahead);
  absl::Status WriteEncoded(const format::Event& event, std::string_view bytes);
  absl::Status StoreAndApply(const format::Event& event, std::string_view bytes);
  void AfterEvent(const format::Event& event);
  absl::Status OnFailedWrite(Room room);

  // Runs `change`, which stores a frame or brings the state in line with one. If memory runs out
  // half-way, the state is no longer that of the journal, and only recovery can tell what it should
  // be. So that counts as a failed write, and gives kOutcomeUnknown; all later calls give kIo.
  template <typename Change>
  [[gnu::always_inline]] absl::Status Indivisibly(const Change& change) {
    return WithMemoryOr(change, [this] { return OnTornState(); });
  }
  absl::Status OnTornState();

  storage::Reserve& reserve_ = context_.writer->reserve;
  storage::Journal journal_;
  storage::Ringer ringer_{context_.writer->witness, context_.options.durability};
  const std::uint64_t max_bytes_ = context_.options.max_bytes.value_or(INT64_MAX);
  bool has_left_mark_ = false;
  std::optional<std::uint64_t> opening_name_;
  IdBlocks id_blocks_;
  std::uint64_t deletions_ = 0;
  ChangedPartitions changes_;
  bool found_disk_full_ = false;
  std::optional<Activity> reclaimed_at_;
  std::string event_bytes_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_ACCESS_H_
