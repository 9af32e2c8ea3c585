// Making a segment's index from its frames.
#ifndef ONCELOG_FORMAT_INDEX_BUILDER_H_
#define ONCELOG_FORMAT_INDEX_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "format/index.h"
#include "oncelog/internal/sequence_window.h"

namespace oncelog::format {

// Frames that wait to be indexed. Taking them in groups lets one lock cover many, and with many
// partitions it lets their cache misses overlap.
class IndexQueue {
 public:
  // A queue should be emptied when it has about so many entries.
  static constexpr std::size_t kGroup = 64;

  // The most entries that Add() makes of a frame.
  static std::size_t EntriesFor(const BatchHead& /*batch*/) { return 1; }
  static std::size_t EntriesFor(const End& end) { return end.markers.size() + 1; }

  std::size_t size() const { return entries_.size(); }
  void Reserve(std::size_t entries) { entries_.reserve(entries); }

  void Add(const BatchHead& batch, std::uint32_t position, std::uint32_t size) {
    const Kind kind = batch.transaction ? Kind::kTransactionalBatch : Kind::kBatch;
    const std::int64_t max_time = batch.max_time.time_since_epoch().count();
    const auto offsets = static_cast<std::uint32_t>(batch.end - batch.first);
    if (kind == Kind::kBatch && JoinsLast(batch, position, size)) {
      Run& run = entries_.back().run;
      run = {run.first,       max_time,         run.begin,
             position + size, run.bytes + size, static_cast<std::uint32_t>(batch.end - run.first)};
      return;
    }
    Entry& entry = entries_.emplace_back();
    entry.kind = kind;
    entry.stream = batch.stream;
    entry.run = {batch.first, max_time, position, position + size, size, offsets};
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
  enum class Kind : std::uint8_t { kBatch, kTransactionalBatch, kMarker, kEnd, kAbort };
  struct Entry {
    Kind kind = Kind::kBatch;
    StreamId stream = 0;
    Run run = {};  // Of one frame, or of a few that were joined. For an end, only `bytes` is set.
    TransactionId transaction = {};
  };

  // Small batches in a row of one partition share an entry, since each costs more than its bytes.
  bool JoinsLast(const BatchHead& batch, std::uint32_t position, std::uint32_t size) const {
    constexpr std::uint64_t kMostBytes = 4 << 10;
    if (entries_.empty()) return false;
    const Entry& last = entries_.back();
    return last.stream == batch.stream && last.kind == Kind::kBatch && last.run.end == position &&
           std::uint64_t{last.run.bytes} + size <= kMostBytes &&
           batch.end - last.run.first <= Offset{kMostBytes};
  }

  std::vector<Entry> entries_;
};

// The index of a segment that is being written or scanned.
class IndexBuilder final : public Index {
 public:
  // Each stream's lists start with room for as much as in `before`, so they seldom grow.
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
  std::optional<absl::Span<const Piece>> PiecesOf(StreamId stream,
                                                  absl::Span<const Run> runs) const override;
  bool Aborts(TransactionId transaction) const override { return aborted_.contains(transaction); }
  std::vector<StreamId> streams() const override;
  std::vector<Undecided> undecided() const override;
  std::uint64_t aborted_bytes() const override { return aborted_bytes_; }

 private:
  struct Lists {
    std::vector<Run> runs;
    std::vector<Piece> pieces;
    std::size_t pieces_of_last_run = 0;
  };
  struct Sizes {
    std::size_t runs = 0;
    std::size_t pieces = 0;
  };

  void Prefetch(const IndexQueue& queue) const;
  void Take(const IndexQueue::Entry& entry);
  void Extend(StreamId stream, const Run& frame, bool is_marker);
  void MakeRoom(StreamId stream, Lists& lists);

  IndexQueue scratch_;
  HashMap<StreamId, Lists, internal::IdHash> streams_;
  HashMap<StreamId, Sizes, internal::IdHash> expected_;
  StreamId last_stream_ = 0;
  Lists* last_lists_ = nullptr;  // Saves a lookup for consecutive frames of one stream.
  HashMap<TransactionId, std::uint64_t, internal::IdHash> undecided_;
  SafelyGrowing<absl::flat_hash_set<TransactionId, internal::IdHash>> aborted_;
  TransactionId first_aborted_ = {};
  TransactionId last_aborted_ = {};
  std::uint64_t aborted_bytes_ = 0;
};

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_INDEX_BUILDER_H_
