// Which records have a newer one with the same key, for more keys than memory holds.
#ifndef ONCELOG_STORAGE_CLEANING_SUPERSEDED_H_
#define ONCELOG_STORAGE_CLEANING_SUPERSEDED_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "format/batch.h"
#include "storage/cleaning/scratch.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {

// It sorts the records by a secret 128-bit hash of their keys, and then the superseded ones by
// their places. That takes up to 32 bytes of disk for each record, and afterwards 8 for each that
// is superseded. Errors: those of a ScratchFile, after which it is of no use.
class Superseded {
 public:
  // It keeps `in_memory` records in memory at a time.
  Superseded(const Directory& directory, std::uint64_t secret, std::size_t in_memory)
      : directory_(directory), secret_(secret), in_memory_(in_memory) {}

  // Makes `stream`, whose offsets lie before `end`, the one that Note() is told of. False if the
  // partitions have too many offsets between them to be numbered.
  bool Start(StreamId stream, Offset end);
  absl::Status Note(std::string_view key, Offset offset);
  absl::Status Finish(KeepGoing keep_going);

  // After Finish(): the batch's superseded offsets, rising, and valid until the next call. A null
  // list has none.
  static absl::StatusOr<absl::Span<const Offset>> In(Superseded* list,
                                                     const format::BatchHead& batch) {
    if (list == nullptr) return absl::Span<const Offset>();
    return list->Find(batch);
  }

 private:
  // The offsets of all the partitions are numbered in one row.
  using Place = std::uint64_t;
  struct Places {
    Place first = 0;
    Offset count = 0;
  };
  struct Version {
    std::uint64_t hash_low = 0;
    std::uint64_t hash_high = 0;
    Place place = 0;
    auto operator<=>(const Version&) const = default;
  };

  absl::StatusOr<absl::Span<const Offset>> Find(const format::BatchHead& batch);

  const Directory& directory_;
  const std::uint64_t secret_;
  const std::size_t in_memory_;
  std::map<StreamId, Places> streams_;
  StreamId stream_ = 0;
  Places places_;
  std::optional<ScratchSorter<Version>> versions_{std::in_place, directory_, in_memory_};

  ScratchList<Place> list_{directory_};
  std::vector<Place> page_ends_;  // The last place in each page of the list.
  ScratchList<Place>::Cache cache_;
  std::vector<Offset> in_batch_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_SUPERSEDED_H_
