#include "engine/read/fetch.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "base/shortage.h"
#include "base/status.h"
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

void Pass(Cursor& cursor, const storage::Scanner& scanner) {
  cursor.next = scanner.end_offset();
  cursor.location = scanner.location_after();
}

}  // namespace

// The next plain batch or commit of one partition.
struct Fetch::Head {
  Head(const storage::View& view, Source& from)
      : source(from), scanner(view, from.stream, from.cursor->next, from.cursor->location) {}

  Source& source;
  storage::Scanner scanner;
  bool found = false;
  // Where the transactions that it has passed begin, to spare a search when they commit.
  HashMap<TransactionId, storage::Location, internal::IdHash> beginnings;
};

absl::Status Fetch::From(absl::Span<Source> sources) {
  for (Source& source : sources) source.from = source.cursor->next;
  const auto fill = [&] {
    return isolation_ == Isolation::kCommitOrder ? InCommitOrder(sources) : InTurn(sources);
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
  const std::size_t ordinal = view_.OrdinalOf(cursor.location.base);
  if (ordinal < view_.size() && view_.InfoOf(ordinal).salt == cursor.location.salt) {
    // If the file was shortened meanwhile, this gives an error where the records would a signal.
    const std::uint64_t end = cursor.location.position;
    RETURN_IF_ERROR(view_.segment(ordinal).Fetch(end - 1, end).status());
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
  storage::Scanner scanner(view_, source.stream, cursor.next, cursor.location);
  const bool all = isolation_ == Isolation::kReadUncommitted;
  while (goes_on()) {
    if (!scanner.Next() || scanner.first_offset() >= source.limit) {
      RETURN_IF_ERROR(scanner.status());
      cursor.next = source.limit;  // Cleaning has removed what lay between.
    } else if (!scanner.at_batch() || (!all && scanner.IsAborted())) {
      RETURN_IF_ERROR(scanner.status());
      Pass(cursor, scanner);
    } else if (full()) {
      break;
    } else {
      RETURN_IF_ERROR(AddBatch(source, scanner));
    }
  }
  return absl::OkStatus();
}

absl::Status Fetch::AddBatch(Source& source, storage::Scanner& scanner) {
  Cursor& cursor = *source.cursor;
  const format::BatchHead& batch = scanner.batch();
  internal::Slice slice;
  const Pin* pin = nullptr;
  if (!scanner.Open(slice, pin)) return scanner.status();
  auto count = static_cast<std::size_t>(batch.count);
  if (cursor.next > batch.first) count -= std::min(count, SkipBefore(slice, batch, cursor.next));
  if (count <= max_records_ - out_.size()) {
    if (count > 0) Add(source, slice, count, batch.has_headers, *pin);
    Pass(cursor, scanner);
    return absl::OkStatus();
  }
  cursor.rest = {slice, count, batch.has_headers, batch.end, *pin};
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

[[gnu::always_inline]] inline void Fetch::Add(Source& source, const internal::Slice& slice,
                                              std::size_t count, bool has_headers, const Pin& pin) {
  out_.Add(slice, source.topic, source.partition, count, has_headers, pin);
  bytes_ += static_cast<std::size_t>(slice.end - slice.next);
  source.delivered = true;
}

absl::Status Fetch::InCommitOrder(absl::Span<Source> sources) {
  for (Source& source : sources) {
    source.topic = out_.Keep(source.topic);
    RETURN_IF_ERROR(Resume(source));
    if (full()) return absl::OkStatus();
  }
  const auto later = [](const Head* a, const Head* b) {
    return std::pair(a->scanner.location(), a->source.stream) >
           std::pair(b->scanner.location(), b->source.stream);
  };
  std::deque<Head> heads;
  std::priority_queue<Head*, std::vector<Head*>, decltype(later)> queue(later);
  for (Source& source : sources) {
    RETURN_IF_ERROR(Advance(heads.emplace_back(view_, source)));
    if (heads.back().found) queue.push(&heads.back());
  }
  // The markers of one commit share a frame, so they come out of the queue together.
  for (storage::Location last;
       !queue.empty() && (!full() || queue.top()->scanner.location() == last);) {
    Head& head = *queue.top();
    queue.pop();
    last = head.scanner.location();
    RETURN_IF_ERROR(head.scanner.at_batch() ? AddBatch(head.source, head.scanner)
                                            : AddTransaction(head));
    if (head.source.cursor->rest.count > 0) break;
    RETURN_IF_ERROR(Advance(head));
    if (head.found) queue.push(&head);
  }
  return absl::OkStatus();
}

absl::Status Fetch::Advance(Head& head) {
  storage::Scanner& scanner = head.scanner;
  Cursor& cursor = *head.source.cursor;
  while (cursor.next < head.source.limit && scanner.Next() &&
         scanner.first_offset() < head.source.limit) {
    head.found = scanner.at_batch() ? !scanner.batch().transaction : scanner.end().committed();
    if (head.found) return absl::OkStatus();
    if (!scanner.at_batch()) {
      head.beginnings.erase(scanner.end().transaction);
    } else if (scanner.batch().sequence == 0) {
      head.beginnings[*scanner.batch().transaction] = scanner.location();
    }
    Pass(cursor, scanner);
  }
  RETURN_IF_ERROR(scanner.status());
  head.found = false;
  cursor.next = head.source.limit;
  return absl::OkStatus();
}

absl::Status Fetch::AddTransaction(Head& head) {
  const TransactionId id = head.scanner.end().transaction;
  const format::Marker& marker = head.scanner.marker();
  const auto known = head.beginnings.extract(id);
  storage::Scanner scanner(view_, marker.stream, marker.first(),
                           known ? known.mapped() : storage::Location());
  while (scanner.Next() && scanner.first_offset() < marker.offset) {
    if (!scanner.at_batch() || scanner.batch().transaction != id) continue;
    internal::Slice slice;
    const Pin* pin = nullptr;
    if (!scanner.Open(slice, pin)) break;
    Add(head.source, slice, scanner.batch().count, scanner.batch().has_headers, *pin);
  }
  Pass(*head.source.cursor, head.scanner);
  return scanner.status();
}

}  // namespace oncelog::engine
