// Kafka's record batches, in format 2: reading a producer's, and writing those of a fetch.
#ifndef ONCELOG_BROKER_WIRE_RECORD_BATCH_H_
#define ONCELOG_BROKER_WIRE_RECORD_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/wire/api.h"
#include "oncelog/record.h"

namespace oncelog::broker {

struct BatchHeader {
  static constexpr std::int16_t kCodecBits = 7;
  static constexpr std::int16_t kLogAppendTime = 1 << 3;  // All records have max_timestamp.
  static constexpr std::int16_t kTransactional = 1 << 4;
  static constexpr std::int16_t kControl = 1 << 5;
  static constexpr std::size_t kLengthEnd = 12;  // `length` counts the bytes from here on.
  static constexpr std::size_t kCrcEnd = 21;     // `crc` covers those from here on.
  static constexpr std::size_t kBytes = 61;

  Offset base_offset = 0;
  std::int32_t length = 0;
  std::int32_t leader_epoch = -1;
  std::int8_t format = 2;
  std::uint32_t crc = 0;
  std::int16_t attributes = 0;
  std::int32_t last_offset_delta = 0;
  std::int64_t base_timestamp = -1;
  std::int64_t max_timestamp = -1;
  WireProducer producer = {};
  std::int32_t base_sequence = -1;
  std::int32_t count = 0;
  void Fields(auto& io) {
    io(base_offset, length, leader_epoch, format, crc, attributes, last_offset_delta,
       base_timestamp, max_timestamp, producer.id, producer.epoch, base_sequence, count);
  }
};

// Appends a batch of these encoded records, and fills in its length and checksum.
void AppendBatch(BatchHeader header, std::string_view records, std::string& out);

// The records point into the bytes that were parsed, and into the other members.
struct ParsedBatch {
  BatchHeader header = {};
  std::vector<Record> records = {};
  std::vector<Header> record_headers = {};
  std::unique_ptr<std::string> decompressed = {};
};

// `bytes` must be exactly one batch, of the kind that a producer may send.
// Errors: kCorrupt for damage; kInvalidArgument for another kind; kTooLarge; those of Decompress().
absl::StatusOr<ParsedBatch> ParseBatch(std::string_view bytes, std::size_t most_decompressed);

// Writes one partition's records, in the order of their offsets, as plain uncompressed batches.
class BatchWriter {
 public:
  explicit BatchWriter(bool log_append_time) : log_append_time_(log_append_time) {}

  // False, and adds nothing, if the result would pass `most_bytes`.
  bool Add(const StoredRecord& record, std::size_t most_bytes);

  // A commit marker, which clients pass without showing it.
  void AddMarker(Offset offset);

  bool empty() const { return out_.empty() && records_.empty(); }
  std::string Finish() &&;

 private:
  void EndBatch();

  const bool log_append_time_;
  std::string out_;
  BatchHeader header_;  // Of the batch being filled, if that has a count.
  std::string records_;
  std::string scratch_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_RECORD_BATCH_H_
