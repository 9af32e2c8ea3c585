#include "storage/segments/scanner.h"

#include <algorithm>

#include "base/status.h"
#include "format/codec.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {
namespace {

// The first segment whose last run of the partition is not `before` what is sought. It is a binary
// search in which segments without the partition tell nothing, and are stepped over.
absl::StatusOr<std::size_t> FirstSegmentPast(const View& view, StreamId stream,
                                             absl::FunctionRef<bool(const format::Run&)> before) {
  std::size_t found = view.size();
  for (std::size_t low = 0, high = view.size(); low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    std::size_t probe = middle;
    std::optional<bool> all_before;
    for (; probe < high; ++probe) {
      if (!view.segment(probe).MayHold(stream)) continue;
      RETURN_IF_ERROR(view.segment(probe).WithIndex([&](const format::Index& index) {
        const auto runs = index.RunsOf(stream);
        if (!runs.empty()) all_before = before(runs.back());
      }));
      if (all_before) break;
    }
    if (all_before == true) {
      low = probe + 1;
    } else {
      if (all_before) found = probe;
      high = middle;
    }
  }
  return found;
}

// The first few of `runs`: those that hold offsets before `to`, within a bound on their bytes.
absl::Span<const format::Run> RunsToLoad(absl::Span<const format::Run> runs, Offset to) {
  constexpr std::uint64_t kMostBytes = 1 << 20;
  constexpr std::size_t kMostRuns = 32;
  std::size_t count = 1;
  for (std::uint64_t bytes = runs.front().bytes; count < std::min(runs.size(), kMostRuns);
       ++count) {
    bytes += runs[count].bytes;
    if (runs[count].first >= to || bytes > kMostBytes) break;
  }
  return runs.first(count);
}

// The first `taken` of `runs` are dense if, with the run that follows them, they fill half of their
// part of the file. Then what the kernel reads ahead will be wanted too.
Spacing SpacingOf(absl::Span<const format::Run> runs, std::size_t taken) {
  if (taken == runs.size()) return Spacing::kScattered;
  std::uint64_t bytes = 0;
  for (const format::Run& run : runs.first(taken + 1)) bytes += run.bytes;
  return 2 * bytes >= runs[taken].end - runs.front().begin ? Spacing::kDense : Spacing::kScattered;
}

}  // namespace

std::optional<std::size_t> OrdinalOf(const View& view, Location location) {
  if (location.position == 0) return std::nullopt;
  const std::size_t ordinal = view.OrdinalOf(location.base);
  if (ordinal == view.size() || view.InfoOf(ordinal).salt != location.salt) return std::nullopt;
  return ordinal;
}

absl::StatusOr<PinnedBytes> Unpack(const format::BatchHead& batch, std::string_view body,
                                   const Directory& directory, const SegmentInfo& segment,
                                   std::uint64_t position) {
  if (batch.codec == Compression::kNone) return PinnedBytes{body};
  auto records = std::make_shared<std::string>();
  const absl::Status status = format::Decompress(batch, body, *records);
  if (ErrorOf(status) == Error::kCorrupt) {
    return format::Corrupt(directory.PathOf(SegmentName(segment)), position, MessageOf(status));
  }
  RETURN_IF_ERROR(status);
  return PinnedBytes{*records, records};
}

Scanner::Scanner(const View& view, StreamId stream, Offset from, Location hint, ScanPlan plan)
    : view_(view), stream_(stream), from_(from), hint_(hint), plan_(plan), found_to_(from) {
  if (const std::optional<std::size_t> hinted = OrdinalOf(view, hint)) {
    ordinal_ = *hinted;
    return;
  }
  hint_ = {};
  const auto found =
      FirstSegmentPast(view, stream, [&](const auto& run) { return run.end_offset() <= from; });
  status_ = found.status();
  ordinal_ = found.value_or(view.size());
}

absl::StatusOr<std::optional<Offset>> Scanner::NearTime(const View& view, StreamId stream,
                                                        Timestamp time) {
  const auto before = [&](const format::Run& run) {
    return run.max_time < time.time_since_epoch().count();
  };
  ASSIGN_OR_RETURN(const std::size_t ordinal, FirstSegmentPast(view, stream, before));
  std::optional<Offset> offset;
  if (ordinal == view.size()) return offset;
  RETURN_IF_ERROR(view.segment(ordinal).WithIndex([&](const format::Index& index) {
    const auto runs = index.RunsOf(stream);
    const auto* run = std::partition_point(runs.begin(), runs.end(), before);
    if (run != runs.end()) offset = run->first;
  }));
  return offset;
}

bool Scanner::Next() {
  while (!rest_.empty() || next_piece_ < starts_.size() || LoadPieces()) {
    if (rest_.empty()) EnterPiece();
    if (!TakeFrame()) return false;
    if ((at_batch() ? batch_.stream == stream_ : FindMarker()) && end_offset() > from_) return true;
  }
  return false;
}

