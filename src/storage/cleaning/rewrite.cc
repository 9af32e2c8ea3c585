#include "storage/cleaning/rewrite.h"

#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "base/status.h"
#include "format/codec.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {
namespace {

// Decides each frame's fate, and passes on what stays. Only batches and markers ever do: the effect
// of all other frames is in the checkpoints.
class RecordFilter {
 public:
  RecordFilter(const View& view, std::size_t first, const CleanPlan& plan, Superseded* spilled,
               SegmentWriter& out)
      : view_(view), first_(first), plan_(plan), spilled_(spilled), out_(out) {}

  absl::Status Pass(std::size_t ordinal, const FrameWalker& at) {
    const format::Frame& frame = at.frame();
    if (frame.type == format::FrameType::kBatch) {
      if (format::BatchHead batch; batch.Parse(frame)) return PassBatch(batch, ordinal, at);
    } else if (frame.type == format::FrameType::kEnd) {
      if (format::End end; format::ParseEnd(frame, end)) return PassEnd(end);
    } else {
      return absl::OkStatus();
    }
    return MalformedFrame(view_.directory(), view_.InfoOf(ordinal), at.position());
  }

  std::map<StreamId, Offset> tombstone_horizons;

 private:
  absl::Status PassBatch(const format::BatchHead& batch, std::size_t ordinal,
                         const FrameWalker& at) {
    const StreamPlan* stream = plan_.Find(batch.stream);
    if (stream == nullptr || stream->IsDeleted(batch)) return absl::OkStatus();
    first_seen_.try_emplace(batch.stream, batch.first);
    const bool decided = batch.end <= stream->stable;
    if (decided && batch.transaction) {
      ASSIGN_OR_RETURN(const bool aborted, view_.IsAborted(*batch.transaction, ordinal));
      if (aborted) return absl::OkStatus();
    }
    const format::Frame& frame = at.frame();
    if (!decided || !stream->compact) return out_.Add(batch, frame.body, frame.body_hash);
    const SegmentInfo segment = view_.InfoOf(ordinal);
    ASSIGN_OR_RETURN(const PinnedBytes records,
                     Unpack(batch, frame.body, view_.directory(), segment, at.position()));
    ASSIGN_OR_RETURN(const auto superseded, Superseded::In(spilled_, batch));
    const std::optional<int> kept = Compact(*stream, batch, records.bytes, superseded);
    if (!kept) return MalformedFrame(view_.directory(), segment, at.position());
    if (*kept == batch.count) return out_.Add(batch, frame.body, frame.body_hash);
    return *kept == 0 ? absl::OkStatus() : AddCompacted(batch, *kept);
  }

  // Encodes the records that stay in compacted_, and counts them. None if the batch is malformed.
  std::optional<int> Compact(const StreamPlan& stream, const format::BatchHead& batch,
                             std::string_view records, absl::Span<const Offset> superseded) {
    constexpr std::size_t kGapBytes = 5;
    internal::Slice slice = batch.Open(records);
    format::RecordEncoder encoder;
    int kept = 0;
    Offset next = batch.first;
    compacted_.clear();
    for (format::DecodedRecord at; headers_.clear(), format::TakeRecord(slice, at, &headers_);) {
      const CleanPlan::Fate fate = plan_.FateOf(stream, batch, at, superseded);
      if (fate == CleanPlan::Fate::kExpiredTombstone)
        tombstone_horizons[batch.stream] = at.offset + 1;
      if (fate != CleanPlan::Fate::kKept) continue;
      const Record record = {at.key, at.value, headers_,
                             at.own_time ? std::optional(at.timestamp) : std::nullopt};
      const std::size_t size = compacted_.size();
      compacted_.resize(size + format::RecordsSummary().Add(record) + kGapBytes);
      compacted_.resize(encoder.Put(&compacted_[size], record, at.offset - next) -
                        compacted_.data());
      next = at.offset + 1;
      ++kept;
    }
    if (slice.next != slice.end || slice.offset > batch.end) return std::nullopt;
    return kept;
  }

  absl::Status AddCompacted(format::BatchHead batch, int count) {
    batch.count = count;
    batch.raw_size = static_cast<std::uint32_t>(compacted_.size());
    batch.fingerprint = format::Hash(compacted_);
    if (format::Compress(batch.codec, compacted_, packed_)) {
      return out_.Add(batch, packed_, format::Hash(packed_));
    }
    batch.codec = Compression::kNone;
    return out_.Add(batch, compacted_, batch.fingerprint);
  }

  absl::Status PassEnd(format::End& end) {
    for (const format::Marker& marker : std::exchange(end.markers, {})) {
      ASSIGN_OR_RETURN(const bool needed, IsNeeded(end, marker));
      if (needed) end.markers.push_back(marker);
    }
    return end.markers.empty() ? absl::OkStatus() : out_.Add(end);
  }

  absl::StatusOr<bool> IsNeeded(const format::End& end, const format::Marker& marker) {
    const StreamPlan* stream = plan_.Find(marker.stream);
    if (stream == nullptr || marker.offset < stream->start) return false;
    if (marker.offset >= stream->stable) return true;
    // Records without a marker count as committed, so only kCommitOrder needs a commit's.
    if (end.committed()) return !stream->compact;
    // This rewrite has dropped the aborted records that it met. Earlier segments may have more.
    const auto seen = first_seen_.find(marker.stream);
    if (seen != first_seen_.end() && seen->second <= marker.first()) return false;
    Scanner scanner(view_, marker.stream, marker.first());
    while (scanner.Next() && scanner.ordinal() < first_) {
      if (scanner.at_batch() && scanner.batch().transaction == end.transaction) return true;
    }
    RETURN_IF_ERROR(scanner.status());
    return false;
  }

  const View& view_;
  const std::size_t first_;
  const CleanPlan& plan_;
  Superseded* const spilled_;
  SegmentWriter& out_;
  HashMap<StreamId, Offset, internal::IdHash> first_seen_;
  std::vector<Header> headers_;
  std::string compacted_;
  std::string packed_;
};

}  // namespace

absl::StatusOr<Rewritten> Rewrite(LogFiles& files, const View& view, Merge merge,
                                  const CleanPlan& plan, Superseded* spilled, SegmentInfo identity,
                                  KeepGoing keep_going) {
  identity.base = view.InfoOf(merge.first).base;
  SegmentWriter out(files.directory, identity);
  RecordFilter filter(view, merge.first, plan, spilled, out);
  for (std::size_t ordinal = merge.first; ordinal <= merge.last; ++ordinal) {
    RETURN_IF_ERROR(WalkSegment(files.directory, view.InfoOf(ordinal), [&](const auto& at) {
      RETURN_IF_ERROR(keep_going());
      return filter.Pass(ordinal, at);
    }));
  }
  Rewritten rewritten = {.tombstone_horizons = std::move(filter.tombstone_horizons)};
  if (!out.empty()) {
    ASSIGN_OR_RETURN(const SegmentInfo info, out.Finish());
    rewritten.listed = {info, std::make_shared<Segment>(files, info, out.index())};
  }
  return rewritten;
}

}  // namespace oncelog::storage
