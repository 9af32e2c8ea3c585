#include "broker/wire/record_batch.h"

#include <algorithm>
#include <utility>

#include "base/checks.h"
#include "base/status.h"
#include "broker/wire/compression.h"
#include "broker/wire/crc32c.h"

namespace oncelog::broker {
namespace {

// Each takes ten times its least size on the wire in memory.
constexpr std::size_t kMostRecordsAndHeaders = 1'000'000;

// Timestamps are any 64-bit numbers, so sums and differences wrap, as they do in Java.
std::int64_t WrappingSum(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a + b);
}

std::optional<std::string_view> TakeField(Decoder& in) {
  const std::int64_t size = in.Zigzag();
  return size == -1 ? std::nullopt : std::optional(in.Take(size));
}

void PutField(Encoder& out, std::optional<std::string_view> field) {
  out.Zigzag(field ? std::ssize(*field) : -1);
  out.Put(field.value_or(""));
}

absl::Status Malformed(const char* what) {
  return Fail(Error::kCorrupt, "a batch %s; the client or a proxy has damaged it", what);
}

absl::Status CheckHeader(const BatchHeader& header, std::string_view bytes) {
  constexpr std::size_t kFormatAt = 16;  // The same in every format.
  if (bytes.size() > kFormatAt && bytes[kFormatAt] != BatchHeader().format) {
    return MakeError(Error::kInvalidArgument,
                     "a batch is not in format 2; set the client to Kafka 0.11 or later");
  }
  const std::int64_t size = header.length + static_cast<std::int64_t>(BatchHeader::kLengthEnd);
  if (bytes.size() < BatchHeader::kBytes || size > std::ssize(bytes)) {
    return Malformed("is cut short");
  }
  if (size < std::ssize(bytes)) {
    return MakeError(Error::kInvalidArgument, "bytes follow a batch; send one to a partition");
  }
  if (header.crc != Crc32c(bytes.substr(BatchHeader::kCrcEnd))) {
    return Malformed("fails its checksum");
  }
  if ((header.attributes & BatchHeader::kControl) != 0 || header.count <= 0 ||
      header.last_offset_delta != header.count - 1) {
    return MakeError(Error::kInvalidArgument,
                     "a batch is a marker, is empty or has gaps; only a broker may write those");
  }
  return absl::OkStatus();
}

absl::Status ParseRecords(std::string_view bytes, ParsedBatch& batch) {
  std::vector<std::size_t> header_counts;
  Decoder all(bytes);
  for (int index = 0; index < batch.header.count; ++index) {
    Decoder in(all.Take(all.Zigzag()));
    Record& record = batch.records.emplace_back();
    in.Take(1);  // Attributes, of which there are none.
    record.timestamp = Timestamp(Duration(WrappingSum(batch.header.base_timestamp, in.Zigzag())));
    if (in.Zigzag() != index) in.Fail();
    record.key = TakeField(in);
    record.value = TakeField(in);
    const auto headers = static_cast<std::size_t>(in.Zigzag());
    if (headers > in.rest().size()) return Malformed("has a malformed record");
    RETURN_IF_ERROR(CheckLimit(batch.records.size() + batch.record_headers.size() + headers,
                               kMostRecordsAndHeaders, "records and headers in a batch",
                               "send smaller batches"));
    header_counts.push_back(headers);
    for (std::size_t i = 0; i < headers; ++i) {
      batch.record_headers.push_back({in.Take(in.Zigzag()), TakeField(in)});
    }
    if (!in.ok() || !in.rest().empty()) return Malformed("has a malformed record");
  }
  if (!all.rest().empty()) return Malformed("has more records than it counts");
  // Only now have the headers stopped moving.
  absl::Span<const Header> unclaimed = batch.record_headers;
  for (std::size_t i = 0; i < batch.records.size(); ++i) {
    batch.records[i].headers = unclaimed.first(header_counts[i]);
    unclaimed.remove_prefix(header_counts[i]);
  }
  return absl::OkStatus();
}

}  // namespace

void AppendBatch(BatchHeader header, std::string_view records, std::string& out) {
  const std::size_t covered = out.size() + BatchHeader::kCrcEnd;
  header.length =
      static_cast<std::int32_t>(BatchHeader::kBytes - BatchHeader::kLengthEnd + records.size());
  Encoder encoder(out);
  encoder(header);
  encoder.Put(records);
  encoder.Overwrite(covered - sizeof header.crc, Crc32c(std::string_view(out).substr(covered)));
}

absl::StatusOr<ParsedBatch> ParseBatch(std::string_view bytes, std::size_t most_decompressed) {
  ParsedBatch batch;
  Decoder in(bytes);
  in(batch.header);
  RETURN_IF_ERROR(CheckHeader(batch.header, bytes));
  const Codec codec{batch.header.attributes & BatchHeader::kCodecBits};
  if (codec != Codec::kNone) {
    ASSIGN_OR_RETURN(std::string records, Decompress(codec, in.rest(), most_decompressed));
    batch.decompressed = std::make_unique<std::string>(std::move(records));
  }
  RETURN_IF_ERROR(ParseRecords(batch.decompressed ? *batch.decompressed : in.rest(), batch));
  return batch;
}

bool BatchWriter::Add(const StoredRecord& record, std::size_t most_bytes) {
  const std::int64_t time = record.timestamp.time_since_epoch().count();
  if (record.offset - header_.base_offset >= INT32_MAX ||
      (log_append_time_ && time != header_.max_timestamp)) {
    EndBatch();
  }
  if (header_.count == 0) {
    header_.base_offset = record.offset;
    header_.base_timestamp = header_.max_timestamp = time;
    if (log_append_time_) header_.attributes |= BatchHeader::kLogAppendTime;
  }
  scratch_.clear();
  Encoder body(scratch_);
  body.Fixed(std::int8_t{0});
  body.Zigzag(WrappingSum(time, -static_cast<std::uint64_t>(header_.base_timestamp)));
  body.Zigzag(record.offset - header_.base_offset);
  PutField(body, record.key);
  PutField(body, record.value);
  body.Zigzag(std::ssize(record.headers));
  for (const Header& header : record.headers) {
    PutField(body, header.name);
    PutField(body, header.value);
  }
  const std::size_t before = records_.size();
  Encoder records(records_);
  PutField(records, scratch_);
  if (out_.size() + BatchHeader::kBytes + records_.size() > most_bytes) {
    records_.resize(before);
    return false;
  }
  ++header_.count;
  header_.last_offset_delta = static_cast<std::int32_t>(record.offset - header_.base_offset);
  header_.max_timestamp = std::max(header_.max_timestamp, time);
  return true;
}

void BatchWriter::AddMarker(Offset offset) {
  constexpr std::string_view kCommit("\0\0\0\1", 4);           // Version 0, type 1.
  constexpr std::string_view kCoordinator("\0\0\0\0\0\0", 6);  // Version 0, epoch 0.
  EndBatch();
  Add({.offset = offset, .key = kCommit, .value = kCoordinator}, SIZE_MAX);
  header_.attributes = BatchHeader::kControl | BatchHeader::kTransactional;
  header_.producer = {0, 0};
  EndBatch();
}

void BatchWriter::EndBatch() {
  if (header_.count > 0) AppendBatch(header_, records_, out_);
  header_ = {};
  records_.clear();
}

std::string BatchWriter::Finish() && {
  EndBatch();
  return std::move(out_);
}

}  // namespace oncelog::broker
