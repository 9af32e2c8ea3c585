// Fills one Records from a view of the journal, without the store's lock.
#ifndef ONCELOG_ENGINE_READ_FETCH_H_
#define ONCELOG_ENGINE_READ_FETCH_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "engine/read/open_transactions.h"
#include "format/records_storage.h"
#include "storage/segments/scanner.h"

namespace oncelog::engine {

// One reader's place in one partition.
struct Cursor {
  // The records of a batch that did not fit into the last read. They are checked already.
  struct Rest {
    internal::Slice slice = {};
    std::size_t count = 0;
    bool has_headers = false;
    Offset end = 0;
    Pin pin = {};
  };

  // Moves past the entry that `scanner` has found.
  void Pass(const storage::Scanner& scanner) {
    next = scanner.end_offset();
    location = scanner.location_after();
  }

  Offset next = 0;
  std::optional<Offset> tombstone_horizon = {};  // As of its last read.
  storage::Location location = {};               // No entry past `rest` lies before it.
  Rest rest = {};
  std::unique_ptr<OpenTransactions> open = {};  // For kCommitOrder: those that it has passed.
};

// A partition to read, and how far.
struct Source {
  Cursor* cursor = nullptr;
  format::StreamId stream = 0;
  std::string_view topic = {};
  int partition = 0;
  Offset limit = 0;
  Offset from = 0;         // Where the cursor was when the fetch began.
  bool delivered = false;  // Set once it has added a record.
};

// Cursors move exactly as far as the records that were added account for. After an error there are
// no records, and no cursor has moved.
class Fetch {
 public:
  Fetch(const storage::View& view, Isolation isolation, int max_records, Records& records)
      : view_(view),
        isolation_(isolation),
        max_records_(static_cast<std::size_t>(max_records)),
        records_(records),
        out_(records) {}

  // Takes from the sources in turn; for kCommitOrder, in the order of the journal. An error that
  // comes after some records is left for the next read to meet.
  absl::Status From(absl::Span<Source> sources);

 private:
  friend class CommitOrder;

  bool full() const { return out_.size() >= max_records_ || bytes_ >= kMostBytes; }
  absl::Status Resume(Source& source);
  absl::Status InTurn(absl::Span<Source> sources);
  absl::Status InOffsetOrder(Source& source);
  void AddPlainBatches(Source& source, storage::Scanner& scanner);
  // Adds as much as fits of what the cursor has not passed, and moves the cursor.
  absl::Status AddBatch(Source& source, storage::Scanner& scanner);
  bool AddRest(Source& source);
  void Add(Source& source, const internal::Slice& slice, std::size_t count, bool has_headers,
           const Pin& pin);

  static constexpr std::size_t kMostBytes = 8 << 20;

  const storage::View& view_;
  const Isolation isolation_;
  const std::size_t max_records_;
  Records& records_;
  internal::RecordsAccess out_;
  std::size_t bytes_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_FETCH_H_
