// A segment's index: where each partition's frames lie, and which transactions it aborts. All of
// it can be rebuilt from the segment alone.
#ifndef ONCELOG_FORMAT_INDEX_H_
#define ONCELOG_FORMAT_INDEX_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/types/span.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "format/batch.h"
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

// The index of a segment that is being written or scanned.
class IndexBuilder final : public Index {
 public:
  // Each stream's runs start with room for as many as `before` has, so they seldom grow.
  void ExpectLike(const IndexBuilder& before);

  // These grow the tables that Add() will put the same entry in, so that a lack of memory for that
  // shows before the frame is stored.
  void MakeRoomFor(const BatchHead& batch) {
    if (!Defers()) RunsWithRoom(batch.stream);
    if (Defers()) MakeRoomToDefer(1);
    if (batch.transaction) undecided_.MakeRoom();
  }
  void MakeRoomFor(const End& end);

  void Add(const BatchHead& batch, std::uint32_t position, std::uint32_t size) {
    Note(batch.stream,
         {batch.first, batch.max_time.time_since_epoch().count(), position, position + size, size,
          static_cast<std::uint32_t>(batch.end - batch.first)});
    if (batch.transaction) undecided_[*batch.transaction] += size;
  }
  void Add(const End& end, std::uint32_t position, std::uint32_t size);

  // Indexes any frame. False if it is malformed.
  [[nodiscard]] bool Add(const Frame& frame, std::uint32_t position);

  // Gives `segment` its length and its range of aborted transactions.
  void Seal(SegmentInfo& segment, std::uint64_t length) const;

  // The index file of the sealed `segment`.
  std::string Encode(const SegmentInfo& segment) const;

  absl::Span<const Run> RunsOf(StreamId stream) const override;
  bool Aborts(TransactionId transaction) const override { return aborted_.contains(transaction); }
  std::vector<StreamId> streams() const override;
  std::vector<Undecided> undecided() const override;
  std::uint64_t aborted_bytes() const override { return aborted_bytes_; }

 private:
  // A seek scans at most one run, and a reader checks the foreign frames inside its runs.
  static constexpr std::uint32_t kMaxRunBytes = 64 << 10;
  static constexpr std::uint32_t kMaxGapBytes = 2 << 10;

  // The stream's runs, with room for one more.
  std::vector<Run>& RunsWithRoom(StreamId stream) const {
    if (last_runs_ == nullptr || last_stream_ != stream) {
      last_runs_ = nullptr;
      last_runs_ = &runs_[stream];
      last_stream_ = stream;
    }
    if (last_runs_->size() == last_runs_->capacity()) [[unlikely]]
      GrowLastRuns();
    return *last_runs_;
  }
  void GrowLastRuns() const;

  // With many partitions each frame would wait for memory twice. Taken in groups, those waits
  // overlap.
  static constexpr std::size_t kManyStreams = 256;
  static constexpr std::size_t kDeferredFrames = 64;

  bool Defers() const { return runs_.size() >= kManyStreams; }

  void MakeRoomToDefer(std::size_t frames) {
    if (deferred_.size() + frames <= deferred_.capacity()) return;
    CatchUp();
    deferred_.reserve(std::max(frames, kDeferredFrames));
  }

  void Note(StreamId stream, const Run& frame) {
    if (!Defers()) return Extend(stream, frame);
    MakeRoomToDefer(1);
    deferred_.emplace_back(stream, frame);
  }

  // Every reader of runs_ calls it first. After Seal() it changes nothing.
  void CatchUp() const;

  void Extend(StreamId stream, const Run& frame) const {
    std::vector<Run>& runs = RunsWithRoom(stream);
    if (!runs.empty()) {
      Run& run = runs.back();
      if (frame.begin - run.end <= kMaxGapBytes && frame.end - run.begin <= kMaxRunBytes &&
          frame.end_offset() - run.first <= INT32_MAX) {
        run.max_time = frame.max_time;
        run.end = frame.end;
        run.bytes += frame.bytes;
        run.offsets = static_cast<std::uint32_t>(frame.end_offset() - run.first);
        return;
      }
    }
    runs.push_back(frame);
  }

  mutable std::vector<std::pair<StreamId, Run>> deferred_;
  mutable HashMap<StreamId, std::vector<Run>, internal::IdHash> runs_;
  HashMap<StreamId, std::size_t, internal::IdHash> expected_runs_;
  mutable StreamId last_stream_ = 0;
  mutable std::vector<Run>* last_runs_ = nullptr;
  HashMap<TransactionId, std::uint64_t, internal::IdHash> undecided_;
  absl::btree_set<TransactionId> aborted_;
  std::uint64_t aborted_bytes_ = 0;
};

// An index that reads straight from the bytes of its file, which must be aligned to 8 and outlive
// it. Null unless they are whole and belong to `segment`.
std::unique_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_INDEX_H_
