// The witness file, which tells recovery and read-only openers how far the journal is durable.
#ifndef ONCELOG_STORAGE_JOURNAL_WITNESS_H_
#define ONCELOG_STORAGE_JOURNAL_WITNESS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// Its readers stay correct without it, so a failure to write it is no error. Thread-safe.
class Witness {
 public:
  Witness(Directory& directory, std::uint64_t log_id) : directory_(directory), log_id_(log_id) {}

  // 0 if it is missing or damaged. Errors: kIo.
  static absl::StatusOr<Position> Read(const Directory& directory, std::uint64_t log_id);
  // The same, but kCorrupt if it is damaged.
  static absl::StatusOr<Position> Check(const Directory& directory, std::uint64_t log_id);

  void Write(Position durable);
  // First repeats a Write() that failed, since read-only openers wait for it.
  void Sync();
  void Close();

 private:
  void TryToWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Directory& directory_;
  const std::uint64_t log_id_;
  os::Mutex mutex_{os::LockRank::kWitness};
  std::shared_ptr<os::File> file_ ABSL_GUARDED_BY(mutex_);
  std::optional<Position> unwritten_ ABSL_GUARDED_BY(mutex_);
  bool unsynced_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_WITNESS_H_
