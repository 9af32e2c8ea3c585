// The segments that make up a log, and snapshots of them for readers.
#ifndef ONCELOG_STORAGE_SEGMENTS_CATALOG_H_
#define ONCELOG_STORAGE_SEGMENTS_CATALOG_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "os/sync.h"
#include "storage/segments/segment.h"

namespace oncelog::storage {

struct CatalogEntry {
  SegmentInfo info = {};
  std::shared_ptr<Segment> segment = {};
  TransactionId least_aborted = {};  // By this sealed segment or a later one.
};

// The journal as it was at one instant. Its segments are numbered from 0, by their `ordinal`.
// Cleaning may remove their files: after an error, try again if the catalog has changed. The last
// view of a removed segment unmaps it, so no view should be destroyed under the store's lock.
// Not thread-safe.
class View {
 public:
  const Directory& directory() const { return *directory_; }
  std::size_t size() const { return size_; }
  Segment& segment(std::size_t ordinal) const { return *entry(ordinal).segment; }

  // Its length is how much of the segment may be read. Its index may know of later frames.
  SegmentInfo InfoOf(std::size_t ordinal) const;

  // The first segment whose base is `base` or later.
  std::size_t OrdinalOf(Position base) const;

  // For a transaction that had ended when the view was taken, and has a batch in that segment.
  absl::StatusOr<bool> IsAborted(TransactionId transaction, std::size_t ordinal) const;

 private:
  friend class Catalog;
  const CatalogEntry& entry(std::size_t ordinal) const { return (*entries_)[ordinal]; }

  const Directory* directory_ = nullptr;
  std::shared_ptr<const std::vector<CatalogEntry>> entries_;
  std::size_t size_ = 0;
  SegmentInfo growing_;  // With the range of what it has aborted so far.
  Position readable_ = 0;
  mutable const format::Index* last_asked_ = nullptr;  // By IsAborted(). Only ever compared.
};

// Thread-safe. Only Clear() may wait for the disk, and it does so unlocked.
// Only the last segment can be unsealed. A change that runs out of memory has changed nothing.
class Catalog {
 public:
  explicit Catalog(LogFiles& files) : files_(files) {}

  LogFiles& files() const { return files_; }
  std::vector<CatalogEntry> segments() const;
  [[gnu::always_inline]] std::uint64_t sealed_bytes() const {
    os::Interleave();
    return sealed_bytes_.load(std::memory_order_relaxed);
  }

  // Shows the segments that start before `readable`, after an AddToIndex() of any `queued` frames.
  View Snapshot(Position readable, format::IndexQueue* queued = nullptr);
  bool ChangedSince(const View& view) const;

  // These four are for the one who fills the catalog, a Replay or the Journal.
  void AddSealed(absl::Span<const SegmentInfo> segments);
  Segment& StartSegment(const SegmentInfo& info);
  // Moves `frames` to the growing segment's index. Those that find no memory stay in the queue.
  void AddToIndex(format::IndexQueue& frames);
  SegmentInfo SealSegment(std::uint64_t length);

  // Puts `replacement`, if it has a segment, in place of those with bases from `first` to `last`.
  // The caller must hold a view of those, so that none is unmapped under a lock.
  void Replace(Position first, Position last, const CatalogEntry& replacement);

  // Retires all the segments and lets go of them. It needs no memory.
  void Clear();

 private:
  using List = std::vector<CatalogEntry>;
  void Index(format::IndexQueue& frames) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Publish(std::shared_ptr<List> list) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  LogFiles& files_;
  const std::shared_ptr<const List> none_ = std::make_shared<List>();
  std::atomic<std::uint64_t> sealed_bytes_ = 0;

  mutable os::BusyMutex mutex_{os::LockRank::kCatalog};
  // Views share the list, so each change makes a new one.
  std::shared_ptr<const List> entries_ ABSL_GUARDED_BY(mutex_) = none_;
  SegmentInfo growing_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<format::IndexBuilder> next_index_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_CATALOG_H_
