// One segment file from its creation until it is sealed and synced.
#ifndef ONCELOG_STORAGE_JOURNAL_JOURNAL_FILE_H_
#define ONCELOG_STORAGE_JOURNAL_JOURNAL_FILE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// Thread-safe: the writer, a flush and whoever prepares space may all use it at once.
class JournalFile {
 public:
  // Starts with `size` bytes allocated, and may grow to `capacity`. With `map`, it is mapped for
  // writing where that is safe, and the file's size is kept a multiple of os::kMappedFileUnit.
  // A failure may leave the file, for the caller to remove.
  static absl::StatusOr<std::shared_ptr<JournalFile>> Create(Directory& directory,
                                                             const format::SegmentHeader& header,
                                                             std::uint64_t size,
                                                             std::uint64_t capacity, bool map);

  // Takes over what an earlier opening left, and cuts it to `length`. Only the bytes before
  // `durable` are known to be on the disk.
  static absl::StatusOr<std::shared_ptr<JournalFile>> Reopen(Directory& directory,
                                                             const format::SegmentHeader& header,
                                                             std::uint64_t length,
                                                             std::uint64_t durable);

  JournalFile(Directory& directory, const format::SegmentHeader& header,
              std::unique_ptr<os::File> file, std::uint64_t size, std::uint64_t capacity)
      : directory_(directory),
        header_(header),
        file_(std::move(file)),
        capacity_(capacity),
        allocated_(size) {}

  SegmentInfo info() const { return header_.info(); }
  os::File& file() const { return *file_; }
  const std::shared_ptr<os::Mapping>& mapping() const { return mapping_; }  // May be null.
  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t allocated() const {
    os::Interleave();
    return allocated_.load(std::memory_order_acquire);
  }

  absl::Status Allocate(std::uint64_t size);

  // These two prepare space up to `size` for a writer that is now at `position`. They are hints, so
  // a lack of space is no error.
  //
  // Allocates, and takes the page faults.
  void Prefault(std::uint64_t position, std::uint64_t size);
  // Sends zeros to the disk, so many `at_once`, and syncs them, so that later syncs have no
  // metadata to write. An error means that a sync of the file failed.
  absl::Status Zero(std::uint64_t size, std::uint64_t at_once);

  // A hint that the mapping will be written from `position` to about `end`, little between syncs.
  // It works on synced pages. One caller at a time.
  void UseSmallPages(std::uint64_t position, std::uint64_t end);

  // What a failed write of `bytes` at `position` has left there. Unwritten space holds zeros, so
  // even a write that stopped short may have left them all.
  enum class Stored : std::uint8_t { kNothing, kPart, kAll };
  absl::StatusOr<Stored> ReadBack(std::uint64_t position, std::string_view bytes) const;

  // Gives the file its final length. A reopened one is also written again: after a failed sync
  // the page cache may hold bytes that it will never write by itself.
  absl::Status Finish(std::uint64_t length);

 private:
  // One write of Zero(). False if there is nothing to write, or no room for it.
  bool AddZeros(os::File& own, std::uint64_t size);

  Directory& directory_;
  const format::SegmentHeader header_;
  const std::unique_ptr<os::File> file_;
  std::shared_ptr<os::Mapping> mapping_;
  const std::uint64_t capacity_;
  std::uint64_t rewrite_from_ = UINT64_MAX;  // Where a reopened file stops being durable.
  std::uint64_t prefaulted_ = 0;
  std::vector<std::uint64_t> small_pages_end_;  // For each huge page: up to where it was split.

  os::Mutex size_mutex_{os::LockRank::kFileSize};
  std::atomic<std::uint64_t> allocated_;  // Changed only under the mutex.
  bool finished_ ABSL_GUARDED_BY(size_mutex_) = false;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_JOURNAL_FILE_H_
