// Work that gives the journal room on the disk. The Journal plans it under the store's lock, and
// its caller runs it without that lock.
#ifndef ONCELOG_STORAGE_JOURNAL_GROWTH_H_
#define ONCELOG_STORAGE_JOURNAL_GROWTH_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "storage/journal/journal_file.h"
#include "storage/segments/reserve.h"

namespace oncelog::storage {

// Batches are refused before the disk is quite full; all other frames may spend the reserve.
enum class Need : std::uint8_t { kBatch, kEssential };

// What a writer without room waits for: a longer file, the next segment's file, or the reserve.
class Growth {
 public:
  // It never throws. Journal::EndGrowth() gives the result, and leaves it holding no file.
  void Run();

 private:
  friend class Journal;
  struct Sizes {
    std::uint64_t file = 0;
    std::uint64_t reserve = 0;  // Held first, so that the file cannot take its space.
  };
  // The segment to start, where the growing one is full.
  struct Roll {
    format::SegmentHeader header = {};
    std::uint64_t capacity = 0;
    bool map = false;
    bool file_exists = false;  // Perhaps only a part of it, from this try or an earlier one.
  };

  Growth(Directory& directory, Reserve& reserve, Need need)
      : directory_(&directory), reserve_(&reserve), need_(need) {}
  absl::Status GrowTo(const Sizes& sizes);

  Directory* directory_;
  Reserve* reserve_;
  Need need_;
  std::uint64_t least_reserve_ = 0;
  Sizes ample_;
  Sizes tight_;  // For a disk that is nearly full.
  std::optional<Roll> roll_;
  std::shared_ptr<JournalFile> file_;  // To make longer, or else the one that a roll has created.
  absl::Status status_;  // Before Run(), kDiskFull if a write has shown that the disk is.
};

// Space to get ready in the background, so that writers seldom wait for a Growth.
struct Preparation {
  std::shared_ptr<JournalFile> file = {};
  std::uint64_t position = 0;
  std::uint64_t size = 0;
  std::uint64_t reserve_bytes = 0;

  // An error means that a sync of the journal failed.
  absl::Status Run(Reserve& reserve) const;
};

// The part of a mapped segment that a slow writer will reach soon. Each sync of a few bytes there
// would write a whole huge page, unless the kernel is made to cache it in small ones.
struct PageSplit {
  std::shared_ptr<JournalFile> file = {};
  std::uint64_t position = 0;
  std::uint64_t end = 0;

  // Best just after a sync. One at a time.
  void Run() const { file->UseSmallPages(position, end); }
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_GROWTH_H_
