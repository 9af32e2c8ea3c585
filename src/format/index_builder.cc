#include "format/index_builder.h"

#include <algorithm>
#include <memory>

#include "absl/cleanup/cleanup.h"

namespace oncelog::format {

void IndexQueue::Add(const End& end, std::uint32_t position, std::uint32_t size) {
  for (const Marker& marker : end.markers) {
    const auto share = static_cast<std::uint32_t>(size / end.markers.size());
    const std::int64_t max_time = MaxTimeOf(end, marker).time_since_epoch().count();
    entries_.push_back({Kind::kMarker,
                        marker.stream,
                        {marker.offset, max_time, position, position + size, share, 1}});
  }
  const Kind kind = end.committed() || end.markers.empty() ? Kind::kEnd : Kind::kAbort;
  entries_.push_back({.kind = kind, .run = {.bytes = size}, .transaction = end.transaction});
}

void IndexBuilder::ExpectLike(const IndexBuilder& before) {
  for (const auto& [stream, lists] : before.streams_) {
    expected_[stream] = {lists.runs.size(), lists.pieces.size()};
  }
}

void IndexBuilder::Add(IndexQueue& queue) {
  constexpr std::size_t kManyStreams = 256;
  if (streams_.size() >= kManyStreams && queue.size() > 1) Prefetch(queue);
  auto next = queue.entries_.begin();
  const absl::Cleanup forget_taken = [&] { queue.entries_.erase(queue.entries_.begin(), next); };
  for (; next != queue.entries_.end(); ++next) Take(*next);
}

// Each frame misses the cache in the table of streams, and then at the ends of its stream's lists.
void IndexBuilder::Prefetch(const IndexQueue& queue) const {
  for (const IndexQueue::Entry& entry : queue.entries_) streams_.prefetch(entry.stream);
  for (const IndexQueue::Entry& entry : queue.entries_) {
    const auto found = streams_.find(entry.stream);
    if (found == streams_.end() || found->second.runs.empty()) continue;
    __builtin_prefetch(&found->second.runs.back(), 1);
    __builtin_prefetch(&found->second.pieces.back(), 1);
  }
}

// A lack of memory changes nothing, so the entry can be taken again.
inline void IndexBuilder::Take(const IndexQueue::Entry& entry) {
  using enum IndexQueue::Kind;
  if (entry.kind == kBatch || entry.kind == kMarker) {
    return Extend(entry.stream, entry.run, entry.kind == kMarker);
  }
  if (entry.kind == kTransactionalBatch) {
    undecided_.MakeRoom();
    Extend(entry.stream, entry.run, /*is_marker=*/false);
    undecided_[entry.transaction] += entry.run.bytes;
    return;
  }
  if (entry.kind == kAbort) {
    aborted_.insert(entry.transaction);
    first_aborted_ =
        std::min(aborted_.size() > 1 ? first_aborted_ : entry.transaction, entry.transaction);
    last_aborted_ = std::max(last_aborted_, entry.transaction);
  }
  const auto decided = undecided_.extract(entry.transaction);
  if (decided && entry.kind == kAbort) aborted_bytes_ += decided.mapped() + entry.run.bytes;
}

inline void IndexBuilder::Extend(StreamId stream, const Run& frame, bool is_marker) {
  // A seek reads at most one run.
  constexpr std::uint32_t kMostRunBytes = 64 << 10;
  constexpr std::size_t kMostRunPieces = 64;
  if (last_lists_ == nullptr || last_stream_ != stream) {
    last_lists_ = &streams_[stream];
    last_stream_ = stream;
  }
  auto& [runs, pieces, pieces_of_last_run] = *last_lists_;
  if (runs.size() == runs.capacity() || pieces.size() == pieces.capacity()) [[unlikely]] {
    MakeRoom(stream, *last_lists_);
  }
  const std::uint32_t size = frame.end - frame.begin;
  if (runs.empty() || std::uint64_t{runs.back().bytes} + frame.bytes > kMostRunBytes ||
      pieces_of_last_run == kMostRunPieces || frame.end_offset() - runs.back().first > INT32_MAX) {
    runs.push_back(frame);
    pieces_of_last_run = 0;
  } else {
    Run& run = runs.back();
    const bool adjoins = run.end == frame.begin && !is_marker && !pieces.back().is_marker();
    run.max_time = frame.max_time;
    run.end = frame.end;
    run.bytes += frame.bytes;
    run.offsets = static_cast<std::uint32_t>(frame.end_offset() - run.first);
    if (adjoins) {
      pieces.back().size += size;
      return;
    }
  }
  pieces.push_back({frame.begin, is_marker ? size | Piece::kMarker : size});
  ++pieces_of_last_run;
}

// For one more run and one more piece.
void IndexBuilder::MakeRoom(StreamId stream, Lists& lists) {
  const auto found = expected_.find(stream);
  const Sizes before = found == expected_.end() ? Sizes() : found->second;
  const auto grow = [](auto& list, std::size_t size_before) {
    if (list.size() < list.capacity()) return;
    const std::size_t expected = size_before + std::min<std::size_t>(size_before, 4096);
    list.reserve(std::max({std::size_t{2}, expected, 2 * list.size()}));
  };
  grow(lists.runs, before.runs);
  grow(lists.pieces, before.pieces);
}

void IndexBuilder::NoteAborts(SegmentInfo& segment) const {
  segment.first_aborted = first_aborted_;
  segment.last_aborted = last_aborted_;
}

std::string IndexBuilder::Encode(const SegmentInfo& segment) const {
  std::vector<TransactionId> aborted(aborted_.begin(), aborted_.end());
  std::sort(aborted.begin(), aborted.end());
  return EncodeIndex(*this, aborted, segment);
}

absl::Span<const Run> IndexBuilder::RunsOf(StreamId stream) const {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return {};
  return found->second.runs;
}

std::optional<absl::Span<const Piece>> IndexBuilder::PiecesOf(StreamId stream,
                                                              absl::Span<const Run> runs) const {
  const std::vector<Piece>& pieces = streams_.find(stream)->second.pieces;
  const auto first_from = [&](std::uint32_t position) {
    return std::to_address(std::ranges::lower_bound(pieces, position, {}, &Piece::begin));
  };
  return absl::MakeConstSpan(first_from(runs.front().begin), first_from(runs.back().end));
}

std::vector<StreamId> IndexBuilder::streams() const {
  std::vector<StreamId> ids;
  ids.reserve(streams_.size());
  for (const auto& [stream, lists] : streams_) {
    if (!lists.runs.empty()) ids.push_back(stream);  // Memory may have run out before its first.
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

std::vector<Undecided> IndexBuilder::undecided() const {
  std::vector<Undecided> list;
  list.reserve(undecided_.size());
  for (const auto& [transaction, bytes] : undecided_) list.push_back({transaction, bytes});
  std::sort(list.begin(), list.end(),
            [](const auto& a, const auto& b) { return a.transaction < b.transaction; });
  return list;
}

}  // namespace oncelog::format
