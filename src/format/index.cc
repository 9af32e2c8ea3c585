#include "format/index.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "format/fields.h"

namespace oncelog::format {
namespace {

struct StreamRuns {
  StreamId stream = 0;
  std::uint32_t first = 0;  // In the table of runs.
  std::uint32_t count = 0;
};

static_assert(sizeof(Run) == 32 && sizeof(StreamRuns) == 16 && sizeof(Undecided) == 16);

template <typename T>
void PutRows(WireWriter& out, absl::Span<const T> rows) {
  out.Bytes({reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(T)});
}

template <typename T>
void PutTable(WireWriter& out, const std::vector<T>& rows) {
  out.Word(rows.size());
  PutRows<T>(out, rows);
}

template <typename T>
absl::Span<const T> TakeTable(WireReader& in) {
  const std::uint64_t rows = std::min<std::uint64_t>(in.Word(), UINT32_MAX);
  const std::string_view bytes = in.Bytes(rows * sizeof(T));
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

class StoredIndex final : public Index {
 public:
  bool Parse(std::string_view payload, const SegmentInfo& segment) {
    WireReader in(payload);
    if (in.Word() != segment.length) return false;
    aborted_bytes_ = in.Word();
    aborted_ = TakeTable<TransactionId>(in);
    undecided_ = TakeTable<Undecided>(in);
    streams_ = TakeTable<StreamRuns>(in);
    runs_ = TakeTable<Run>(in);
    const auto in_table = [&](const StreamRuns& entry) {
      return entry.count > 0 && std::uint64_t{entry.first} + entry.count <= runs_.size();
    };
    const auto in_segment = [&](const Run& run) {
      return run.begin < run.end && run.end <= segment.length && run.first >= 0 &&
             run.first < kOffsetLimit && run.offsets > 0;
    };
    const auto unordered = [](const auto& a, const auto& b) { return a.stream >= b.stream; };
    return in.done() && std::all_of(streams_.begin(), streams_.end(), in_table) &&
           std::adjacent_find(streams_.begin(), streams_.end(), unordered) == streams_.end() &&
           std::all_of(runs_.begin(), runs_.end(), in_segment);
  }

  absl::Span<const Run> RunsOf(StreamId stream) const override {
    const auto* found = std::partition_point(streams_.begin(), streams_.end(),
                                             [&](const auto& at) { return at.stream < stream; });
    if (found == streams_.end() || found->stream != stream) return {};
    return runs_.subspan(found->first, found->count);
  }

  bool Aborts(TransactionId transaction) const override {
    return std::binary_search(aborted_.begin(), aborted_.end(), transaction);
  }

  std::vector<StreamId> streams() const override {
    std::vector<StreamId> ids;
    for (const StreamRuns& entry : streams_) ids.push_back(entry.stream);
    return ids;
  }

  std::vector<Undecided> undecided() const override {
    return {undecided_.begin(), undecided_.end()};
  }

  std::uint64_t aborted_bytes() const override { return aborted_bytes_; }

 private:
  std::uint64_t aborted_bytes_ = 0;
  absl::Span<const TransactionId> aborted_;
  absl::Span<const Undecided> undecided_;
  absl::Span<const StreamRuns> streams_;
  absl::Span<const Run> runs_;
};

}  // namespace

void IndexBuilder::CatchUp() const {
  if (deferred_.empty()) return;
  for (const auto& [stream, frame] : deferred_) runs_.prefetch(stream);
  for (const auto& [stream, frame] : deferred_) {
    const auto found = runs_.find(stream);
    if (found == runs_.end() || found->second.empty()) continue;
    __builtin_prefetch(&found->second.back());
    __builtin_prefetch(&found->second.back() + 1, 1);
  }
  // If memory runs out on the way, the next call takes up the rest.
  auto next = deferred_.begin();
  const absl::Cleanup forget_done = [&] { deferred_.erase(deferred_.begin(), next); };
  for (; next != deferred_.end(); ++next) Extend(next->first, next->second);
}

void IndexBuilder::ExpectLike(const IndexBuilder& before) {
  for (const auto& [stream, runs] : before.runs_) expected_runs_[stream] = runs.size();
}

void IndexBuilder::GrowLastRuns() const {
  const auto found = expected_runs_.find(last_stream_);
  const std::size_t before = found == expected_runs_.end() ? 0 : found->second;
  const std::size_t expected = before + std::min<std::size_t>(before, 4096);
  last_runs_->reserve(std::max({std::size_t{2}, expected, 2 * last_runs_->size()}));
}

void IndexBuilder::MakeRoomFor(const End& end) {
  for (const Marker& marker : end.markers) {
    if (!Defers()) RunsWithRoom(marker.stream);
  }
  if (Defers()) {
    MakeRoomToDefer(end.markers.size());
  } else if (end.markers.size() > 1) {
    runs_.MakeRoom();  // Even a lookup that finds its stream rebuilds a full table.
    last_runs_ = nullptr;
  }
}

void IndexBuilder::Add(const End& end, std::uint32_t position, std::uint32_t size) {
  for (const Marker& marker : end.markers) {
    const auto share = static_cast<std::uint32_t>(size / end.markers.size());
    Note(marker.stream, {marker.offset, MaxTimeOf(end, marker).time_since_epoch().count(), position,
                         position + size, share, 1});
  }
  const auto decided = undecided_.extract(end.transaction);
  if (end.committed() || end.markers.empty()) return;
  aborted_.insert(end.transaction);
  if (decided) aborted_bytes_ += decided.mapped() + size;
}

bool IndexBuilder::Add(const Frame& frame, std::uint32_t position) {
  if (frame.type == FrameType::kBatch) {
    BatchHead batch;
    if (!batch.Parse(frame)) return false;
    Add(batch, position, frame.size);
  } else if (frame.type == FrameType::kEnd) {
    End end;
    if (!ParseEnd(frame, end)) return false;
    Add(end, position, frame.size);
  }
  return true;
}

void IndexBuilder::Seal(SegmentInfo& segment, std::uint64_t length) const {
  CatchUp();
  segment.length = length;
  if (aborted_.empty()) return;
  segment.first_aborted = *aborted_.begin();
  segment.last_aborted = *aborted_.rbegin();
}

std::string IndexBuilder::Encode(const SegmentInfo& segment) const {
  std::vector<StreamRuns> table;
  std::uint32_t rows = 0;
  for (const StreamId stream : streams()) {
    table.push_back({stream, rows, static_cast<std::uint32_t>(RunsOf(stream).size())});
    rows += table.back().count;
  }
  std::string payload;
  WireWriter out(payload);
  out.Word(segment.length);
  out.Word(aborted_bytes_);
  PutTable(out, std::vector<TransactionId>(aborted_.begin(), aborted_.end()));
  PutTable(out, undecided());
  PutTable(out, table);
  out.Word(rows);
  payload.reserve(payload.size() + rows * sizeof(Run));
  for (const StreamRuns& entry : table) PutRows(out, RunsOf(entry.stream));
  return Wrap(FileKind::kIndex, payload, segment.salt);
}

absl::Span<const Run> IndexBuilder::RunsOf(StreamId stream) const {
  CatchUp();
  const auto found = runs_.find(stream);
  if (found == runs_.end()) return {};
  return found->second;
}

std::vector<StreamId> IndexBuilder::streams() const {
  CatchUp();
  std::vector<StreamId> ids;
  ids.reserve(runs_.size());
  for (const auto& [stream, runs] : runs_) {
    if (!runs.empty()) ids.push_back(stream);  // Room may have been made for a refused frame.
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

std::unique_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment) {
  const auto payload = Unwrap(FileKind::kIndex, bytes, "", segment.salt);
  auto index = std::make_unique<StoredIndex>();
  if (!payload.ok() || !index->Parse(*payload, segment)) return nullptr;
  return index;
}

}  // namespace oncelog::format
