#include "engine/read/commit_order.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/status.h"

namespace oncelog::engine {

absl::Status CommitOrder::From(absl::Span<Source> sources) {
  std::vector<Head> heads;
  heads.reserve(sources.size());
  for (Source& source : sources) {
    source.topic = fetch_.out_.Keep(source.topic);
    RETURN_IF_ERROR(fetch_.Resume(source));
    if (fetch_.full()) return absl::OkStatus();
    const storage::Location known = source.cursor->location;
    const bool is_current = storage::OrdinalOf(fetch_.view_, known).has_value();
    heads.push_back({{is_current ? known : storage::Location(), source.stream}, &source});
  }
  std::ranges::make_heap(heads, std::greater(), &Head::order);
  // The markers of one commit share a frame, so they come off the heap together.
  for (storage::Location last;
       !heads.empty() && (!fetch_.full() || heads[0].order.first == last);) {
    std::ranges::pop_heap(heads, std::greater(), &Head::order);
    Head& head = heads.back();
    if (head.scanner != nullptr) {
      last = head.order.first;
      RETURN_IF_ERROR(head.scanner->at_batch() ? fetch_.AddBatch(*head.source, *head.scanner)
                                               : AddTransaction(head));
      if (head.source->cursor->rest.count > 0) break;
    }
    ASSIGN_OR_RETURN(const bool is_found, Advance(head));
    if (is_found) {
      std::ranges::push_heap(heads, std::greater(), &Head::order);
    } else {
      heads.pop_back();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CommitOrder::Advance(Head& head) {
  const Source& source = *head.source;
  Cursor& cursor = *source.cursor;
  if (cursor.next >= source.limit) return false;
  if (head.scanner == nullptr) {
    head.scanner = std::make_unique<storage::Scanner>(
        fetch_.view_, source.stream, cursor.next, cursor.location,
        storage::ScanPlan{.limit = source.limit, .ends = &ends_});
  }
  if (cursor.open == nullptr) cursor.open = std::make_unique<OpenTransactions>(cursor.next);
  storage::Scanner& scanner = *head.scanner;
  while (cursor.next < source.limit && scanner.Next() && scanner.first_offset() < source.limit) {
    if (scanner.at_batch() ? !scanner.batch().transaction : scanner.end().committed()) {
      head.order.first = cursor.location = scanner.location();
      return true;
    }
    cursor.open->Note(scanner);
    cursor.Pass(scanner);
  }
  RETURN_IF_ERROR(scanner.status());
  cursor.next = source.limit;
  return false;
}

absl::Status CommitOrder::AddTransaction(Head& head) {
  Source& source = *head.source;
  OpenTransactions& open = *source.cursor->open;
  const TransactionId id = head.scanner->end().transaction;
  const format::Marker& marker = head.scanner->marker();
  if (marker.first() < open.since()) RETURN_IF_ERROR(LookBack(source, marker.first()));
  for (const OpenTransactions::Stretch& stretch : open.Take(id, marker)) {
    storage::Scanner scanner(
        fetch_.view_, source.stream, stretch.first, stretch.location,
        {.limit = stretch.end, .likely = stretch.end - stretch.first, .needs_markers = false});
    for (Offset next = stretch.first; next < stretch.end && scanner.Next();) {
      next = scanner.end_offset();
      if (!scanner.at_batch() || scanner.batch().transaction != id) continue;
      if (scanner.first_offset() >= stretch.end) break;
      if (!scanner.Open()) break;
      const format::BatchHead& batch = scanner.batch();
      fetch_.Add(source, scanner.slice(), batch.count, batch.has_headers, scanner.pin());
    }
    RETURN_IF_ERROR(scanner.status());
  }
  source.cursor->Pass(*head.scanner);
  return absl::OkStatus();
}

// Learns of the batches back to offset `to`, for a reader who started after a transaction began.
absl::Status CommitOrder::LookBack(const Source& source, Offset to) {
  OpenTransactions& open = *source.cursor->open;
  OpenTransactions earlier(to);
  storage::Scanner scanner(fetch_.view_, source.stream, to, {},
                           {.limit = open.since(), .ends = &ends_});
  // A batch that reaches past since() was noted already.
  while (scanner.Next() && scanner.end_offset() <= open.since()) earlier.Note(scanner);
  RETURN_IF_ERROR(scanner.status());
  open.Prepend(earlier);
  return absl::OkStatus();
}

}  // namespace oncelog::engine
