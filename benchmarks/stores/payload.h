// The records that every trial writes, and the check that they came back.
#ifndef ONCELOG_BENCHMARKS_STORES_PAYLOAD_H_
#define ONCELOG_BENCHMARKS_STORES_PAYLOAD_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "oncelog/record.h"
#include "oncelog/records.h"

namespace oncelog::bench {

inline constexpr int kKeyBytes = 16;
inline constexpr int kValueBytes = 100;
inline constexpr int kRecordBytes = kKeyBytes + kValueBytes;

// A count and a sum, in any order, over both ends of each value.
struct Digest {
  std::int64_t records = 0;
  std::uint64_t sum = 0;

  void AddValue(std::string_view value) {
    std::uint64_t head = 0;
    std::uint64_t tail = 0;
    std::memcpy(&head, value.data(), sizeof head);
    std::memcpy(&tail, value.data() + value.size() - sizeof tail, sizeof tail);
    ++records;
    sum += head ^ tail;
  }
  // Keys and values, end to end.
  void AddPacked(std::string_view bytes) {
    for (std::size_t at = kKeyBytes; at < bytes.size(); at += kRecordBytes) {
      AddValue({bytes.data() + at, kValueBytes});
    }
  }
  void Add(const Records& batch) {
    Digest local;  // Stays in registers.
    for (const StoredRecord& record : batch) local.AddValue(*record.value);
    *this += local;
  }
  void operator+=(const Digest& other) {
    records += other.records;
    sum += other.sum;
  }
  bool operator==(const Digest&) const = default;
};

// Fails the trial unless they are equal.
void RequireReadBack(const Digest& read, const Digest& written);

// An endless, repeating series of incompressible records.
class Payload {
 public:
  static constexpr int kPeriod = 128;
  static constexpr int kLargestBatch = 1000;

  Payload();
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  absl::Span<const Record> Batch(std::int64_t first, int count) const {
    return {&records_[first & (kPeriod - 1)], static_cast<std::size_t>(count)};
  }
  std::string_view Packed(std::int64_t first, int count) const {
    return {&bytes_[(first & (kPeriod - 1)) * kRecordBytes],
            static_cast<std::size_t>(count) * kRecordBytes};
  }
  Digest DigestOf(std::int64_t first, std::int64_t count) const;

 private:
  std::string bytes_;
  std::vector<Record> records_;
};

inline const Payload kPayload;

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_PAYLOAD_H_
