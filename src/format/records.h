// Records inside a batch. Nothing in their bytes depends on when or where they were appended, so
// one hash serves as both checksum and fingerprint.
//
//   flags | key size + 1 | value size + 1 | [time delta] | [offset gap] | key | value | [headers]
//
// A size of 0 is null. Records::Iterator decodes the commonest shape inline.
#ifndef ONCELOG_FORMAT_RECORDS_H_
#define ONCELOG_FORMAT_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "oncelog/internal/wire.h"
#include "oncelog/record.h"
#include "oncelog/records.h"

struct oncelog::internal::DecodedRecord {
  std::string_view encoded = {};
  Offset offset = 0;
  Timestamp timestamp = {};
  std::optional<std::string_view> key = {};
  std::optional<std::string_view> value = {};
  std::uint32_t header_count = 0;
  bool own_time = false;  // Otherwise `timestamp` is the time of the append.

  // Takes it off the slice that it is the next record of.
  void PassIn(Slice& slice) const {
    if (own_time) slice.last_time = timestamp.time_since_epoch().count();
    slice.offset = offset + 1;
    slice.next = encoded.data() + encoded.size();
  }
};

namespace oncelog::format {

// What a batch's head and the rules need to know of its records.
struct RecordsSummary {
  std::size_t count = 0;
  std::size_t max_bytes = 0;            // No less than they take encoded.
  std::size_t largest = 0;              // Key, value and headers of the largest.
  std::size_t most_headers = 0;         // Of any one.
  Timestamp latest = Timestamp::min();  // Of those with a time of their own.
  bool any_untimed = false;
  bool any_null_key = false;

  // Returns the most that this record takes encoded.
  [[gnu::always_inline]] std::size_t Add(const Record& record) {
    std::size_t size =
        (record.key ? record.key->size() : 0) + (record.value ? record.value->size() : 0);
    std::size_t overhead = size < 16'383 ? 5 : 11;
    if (!record.headers.empty()) [[unlikely]] {
      for (const Header& header : record.headers) {
        size += header.name.size() + header.value.value_or("").size();
      }
      overhead += 5 + 10 * record.headers.size();
      most_headers = std::max(most_headers, record.headers.size());
    }
    if (record.timestamp) {
      overhead += internal::kMaxVarintBytes;
      latest = std::max(latest, *record.timestamp);
    }
    any_untimed |= !record.timestamp;
    any_null_key |= !record.key;
    largest = std::max(largest, size);
    ++count;
    max_bytes += size + overhead;
    return size + overhead;
  }
};

// Encodes the records of one batch, in order.
class RecordEncoder {
 public:
  // Returns the end of what it wrote. `gap` counts the offsets skipped before this record; if it is
  // not 0 it needs up to five bytes more than RecordsSummary allows.
  [[gnu::always_inline]] char* Put(char* out, const Record& record, Offset gap = 0) {
    if (record.timestamp || gap != 0 || !record.headers.empty()) [[unlikely]] {
      return PutFlagged(out, record, gap);
    }
    *out++ = 0;
    out = PutSize(PutSize(out, record.key), record.value);
    return PutBytes(PutBytes(out, record.key), record.value);
  }

 private:
  using Bytes = std::optional<std::string_view>;

  [[gnu::always_inline]] static char* PutSize(char* out, const Bytes& bytes) {
    return internal::PutVarint(out, bytes ? bytes->size() + 1 : 0);
  }

  // Most keys and values are so short that a call of memcpy would cost more than the copy.
  [[gnu::always_inline]] static char* PutBytes(char* out, const Bytes& bytes) {
    constexpr std::size_t kStep = 16;
    if (!bytes) return out;
    const char* const in = bytes->data();
    const std::size_t size = bytes->size();
    if (size >= kStep && size <= 16 * kStep) {
      for (std::size_t at = 0; at < size - kStep; at += kStep) {
        std::memcpy(out + at, in + at, kStep);
        asm("" : "+r"(at));  // Or the compiler turns the loop back into that call.
      }
      std::memcpy(out + size - kStep, in + size - kStep, kStep);
    } else if (size >= 8 && size < kStep) {
      CopyBothEnds<8>(out, in, size);
    } else if (size >= 4 && size < 8) {
      CopyBothEnds<4>(out, in, size);
    } else if (size != 0) {
      std::memcpy(out, in, size);
    }
    return out + size;
  }

  template <std::size_t kEnd>
  static void CopyBothEnds(char* out, const char* in, std::size_t size) {
    std::memcpy(out, in, kEnd);
    std::memcpy(out + size - kEnd, in + size - kEnd, kEnd);
  }

  char* PutFlagged(char* out, const Record& record, Offset gap);

  std::int64_t last_time_ = 0;
};

using internal::DecodedRecord;

// Takes the next record off `slice`, and adds its headers to `headers` if that is given.
// False at the end, and for a malformed record, which is left in the slice.
[[nodiscard]] bool TakeRecord(internal::Slice& slice, DecodedRecord& record,
                              std::vector<Header>* headers = nullptr);

// Adds the records that have headers, and those, up to any record that is malformed.
void DecodeHeaders(internal::Slice slice, std::vector<DecodedRecord>& records,
                   std::vector<Header>& headers);

// Takes up to `count` records off `slice`, and returns how many it took.
std::size_t SkipRecords(internal::Slice& slice, std::size_t count);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_RECORDS_H_
