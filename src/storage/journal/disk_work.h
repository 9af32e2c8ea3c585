// The journal's work that waits for the disk. The Journal plans each piece under the store's lock,
// and its caller runs it without that lock.
#ifndef ONCELOG_STORAGE_JOURNAL_DISK_WORK_H_
#define ONCELOG_STORAGE_JOURNAL_DISK_WORK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "storage/journal/journal_file.h"
#include "storage/journal/witness.h"
#include "storage/segments/manifest_file.h"

namespace oncelog::storage {

// Frames that wait to be written to a file.
struct WriteBuffer {
  std::vector<char> memory = {};
  std::size_t size = 0;
  std::uint64_t position = 0;
};

// One round of making the journal durable, from `begin` up to `end`.
struct Flush {
  struct Part {
    std::shared_ptr<JournalFile> file = {};  // Null if recovery has synced it already.
    SegmentInfo info = {};
    WriteBuffer buffer = {};
    std::uint64_t frames = 0;  // How many this opening had written by the part's end.
  };

  // It opens no file that it cannot do without, and needs memory only to write a recovered segment
  // again. It always lets go of its files. After an error, nothing is known of what reached the
  // disk. With Listing::kLater, the manifest's Retry() is due if lists_segments().
  absl::Status Run(Reserve& reserve, ManifestFile& manifest, Witness& witness,
                   Listing listing = Listing::kNow);

  // A segment is listed by the first flush that reaches it, and again once it has a length.
  bool lists_segments() const {
    return !parts.empty() && (parts.front().info.base >= begin || parts.front().info.sealed());
  }

  std::vector<Part> parts = {};
  Position begin = 0;
  Position end = 0;
};

// Batches are refused before the disk is quite full; all other frames may spend the reserve.
enum class Need : std::uint8_t { kBatch, kEssential };

// What a writer without room waits for: a longer file, the next segment's file, or the reserve.
struct Growth {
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

  // It never throws. Journal::EndGrowth() gives the result, and leaves it holding no file.
  void Run();

  Directory& directory;
  Reserve& reserve;
  Need need;
  std::uint64_t least_reserve = 0;
  Sizes ample = {};
  Sizes tight = {};  // For a disk that is nearly full.
  std::optional<Roll> roll = {};
  std::shared_ptr<JournalFile> file = {};  // To make longer, or else the one that a roll created.
  absl::Status status = {};  // Before Run(), kDiskFull if a write has shown that the disk is.
};

// Space to get ready in the background, so that writers seldom wait for a Growth.
struct Preparation {
  std::shared_ptr<JournalFile> file = {};
  std::uint64_t position = 0;
  std::uint64_t size = 0;
  std::uint64_t reserve_bytes = 0;
  std::uint64_t zeros_at_once = 0;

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

#endif  // ONCELOG_STORAGE_JOURNAL_DISK_WORK_H_
