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

}  // namespace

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

Scanner::Scanner(const View& view, StreamId stream, Offset from, Location hint)
    : view_(view), stream_(stream), from_(from), hint_(hint), ordinal_(view.OrdinalOf(hint.base)) {
  if (hint.position != 0 && ordinal_ < view.size() && view.InfoOf(ordinal_).salt == hint.salt) {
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
  while (!run_.bytes.empty() || FetchRun()) {
    if (!format::ParseFrame(run_.bytes, {info_.salt, position_}, frame_)) [[unlikely]] {
      return Failed(DamagedFrame(view_.directory(), info_, position_));
    }
    run_.bytes.remove_prefix(frame_.size);
    position_ += frame_.size;
    if (at_batch() ? !batch_.Parse(frame_)
                   : frame_.type == format::FrameType::kEnd && !format::ParseEnd(frame_, end_)) {
      return Failed(MalformedFrame(view_.directory(), info_, position_ - frame_.size));
    }
    if ((at_batch() ? batch_.stream == stream_ : FindMarker()) && end_offset() > from_) return true;
  }
  return false;
}

bool Scanner::FindMarker() {
  if (frame_.type != format::FrameType::kEnd) return false;
  const auto found = std::partition_point(end_.markers.begin(), end_.markers.end(),
                                          [&](const auto& at) { return at.stream < stream_; });
  if (found == end_.markers.end() || found->stream != stream_) return false;
  marker_ = &*found;
  return true;
}

bool Scanner::FetchRun() {
  while (status_.ok() && (next_run_ < run_count_ || FindRuns())) {
    const format::Run& run = runs_[next_run_++];
    const std::uint64_t hinted = hint_.salt == info_.salt ? hint_.position : 0;
    position_ = std::max<std::uint64_t>(run.begin, hinted);
    const std::uint64_t end = std::min<std::uint64_t>(run.end, info_.length);
    if (position_ >= end) continue;
    absl::StatusOr<PinnedBytes> fetched = view_.segment(ordinal_).Fetch(position_, end);
    if (!fetched.ok()) return Failed(std::move(fetched).status());
    run_ = *std::move(fetched);
    return true;
  }
  return false;
}

bool Scanner::FindRuns() {
  const Offset past = run_count_ > 0 ? runs_[run_count_ - 1].end_offset() : from_;
  next_run_ = run_count_ = 0;
  while (run_count_ == 0) {
    if (last_runs_of_segment_) ++ordinal_;
    last_runs_of_segment_ = false;
    if (ordinal_ >= view_.size()) return false;
    info_ = view_.InfoOf(ordinal_);
    status_ = view_.segment(ordinal_).WithIndex([&](const format::Index& index) {
      const auto runs = index.RunsOf(stream_);
      const auto* first = std::partition_point(
          runs.begin(), runs.end(), [&](const auto& run) { return run.end_offset() <= past; });
      run_count_ = std::min<std::size_t>(runs.end() - first, runs_.size());
      std::copy_n(first, run_count_, runs_.begin());
      last_runs_of_segment_ = first + run_count_ == runs.end();
    });
    if (!status_.ok()) return false;
  }
  return true;
}

bool Scanner::OpenCompressed(internal::Slice& slice, const Pin*& pin) {
  auto records = Unpack(batch_, frame_.body, view_.directory(), info_, location().position);
  if (!records.ok()) return Failed(std::move(records).status());
  slice = batch_.Open(records->bytes);
  unpacked_ = std::move(records->pin);
  pin = &unpacked_;
  return true;
}

bool Scanner::IsAborted() {
  if (!batch_.transaction) return false;
  if (last_verdict_.first != *batch_.transaction) {
    const absl::StatusOr<bool> aborted = view_.IsAborted(*batch_.transaction, ordinal_);
    if (!aborted.ok()) return !Failed(aborted.status());
    last_verdict_ = {*batch_.transaction, *aborted};
  }
  return last_verdict_.second;
}

bool Scanner::Failed(absl::Status status) {
  status_ = std::move(status);
  run_ = {};
  return false;
}

}  // namespace oncelog::storage
