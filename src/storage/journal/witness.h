// The witness file, which tells recovery and read-only openers how far the journal is durable. It
// is also the bell that wakes those openers.
#ifndef ONCELOG_STORAGE_JOURNAL_WITNESS_H_
#define ONCELOG_STORAGE_JOURNAL_WITNESS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// The word of a witness file that holds the low half of its position, mapped for reading. Since it
// changes with each sync, whoever waits for one cannot sleep through it.
class WitnessBell {
 public:
  WitnessBell() = default;
  // These are silent if the file cannot be opened or mapped. They hold no descriptor.
  explicit WitnessBell(os::File& witness);
  explicit WitnessBell(const Directory& directory);

  bool is_silent() const { return mapping_ == nullptr; }
  os::Bell bell() const;
  // The word while the file holds `position`.
  static std::uint32_t WordFor(Position position);

 private:
  std::shared_ptr<os::Mapping> mapping_;
};

// Its readers stay correct without it, so a failure to write it is no error. Thread-safe.
class Witness {
 public:
  // It rings only if it may map its file.
  Witness(Directory& directory, std::uint64_t log_id, bool use_mmap = false)
      : directory_(directory), log_id_(log_id), use_mmap_(use_mmap) {}

  // 0 if it is missing or damaged. Errors: kIo.
  static absl::StatusOr<Position> Read(const Directory& directory, std::uint64_t log_id);
  // The same, but kCorrupt if it is damaged.
  static absl::StatusOr<Position> Check(const Directory& directory, std::uint64_t log_id);

  // It rings the bell too.
  void Write(Position durable);
  // Returns how many read-only openers it woke: none before the first Write(). It takes no lock.
  int Ring() const { return bell_.load().Ring(); }
  // First repeats a Write() that failed, since read-only openers wait for it.
  void Sync();
  void Close();

 private:
  void TryToWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Directory& directory_;
  const std::uint64_t log_id_;
  const bool use_mmap_;
  os::Mutex mutex_{os::LockRank::kWitness};
  std::shared_ptr<os::File> file_ ABSL_GUARDED_BY(mutex_);
  std::optional<Position> unwritten_ ABSL_GUARDED_BY(mutex_);
  bool unsynced_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<WitnessBell> mapped_ ABSL_GUARDED_BY(mutex_);
  std::atomic<os::Bell> bell_ = os::Bell();  // That of `mapped_`.
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_WITNESS_H_
