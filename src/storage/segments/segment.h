// Reading one segment's bytes and index, through a cache. A segment holds no file open.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "format/index_builder.h"
#include "format/records_storage.h"
#include "os/sync.h"
#include "storage/segments/directory.h"
#include "storage/segments/pin_cache.h"
#include "storage/segments/stream_filter.h"

namespace oncelog::storage {

// What the segments of one log share.
struct LogFiles {
  static constexpr std::uint64_t kMostMappings = 1024;
  // A larger mapping counts as several, which bounds the kernel's page tables.
  static constexpr std::uint64_t kLeastMappingCost = 32 << 20;
  static constexpr std::uint64_t kMostCopiedBytes = 16 << 20;

  Directory directory;
  const bool use_mmap = true;
  const bool read_only = false;
  // The segments and indexes that were loaded last.
  PinCache mappings{kMostMappings * kLeastMappingCost};
  PinCache copies{kMostCopiedBytes};
};

// Whether a reader's frames make up much of their part of the file.
enum class Spacing : std::uint8_t { kDense, kScattered };

// Thread-safe.
class Segment {
 public:
  // `index` is given unless the segment is sealed and its index is to come from a file.
  Segment(LogFiles& files, const SegmentInfo& info,
          std::shared_ptr<format::IndexBuilder> index = {})
      : files_(files), info_(info), unsaved_(std::move(index)) {}
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  // Lets readers use the writer's mapping, whose pages are already there.
  void ShareMapping(const std::shared_ptr<os::Mapping>& mapping, std::size_t size);

  // These two are for a growing segment, and return what is known of it afterwards.
  SegmentInfo AddToIndex(format::IndexQueue& frames);
  // Also sizes `next_index` for a segment like this one. A lack of memory changes nothing here.
  SegmentInfo Seal(std::uint64_t length, format::IndexBuilder& next_index);

  // Makes `ranges` readable, and says where in memory each of them `starts`. They must have been
  // written, rise, and be at least one. Their bytes are unchecked, and last as long as the result.
  absl::StatusOr<Pin> Fetch(absl::Span<const ByteRange> ranges, Spacing spacing,
                            absl::Span<const char*> starts);

  // False if it is known to hold nothing of the partition. That needs no file.
  bool MayHold(StreamId stream) const;

  // Shows `use` the index, which is rebuilt if its file is damaged or missing. An index that is
  // still growing stays locked meanwhile. A mapped one takes system calls to check, which are left
  // out if it is the one that the caller was `just_shown`.
  absl::Status WithIndex(absl::FunctionRef<void(const format::Index&)> use,
                         const format::Index* just_shown = nullptr);

  // The same for a `use` of its pieces, which returns false if they are damaged. It is then called
  // again, with a rebuilt index.
  absl::Status WithPieces(absl::FunctionRef<bool(const format::Index&)> use,
                          const format::Index* just_shown = nullptr);

  // Moves a sealed segment's index from memory to its file, unless it is there already.
  absl::Status SaveIndex();

  // The files are about to be removed, so the index must not be written again.
  void Retire();

 private:
  using IndexPointer = std::shared_ptr<const format::Index>;

  SegmentInfo Info() const;
  // `damaged` is an index that will not do.
  absl::StatusOr<IndexPointer> LoadIndex(const IndexPointer& damaged);
  // Null if the file is damaged.
  absl::StatusOr<IndexPointer> ReadIndexFile();
  IndexPointer KeepCopy(std::string file);
  absl::Status WriteIndexFile(std::string_view bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(index_file_mutex_);

  LogFiles& files_;

  os::Mutex index_file_mutex_{os::LockRank::kIndexFile};  // Held across I/O.
  bool retired_ ABSL_GUARDED_BY(index_file_mutex_) = false;

  mutable os::BusyMutex mutex_{os::LockRank::kSegment};  // Never held across I/O: appends take it.
  SegmentInfo info_ ABSL_GUARDED_BY(mutex_);
  std::weak_ptr<os::Mapping> mapping_ ABSL_GUARDED_BY(mutex_);
  std::size_t mapped_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // The index until it is saved. Afterwards the cache keeps the mapping and the index alive.
  std::shared_ptr<format::IndexBuilder> unsaved_ ABSL_GUARDED_BY(mutex_);
  std::weak_ptr<const format::Index> index_ ABSL_GUARDED_BY(mutex_);
  std::optional<StreamFilter> streams_ ABSL_GUARDED_BY(mutex_);  // Once it was saved or loaded.

  PinCache::Slot kept_mapping_{files_.mappings};
  PinCache::Slot kept_index_mapping_{files_.mappings};
  PinCache::Slot kept_index_copy_{files_.copies};
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
