// The segments that make up a log, and snapshots of them for readers.
#ifndef ONCELOG_STORAGE_SEGMENTS_CATALOG_H_
#define ONCELOG_STORAGE_SEGMENTS_CATALOG_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "os/sync.h"
#include "storage/segments/segment.h"

namespace oncelog::storage {

struct Listed {
  SegmentInfo info = {};
  std::shared_ptr<Segment> segment = {};
  TransactionId least_aborted = {};  // By this sealed segment or a later one.
};

// The journal as it was at one instant. It is used without the log's lock, and takes that lock
// itself to look at the index that is still growing. Cleaning may remove its files: after an error,
// try again if the catalog has changed.
class View {
 public:
  View() = default;

  const Directory& directory() const { return *directory_; }
  std::size_t size() const { return listed_->size(); }
  Segment& segment(std::size_t ordinal) const { return *(*listed_)[ordinal].segment; }
  bool IsSealed(std::size_t ordinal) const { return (*listed_)[ordinal].info.sealed(); }

  // Its length is how much of the segment may be read.
  SegmentInfo InfoOf(std::size_t ordinal) const;

  // The first segment whose base is `base` or later.
  std::size_t OrdinalOf(Position base) const;

  absl::Status WithIndex(std::size_t ordinal,
                         absl::FunctionRef<void(const format::Index&)> use) const;

  // For a transaction that had ended when the view was taken, and has a batch in that segment.
  absl::StatusOr<bool> IsAborted(TransactionId transaction, std::size_t ordinal) const;

 private:
  friend class Catalog;

  const Directory* directory_ = nullptr;
  os::BusyMutex* guard_ = nullptr;
  std::shared_ptr<const std::vector<Listed>> listed_;
  SegmentInfo growing_;  // With the range of what it has aborted so far.
  Position readable_ = 0;
};

// Needs the log's lock, which is `guard`. Only the last segment can be unsealed. A change that
// runs out of memory has changed nothing.
class Catalog {
 public:
  Catalog(LogFiles& files, os::BusyMutex& guard) : files_(&files), guard_(&guard) {}

  LogFiles& files() const { return *files_; }
  const std::vector<Listed>& segments() const { return *listed_; }
  std::uint64_t sealed_bytes() const { return sealed_bytes_; }

  View Snapshot(Position readable) const;
  bool ChangedSince(const View& view) const { return view.listed_ != listed_; }

  void AddSealed(absl::Span<const SegmentInfo> segments);

  // Adds a segment, whose frames the caller then adds to growing_index().
  Segment& StartSegment(const SegmentInfo& info);
  format::IndexBuilder& growing_index() const { return *growing_index_; }
  SegmentInfo SealSegment(std::uint64_t length);

  // Puts `replacement`, if it has a segment, in place of those with bases from `first` to `last`.
  void Replace(Position first, Position last, const Listed& replacement);

  // Lets go of all the segments. It needs no memory.
  void Clear();

 private:
  using List = std::vector<Listed>;
  void Publish(std::shared_ptr<List> listed);

  LogFiles* files_;
  os::BusyMutex* guard_;
  const std::shared_ptr<const List> none_ = std::make_shared<List>();
  std::shared_ptr<const List> listed_ = none_;
  std::shared_ptr<format::IndexBuilder> growing_index_;
  std::shared_ptr<format::IndexBuilder> next_index_;
  std::uint64_t sealed_bytes_ = 0;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_CATALOG_H_