bool Scanner::LoadPieces() {
  next_piece_ = 0;
  starts_.clear();
  while (status_.ok() && found_to_ < plan_.limit) {
    if (std::exchange(segment_is_done_, false)) ++ordinal_;
    while (ordinal_ < view_.size() && !view_.segment(ordinal_).MayHold(stream_)) ++ordinal_;
    if (ordinal_ >= view_.size()) break;
    Segment& segment = view_.segment(ordinal_);
    info_ = view_.InfoOf(ordinal_);
    const Offset start = found_to_;
    status_ = segment.WithPieces([&](const format::Index& index) { return FindPieces(index); });
    if (!status_.ok() || pieces_.empty()) continue;

    starts_.resize(pieces_.size());
    absl::StatusOr<Pin> pin = segment.Fetch(pieces_, spacing_, absl::MakeSpan(starts_));
    if (pin.ok()) {
      pin_ = *std::move(pin);
      for (std::size_t piece = 0; piece < kPiecesAhead; ++piece) Prefetch(piece);
      return true;
    }
    starts_.clear();
    if (std::exchange(plan_.likely, 1) == 1) return Failed(std::move(pin).status());
    // It tries again a run at a time, so that a bad sector keeps no earlier run from being read.
    found_to_ = start;
    segment_is_done_ = false;
  }
  return false;
}

// False if the index is damaged.
bool Scanner::FindPieces(const format::Index& index) {
  pieces_.clear();
  absl::Span<const format::Run> left = index.RunsOf(stream_);
  const auto is_passed = [&](const format::Run& run) { return run.end_offset() <= found_to_; };
  left.remove_prefix(std::ranges::partition_point(left, is_passed) - left.begin());
  segment_is_done_ = left.empty();
  if (segment_is_done_) return true;

  const Offset first = std::max(found_to_, left.front().first);
  const auto runs = RunsToLoad(left, std::min(first + plan_.likely, plan_.limit));
  const std::optional<absl::Span<const format::Piece>> listed = index.PiecesOf(stream_, runs);
  if (!listed) return false;
  const std::uint64_t hinted = hint_.salt == info_.salt ? hint_.position : 0;
  const auto add = [&](ByteRange piece) {
    piece = {std::max(piece.begin, hinted), std::min(piece.end, info_.length)};
    if (piece.begin < piece.end) pieces_.push_back(piece);
  };
  pieces_.reserve(std::max(listed->size(), runs.size()));
  for (const format::Piece& piece : *listed) {
    if (plan_.needs_markers || !piece.is_marker()) add(piece.range());
  }
  if (listed->empty()) {  // Then the frames of other partitions are passed over one by one.
    for (const format::Run& run : runs) add({run.begin, run.end});
  }
  spacing_ = SpacingOf(left, runs.size());
  found_to_ = runs.back().end_offset();
  segment_is_done_ = runs.size() == left.size();
  return true;
}

bool Scanner::TakeFrame() {
  constexpr std::size_t kLeastToShare = 1 << 10;
  constexpr std::size_t kMostSharedMarkers = 200'000;
  const Location here = location_after();
  const bool is_end = plan_.ends != nullptr && format::SplitFrame(rest_, frame_) &&
                      frame_.type == format::FrameType::kEnd;
  ParsedEnds* const ends = is_end && frame_.size >= kLeastToShare ? plan_.ends : nullptr;
  shared_end_ = ends != nullptr && ends->at.contains(here) ? ends->at[here] : nullptr;
  if (shared_end_ == nullptr) {
    if (!format::ParseFrame(rest_, {info_.salt, position_}, frame_)) {
      return Failed(DamagedFrame(view_.directory(), info_, position_));
    }
    if (at_batch() ? !batch_.Parse(frame_)
                   : frame_.type == format::FrameType::kEnd && !format::ParseEnd(frame_, end_)) {
      return Failed(MalformedFrame(view_.directory(), info_, position_));
    }
    if (ends != nullptr) {
      if (ends->markers > kMostSharedMarkers) *ends = {};
      ends->markers += end_.markers.size();
      ends->at[here] = shared_end_ = std::make_shared<format::End>(std::exchange(end_, {}));
    }
  }
  rest_.remove_prefix(frame_.size);
  position_ += frame_.size;
  return true;
}

bool Scanner::FindMarker() {
  if (frame_.type != format::FrameType::kEnd) return false;
  const std::vector<format::Marker>& markers = end().markers;
  const auto found = std::ranges::lower_bound(markers, stream_, {}, &format::Marker::stream);
  if (found == markers.end() || found->stream != stream_) return false;
  marker_ = &*found;
  return true;
}

bool Scanner::OpenCompressed() {
  auto records = Unpack(batch_, frame_.body, view_.directory(), info_, location().position);
  if (!records.ok()) return Failed(std::move(records).status());
  frame_.body = records->bytes;
  unpacked_ = std::move(records->pin);
  return true;
}

bool Scanner::IsAborted(TransactionId transaction) {
  if (last_verdict_.first != transaction) {
    const absl::StatusOr<bool> aborted = view_.IsAborted(transaction, ordinal_);
    if (!aborted.ok()) return !Failed(aborted.status());
    last_verdict_ = {transaction, *aborted};
  }
  return last_verdict_.second;
}

bool Scanner::Failed(absl::Status status) {
  status_ = std::move(status);
  rest_ = {};
  starts_.clear();
  return false;
}

}  // namespace oncelog::storage
