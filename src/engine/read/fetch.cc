#include "engine/read/fetch.h"

#include <algorithm>

#include "base/shortage.h"
#include "base/status.h"
#include "engine/read/commit_order.h"
#include "format/records.h"
#include "storage/segments/segment_file.h"

namespace oncelog::engine {
namespace {

// Takes the records before `offset` off a batch's slice, and counts them.
std::size_t SkipBefore(internal::Slice& slice, const format::BatchHead& batch, Offset offset) {
  if (batch.end - batch.first == batch.count) {
    return format::SkipRecords(slice, static_cast<std::size_t>(offset - batch.first));
  }
  std::size_t skipped = 0;
  format::DecodedRecord record;
  for (auto ahead = slice; format::TakeRecord(ahead, record) && record.offset < offset; ++skipped) {
    slice = ahead;
  }
  return skipped;
}

}  // namespace

absl::Status Fetch::From(absl::Span<Source> sources) {
  for (Source& source : sources) source.from = source.cursor->next;
  const auto fill = [&] {
    return isolation_ == Isolation::kCommitOrder ? CommitOrder(*this).From(sources)
                                                 : InTurn(sources);
  };
  absl::Status status = OrOutOfMemory(fill);
  if (status.ok()) return status;
  // A batch or a transaction may be half added, so the whole read is undone.
  for (Source& source : sources) *source.cursor = {source.from, source.cursor->tombstone_horizon};
  records_.Clear();
  return status;
}

[[gnu::always_inline]] inline absl::Status Fetch::InTurn(absl::Span<Source> sources) {
  for (Source& source : sources) {
    if (full()) break;
    source.topic = out_.Keep(source.topic);
    absl::Status status = InOffsetOrder(source);
    if (!status.ok()) return records_.empty() ? status : absl::OkStatus();
  }
  return absl::OkStatus();
}

absl::Status Fetch::Resume(Source& source) {
  Cursor& cursor = *source.cursor;
  if (cursor.rest.count == 0) return absl::OkStatus();
  if (const std::optional<std::size_t> ordinal = storage::OrdinalOf(view_, cursor.location)) {
    // If the file was shortened meanwhile, this gives an error where the records would a signal.
    const ByteRange last = {cursor.location.position - 1, cursor.location.position};
    const char* start = nullptr;
    RETURN_IF_ERROR(
        view_.segment(*ordinal).Fetch({&last, 1}, storage::Spacing::kDense, {&start, 1}).status());
  }
  if (AddRest(source)) return absl::OkStatus();
  return storage::MalformedFrame(view_.directory(), {cursor.location.base},
                                 cursor.location.position);
}

absl::Status Fetch::InOffsetOrder(Source& source) {
  // A full read goes on through a few last markers, so that a reader who has all has no lag.
  constexpr Offset kLastFew = 16;
  Cursor& cursor = *source.cursor;
  const auto goes_on = [&] {
    return cursor.next < source.limit && cursor.rest.count == 0 &&
           (!full() || source.limit - cursor.next <= kLastFew);
  };
  RETURN_IF_ERROR(Resume(source));
  if (!goes_on()) return absl::OkStatus();
  const auto room = static_cast<Offset>(max_records_ - std::min(max_records_, out_.size()));
  storage::Scanner scanner(view_, source.stream, cursor.next, cursor.location,
                           {.limit = source.limit, .likely = room + 1, .needs_markers = false});
  const bool all = isolation_ == Isolation::kReadUncommitted;
  while (goes_on()) {
    if (!scanner.Next() || scanner.first_offset() >= source.limit) {
      RETURN_IF_ERROR(scanner.status());
      cursor.next = source.limit;  // What lay between were markers, or cleaning removed it.
    } else if (!scanner.at_batch() || (!all && scanner.IsAborted())) {
      RETURN_IF_ERROR(scanner.status());
      cursor.Pass(scanner);
    } else if (full()) {
      cursor.next = std::max(cursor.next, scanner.first_offset());
      break;
    } else {
      RETURN_IF_ERROR(AddBatch(source, scanner));
      AddPlainBatches(source, scanner);
    }
  }
  return absl::OkStatus();
}

[[gnu::noinline]] void Fetch::AddPlainBatches(Source& source, storage::Scanner& scanner) {
  if (full()) return;
  Offset next = source.cursor->next;
  std::size_t room = max_records_ - out_.size();
  std::size_t bytes = bytes_;
  const auto wants = [&](const format::PlainBatch& batch) {
    return batch.first >= next && batch.first < source.limit &&
           static_cast<std::size_t>(batch.count) <= room && bytes < kMostBytes;
  };
  const auto take = [&](const format::PlainBatch& batch) {
    out_.Add(batch.count, batch.has_headers, [&](internal::Slice& slice) {
      batch.Open(slice);
      slice.topic = source.topic;
      slice.partition = source.partition;
    });
    next = batch.first + batch.count;
    room -= batch.count;
    bytes += batch.records.size();
  };
  scanner.TakePlainBatches(isolation_ != Isolation::kReadUncommitted, wants, take);
  if (next == source.cursor->next) return;
  out_.Hold(scanner.loaded_pin());
  source.cursor->next = next;
  source.cursor->location = scanner.location_after();
  source.delivered = true;
  bytes_ = bytes;
}

absl::Status Fetch::AddBatch(Source& source, storage::Scanner& scanner) {
  if (!scanner.Open()) return scanner.status();
  Cursor& cursor = *source.cursor;
  const format::BatchHead& batch = scanner.batch();
  internal::Slice slice = scanner.slice();
  auto count = static_cast<std::size_t>(batch.count);
  if (cursor.next > batch.first) count -= std::min(count, SkipBefore(slice, batch, cursor.next));
  if (count <= max_records_ - out_.size()) {
    if (count > 0) Add(source, slice, count, batch.has_headers, scanner.pin());
    cursor.Pass(scanner);
    return absl::OkStatus();
  }
  cursor.rest = {slice, count, batch.has_headers, batch.end, scanner.pin()};
  if (!AddRest(source)) {
    return storage::MalformedFrame(view_.directory(), view_.InfoOf(scanner.ordinal()),
                                   scanner.location().position);
  }
  cursor.location = scanner.location_after();
  return absl::OkStatus();
}

// False if the batch has fewer records than it says.
bool Fetch::AddRest(Source& source) {
  Cursor& cursor = *source.cursor;
  Cursor::Rest& rest = cursor.rest;
  const std::size_t count = std::min(rest.count, max_records_ - out_.size());
  internal::Slice taken = rest.slice;
  if (count < rest.count) {
    if (format::SkipRecords(rest.slice, count) != count) {
      cursor = {cursor.next, cursor.tombstone_horizon};
      return false;
    }
    taken.end = rest.slice.next;
  }
  Add(source, taken, count, rest.has_headers, rest.pin);
  rest.count -= count;
  cursor.next = rest.count > 0 ? rest.slice.offset : rest.end;
  if (rest.count == 0) rest = {};
  return true;
}

void Fetch::Add(Source& source, const internal::Slice& slice, std::size_t count, bool has_headers,
                const Pin& pin) {
  out_.Hold(pin);
  out_.Add(count, has_headers, [&](internal::Slice& added) {
    added = slice;
    added.topic = source.topic;
    added.partition = source.partition;
  });
  bytes_ += static_cast<std::size_t>(slice.end - slice.next);
  source.delivered = true;
}

}  // namespace oncelog::engine
