// What cleaning may remove. These rules know no file.
#ifndef ONCELOG_STORAGE_CLEANING_PLAN_H_
#define ONCELOG_STORAGE_CLEANING_PLAN_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "absl/types/span.h"
#include "base/hash_map.h"
#include "format/batch.h"
#include "format/hash.h"
#include "format/records.h"

namespace oncelog::storage {

struct StreamPlan {
  Offset start = 0;
  // Where the oldest transaction that ends at or after `start` begins. kCommitOrder needs it whole.
  Offset floor = 0;
  Offset stable = 0;

  bool compact = false;
  Offset compacted_to = 0;  // No key has two records before this.
  // A tombstone goes once it lies before this offset and was appended by this time.
  Offset tombstones_before = 0;
  Timestamp tombstones_until = {};
  Duration tombstone_retention = {};
  Offset tombstones_from = 0;  // There is none between the start and this.

  bool IsDeleted(const format::BatchHead& batch) const {
    return batch.end <= (batch.transaction ? floor : start);
  }
};

// The newest committed offset of each key, for as many keys as a fixed amount of memory holds.
// Keys are known by a secret 128-bit hash.
class KeyMap {
 public:
  explicit KeyMap(std::uint64_t secret = 0, std::size_t capacity = 0)
      : secret_(secret), capacity_(capacity) {}

  // False if there is no room for another key.
  bool Note(format::StreamId stream, std::string_view key, Offset offset) {
    const format::WideHash hash = format::HashWide(key, secret_ + stream);
    if (newest_.size() >= capacity_ && !newest_.contains(hash)) return false;
    newest_[hash] = offset;
    return true;
  }

  bool HasNewer(format::StreamId stream, std::string_view key, Offset offset) const {
    if (newest_.empty()) return false;
    const auto found = newest_.find(format::HashWide(key, secret_ + stream));
    return found != newest_.end() && found->second > offset;
  }

 private:
  struct LowWord {
    std::size_t operator()(const format::WideHash& hash) const { return hash.first; }
  };
  std::uint64_t secret_;
  std::size_t capacity_;
  HashMap<format::WideHash, Offset, LowWord> newest_;
};

// It must be durable before it is carried out, and applies to segments sealed before it was made.
struct CleanPlan {
  enum class Fate : std::uint8_t { kKept, kSuperseded, kExpiredTombstone };

  // Null for a partition of a deleted topic. Of one that the plan does not know, all is kept.
  const StreamPlan* Find(format::StreamId stream) const {
    static constexpr StreamPlan kUnknown;
    const auto found = streams.find(stream);
    if (found != streams.end()) return &found->second;
    return deleted.contains(stream) ? nullptr : &kUnknown;
  }

  // For a committed record of a compacted partition. `superseded` has, rising, the offsets that are
  // known to be so without `keys`.
  Fate FateOf(const StreamPlan& stream, const format::BatchHead& batch,
              const format::DecodedRecord& record, absl::Span<const Offset> superseded = {}) const {
    if (std::ranges::binary_search(superseded, record.offset) ||
        keys.HasNewer(batch.stream, record.key.value_or(""), record.offset)) {
      return Fate::kSuperseded;
    }
    const bool expired =
        record.offset < stream.tombstones_before && batch.append_time <= stream.tombstones_until;
    return !record.value && expired ? Fate::kExpiredTombstone : Fate::kKept;
  }

  std::map<format::StreamId, StreamPlan> streams = {};
  std::set<format::StreamId> deleted = {};
  KeyMap keys = KeyMap();
};

// What a survey of the compacted partitions has found.
struct Compaction {
  // How far each partition will be compacted once all of `dead_bytes` are gone.
  std::map<format::StreamId, Offset> compacted_to = {};
  std::map<std::size_t, std::uint64_t> dead_bytes = {};  // By the segment's ordinal.
  bool more = false;                                     // There was no room for all the keys.
  // The earliest time when a tombstone that stays may be old enough to go.
  std::optional<Timestamp> next_tombstone = {};
  std::map<format::StreamId, Offset> tombstones_from = {};  // For the next survey's plan.
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_PLAN_H_
