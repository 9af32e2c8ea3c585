// A segment's index: where each partition's frames lie, and which transactions it aborts. All of
// it can be rebuilt from the segment alone.
#ifndef ONCELOG_FORMAT_INDEX_H_
#define ONCELOG_FORMAT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "format/events.h"
#include "format/files.h"
#include "oncelog/internal/sequence_window.h"

namespace oncelog::format {

// A stretch of the file that starts and ends with frames of one partition, and has little else.
struct Run {
  Offset first = 0;
  std::int64_t max_time = 0;  // BatchHead::max_time of its last frame.
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::uint32_t bytes = 0;  // The partition's share of them.
  std::uint32_t offsets = 0;

  Offset end_offset() const { return first + offsets; }
};

// The bytes of one transaction's batches, where the segment does not hold its end.
struct Undecided {
  TransactionId transaction = {};
  std::uint64_t bytes = 0;
};

class Index {
 public:
  virtual ~Index() = default;
  virtual absl::Span<const Run> RunsOf(StreamId stream) const = 0;
  virtual bool Aborts(TransactionId transaction) const = 0;

  // For the cleaner. The lists are sorted.
  virtual std::vector<StreamId> streams() const = 0;
  virtual std::vector<Undecided> undecided() const = 0;
  virtual std::uint64_t aborted_bytes() const = 0;
};

// Frames that wait to be indexed. Taking them in groups lets one lock cover many, and with many
// partitions it lets their cache misses overlap.
class IndexQueue {
 public:
  // A queue should be emptied when it has about so many entries.
  static constexpr std::size_t kGroup = 64;

  // How many entries Add() makes of a frame.
  static std::size_t EntriesFor(const BatchHead& /*batch*/) { return 1; }
  static std::size_t EntriesFor(const End& end) { return end.markers.size() + 1; }

  std::size_t size() const { return entries_.size(); }
  void Reserve(std::size_t entries) { entries_.reserve(entries); }

  void Add(const BatchHead& batch, std::uint32_t position, std::uint32_t size) {
    Entry& entry = entries_.emplace_back();
    entry.kind = batch.transaction ? Kind::kTransactionalRun : Kind::kRun;
    entry.stream = batch.stream;
    entry.run = {batch.first, batch.max_time.time_since_epoch().count(),
                 position,    position + size,
                 size,        static_cast<std::uint32_t>(batch.end - batch.first)};
    entry.transaction = batch.transaction.value_or(TransactionId{});
  }
  void Add(const End& end, std::uint32_t position, std::uint32_t size);
  void Add(const Contents& any, std::uint32_t position, std::uint32_t size) {
    if (any.batch) return Add(*any.batch, position, size);
    if (const auto* end = std::get_if<End>(&any.event)) Add(*end, position, size);
  }

 private:
  friend class IndexBuilder;

  // kAbort is an end that leaves aborted batches behind, and kEnd is any other.
  enum class Kind : std::uint8_t { kRun, kTransactionalRun, kEnd, kAbort };
  struct Entry {
    Kind kind = Kind::kRun;
    StreamId stream = 0;
    Run run = {};  // Of one frame. For an end, only `bytes` is set.
    TransactionId transaction = {};
  };
  std::vector<Entry> entries_;
};

// The index of a segment that is being written or scanned.
class IndexBuilder final : public Index {
 public:
  // Each stream's runs start with room for as many as `before` has, so they seldom grow.
  void ExpectLike(const IndexBuilder& before);

  // Empties `queue` into the index. If memory runs out, what was not taken stays in the queue.
  void Add(IndexQueue& queue);

  // Indexes one frame, given as for IndexQueue::Add().
  void Add(const auto& contents, std::uint32_t position, std::uint32_t size) {
    scratch_.Add(contents, position, size);
    Add(scratch_);
  }

  // Gives `segment` the range of the transactions that it aborts.
  void NoteAborts(SegmentInfo& segment) const;

  // The index file of the sealed `segment`.
  std::string Encode(const SegmentInfo& segment) const;

  absl::Span<const Run> RunsOf(StreamId stream) const override;
  bool Aborts(TransactionId transaction) const override { return aborted_.contains(transaction); }
  std::vector<StreamId> streams() const override;
  std::vector<Undecided> undecided() const override;
  std::uint64_t aborted_bytes() const override { return aborted_bytes_; }

 private:
  void Prefetch(const IndexQueue& queue) const;
  void Take(const IndexQueue::Entry& entry);
  void Extend(StreamId stream, const Run& frame);

  IndexQueue scratch_;
  HashMap<StreamId, std::vector<Run>, internal::IdHash> runs_;
  HashMap<StreamId, std::size_t, internal::IdHash> expected_runs_;
  StreamId last_stream_ = 0;
  std::vector<Run>* last_runs_ = nullptr;  // Saves a lookup for consecutive frames of one stream.
  HashMap<TransactionId, std::uint64_t, internal::IdHash> undecided_;
  SafelyGrowing<absl::flat_hash_set<TransactionId, internal::IdHash>> aborted_;
  TransactionId first_aborted_ = {};
  TransactionId last_aborted_ = {};
  std::uint64_t aborted_bytes_ = 0;
};

// An index that reads straight from the bytes of its file, which must be aligned to 8 and outlive
// it; it keeps their `owner` alive for that. Null unless they are whole and belong to `segment`.
std::shared_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment,
                                        std::shared_ptr<const void> owner = {});

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_INDEX_H_
