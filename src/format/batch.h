// The head of a kBatch frame. Its body is records (records.h), compressed or not.
#ifndef ONCELOG_FORMAT_BATCH_H_
#define ONCELOG_FORMAT_BATCH_H_

#include <cstdint>
#include <optional>

#include "format/frame.h"
#include "oncelog/records.h"
#include "oncelog/types.h"

namespace oncelog::format {

// No offset reaches this, so sums of two cannot overflow.
inline constexpr Offset kOffsetLimit = Offset{1} << 62;

struct BatchHead {
  StreamId stream = 0;
  Offset first = 0;
  Offset end = 0;  // After its last offset: `first + count`, until compaction removes records.
  int count = 0;
  Offset stable = 0;  // The partition's last stable offset just before it.
  Timestamp append_time = {};
  Timestamp max_time = {};  // The latest in the partition so far, which makes time searchable.
  // At most one of these two, and with it the sequence.
  std::optional<ProducerIdentity> producer = {};
  std::optional<TransactionId> transaction = {};
  Sequence sequence = 0;
  bool has_headers = false;
  Compression codec = Compression::kNone;
  std::uint32_t raw_size = 0;     // Of the records before compression.
  std::uint64_t fingerprint = 0;  // Their hash. Stored only where it differs from the body's.

  // Writes it, and returns the end of what it wrote.
  char* Put(char* out) const;

  // False if the frame, which must be a kBatch, is malformed.
  [[nodiscard]] bool Parse(const Frame& frame);

  // The batch's records, ready to decode. `records` is its body after decompression.
  internal::Slice Open(std::string_view records) const {
    return {.next = records.data(),
            .end = records.data() + records.size(),
            .offset = first,
            .append_time = append_time.time_since_epoch().count(),
            .transaction = transaction};
  }
};

// As much of the head as a reader needs, of a batch that is neither compressed nor compacted.
struct PlainBatch {
  StreamId stream = 0;
  Offset first = 0;
  int count = 0;
  std::int64_t append_time = 0;
  bool has_headers = false;
  bool has_transaction = false;
  TransactionId transaction = {};
  std::string_view records = {};
  std::uint32_t size = 0;  // Of the frame.

  // Takes the frame that `bytes` start with, which is not to be believed until it is verified.
  // False for any other kind of frame, and for one that is malformed.
  [[nodiscard]] bool Parse(std::string_view bytes);

  // Fills in a new `slice`.
  void Open(internal::Slice& slice) const {
    slice.next = records.data();
    slice.end = records.data() + records.size();
    slice.offset = first;
    slice.append_time = append_time;
    if (has_transaction) slice.transaction.emplace(transaction);
  }
};

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_BATCH_H_
