#include "format/records.h"

#include "format/fields.h"

namespace oncelog::format {
namespace {

enum RecordFlag : std::uint8_t { kRecordTime = 1, kRecordGap = 2, kRecordHeaders = 4 };

void TakeNullable(WireReader& in, std::uint64_t size_plus_one,
                  std::optional<std::string_view>& bytes) {
  if (size_plus_one == 0) return bytes.reset();
  const std::string_view taken = in.Bytes(size_plus_one - 1);
  bytes.emplace(taken.data(), taken.size());
}

}  // namespace

char* RecordEncoder::PutFlagged(char* out, const Record& record, Offset gap) {
  using internal::PutVarint;
  *out++ = static_cast<char>((record.timestamp ? kRecordTime : 0) | (gap != 0 ? kRecordGap : 0) |
                             (record.headers.empty() ? 0 : kRecordHeaders));
  out = PutSize(PutSize(out, record.key), record.value);
  if (record.timestamp) {
    const std::int64_t time = record.timestamp->time_since_epoch().count();
    out = PutVarint(out, ZigzagDelta(last_time_, time));
    last_time_ = time;
  }
  if (gap != 0) out = PutVarint(out, gap);
  out = PutBytes(PutBytes(out, record.key), record.value);
  if (!record.headers.empty()) out = PutVarint(out, record.headers.size());
  for (const Header& header : record.headers) {
    out = PutBytes(PutVarint(out, header.name.size()), header.name);
    out = PutBytes(PutSize(out, header.value), header.value);
  }
  return out;
}

[[gnu::flatten]] bool TakeRecord(internal::Slice& slice, DecodedRecord& record,
                                 std::vector<Header>* headers) {
  WireReader in({slice.next, slice.end});
  const std::uint64_t flags = in.Number();
  const std::uint64_t key_size = in.Number();
  const std::uint64_t value_size = in.Number();
  record.own_time = (flags & kRecordTime) != 0;
  record.timestamp = Timestamp(
      Duration(record.own_time ? AddZigzag(slice.last_time, in.Number()) : slice.append_time));
  record.offset = slice.offset + ((flags & kRecordGap) != 0 ? in.Number<std::uint32_t>() : 0);
  TakeNullable(in, key_size, record.key);
  TakeNullable(in, value_size, record.value);
  const std::uint32_t count = (flags & kRecordHeaders) != 0 ? in.Number<std::uint32_t>() : 0;
  record.header_count = count;
  std::uint32_t taken = 0;
  for (Header unwanted; taken < count && in.ok(); ++taken) {
    Header& header = headers != nullptr ? headers->emplace_back() : unwanted;
    header.name = in.Bytes(in.Number());
    TakeNullable(in, in.Number(), header.value);
  }
  if (!in.ok() || flags >= 2 * kRecordHeaders) [[unlikely]] {
    if (headers != nullptr) headers->resize(headers->size() - taken);
    return false;
  }
  record.encoded = {slice.next, in.rest().data()};
  record.PassIn(slice);
  return true;
}

[[gnu::flatten]] void DecodeHeaders(internal::Slice slice, std::vector<DecodedRecord>& records,
                                    std::vector<Header>& headers) {
  for (bool is_taken = true; is_taken && slice.next != slice.end;) {
    is_taken = TakeRecord(slice, records.emplace_back(), &headers);
    if (!is_taken || records.back().header_count == 0) records.pop_back();
  }
}

[[gnu::flatten]] std::size_t SkipRecords(internal::Slice& slice, std::size_t count) {
  std::size_t taken = 0;
  while (taken < count) {
    // Records without flags and with one-byte sizes need no decoding.
    const char* next = slice.next;
    const std::size_t before = taken;
    for (; taken < count && slice.end - next >= 3 && next[0] == 0; ++taken) {
      const std::ptrdiff_t key = static_cast<signed char>(next[1]) - 1;
      const std::ptrdiff_t value = static_cast<signed char>(next[2]) - 1;
      if ((key | value) < 0 || 3 + key + value > slice.end - next) break;
      next += 3 + key + value;
    }
    slice.next = next;
    slice.offset += static_cast<Offset>(taken - before);
    DecodedRecord record;
    if (taken == count || !TakeRecord(slice, record)) break;
    ++taken;
  }
  return taken;
}

}  // namespace oncelog::format
