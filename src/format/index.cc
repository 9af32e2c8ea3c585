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
  explicit StoredIndex(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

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
  const std::shared_ptr<const void> owner_;
  std::uint64_t aborted_bytes_ = 0;
  absl::Span<const TransactionId> aborted_;
  absl::Span<const Undecided> undecided_;
  absl::Span<const StreamRuns> streams_;
  absl::Span<const Run> runs_;
};

}  // namespace

void IndexQueue::Add(const End& end, std::uint32_t position, std::uint32_t size) {
  for (const Marker& marker : end.markers) {
    const auto share = static_cast<std::uint32_t>(size / end.markers.size());
    const std::int64_t max_time = MaxTimeOf(end, marker).time_since_epoch().count();
    entries_.push_back({Kind::kRun,
                        marker.stream,
                        {marker.offset, max_time, position, position + size, share, 1}});
  }
  const Kind kind = end.committed() || end.markers.empty() ? Kind::kEnd : Kind::kAbort;
  entries_.push_back({.kind = kind, .run = {.bytes = size}, .transaction = end.transaction});
}

void IndexBuilder::ExpectLike(const IndexBuilder& before) {
  for (const auto& [stream, runs] : before.runs_) expected_runs_[stream] = runs.size();
}

void IndexBuilder::Add(IndexQueue& queue) {
  constexpr std::size_t kManyStreams = 256;
  if (runs_.size() >= kManyStreams && queue.size() > 1) Prefetch(queue);
  auto next = queue.entries_.begin();
  const absl::Cleanup forget_taken = [&] { queue.entries_.erase(queue.entries_.begin(), next); };
  for (; next != queue.entries_.end(); ++next) Take(*next);
}

// Each frame misses the cache twice: in the table of streams, and at the end of its stream's runs.
void IndexBuilder::Prefetch(const IndexQueue& queue) const {
  for (const IndexQueue::Entry& entry : queue.entries_) runs_.prefetch(entry.stream);
  for (const IndexQueue::Entry& entry : queue.entries_) {
    const auto found = runs_.find(entry.stream);
    if (found == runs_.end() || found->second.empty()) continue;
    __builtin_prefetch(&found->second.back());
    __builtin_prefetch(&found->second.back() + 1, 1);
  }
}

// A lack of memory changes nothing, so the entry can be taken again.
inline void IndexBuilder::Take(const IndexQueue::Entry& entry) {
  using enum IndexQueue::Kind;
  if (entry.kind == kRun) return Extend(entry.stream, entry.run);
  if (entry.kind == kTransactionalRun) {
    undecided_.MakeRoom();
    Extend(entry.stream, entry.run);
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

inline void IndexBuilder::Extend(StreamId stream, const Run& frame) {
  // A seek scans at most one run, and a reader checks the foreign frames inside its runs.
  constexpr std::uint32_t kMaxRunBytes = 64 << 10;
  constexpr std::uint32_t kMaxGapBytes = 2 << 10;
  if (last_runs_ == nullptr || last_stream_ != stream) {
    last_runs_ = &runs_[stream];
    last_stream_ = stream;
  }
  std::vector<Run>& runs = *last_runs_;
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
  if (runs.size() == runs.capacity()) {
    const auto found = expected_runs_.find(stream);
    const std::size_t before = found == expected_runs_.end() ? 0 : found->second;
    const std::size_t expected = before + std::min<std::size_t>(before, 4096);
    runs.reserve(std::max({std::size_t{2}, expected, 2 * runs.size()}));
  }
  runs.push_back(frame);
}

void IndexBuilder::NoteAborts(SegmentInfo& segment) const {
  segment.first_aborted = first_aborted_;
  segment.last_aborted = last_aborted_;
}

std::string IndexBuilder::Encode(const SegmentInfo& segment) const {
  std::vector<StreamRuns> table;
  std::uint32_t rows = 0;
  for (const StreamId stream : streams()) {
    table.push_back({stream, rows, static_cast<std::uint32_t>(RunsOf(stream).size())});
    rows += table.back().count;
  }
  std::vector<TransactionId> aborted(aborted_.begin(), aborted_.end());
  std::sort(aborted.begin(), aborted.end());
  std::string payload;
  WireWriter out(payload);
  out.Word(segment.length);
  out.Word(aborted_bytes_);
  PutTable(out, aborted);
  PutTable(out, undecided());
  PutTable(out, table);
  out.Word(rows);
  payload.reserve(payload.size() + rows * sizeof(Run));
  for (const StreamRuns& entry : table) PutRows(out, RunsOf(entry.stream));
  return Wrap(FileKind::kIndex, payload, segment.salt);
}

absl::Span<const Run> IndexBuilder::RunsOf(StreamId stream) const {
  const auto found = runs_.find(stream);
  if (found == runs_.end()) return {};
  return found->second;
}

std::vector<StreamId> IndexBuilder::streams() const {
  std::vector<StreamId> ids;
  ids.reserve(runs_.size());
  for (const auto& [stream, runs] : runs_) {
    if (!runs.empty()) ids.push_back(stream);  // Memory may have run out before its first run.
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

std::shared_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment,
                                        std::shared_ptr<const void> owner) {
  const auto payload = Unwrap(FileKind::kIndex, bytes, "", segment.salt);
  auto index = std::make_shared<StoredIndex>(std::move(owner));
  if (!payload.ok() || !index->Parse(*payload, segment)) return nullptr;
  return index;
}

}  // namespace oncelog::format
