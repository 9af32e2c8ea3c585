#include "format/records.h"

#include "format/fields.h"

namespace oncelog::format {
namespace {

enum RecordFlag : std::uint8_t { kRecordTime = 1, kRecordGap = 2, kRecordHeaders = 4 };

std::optional<std::string_view> TakeNullable(WireReader& in, std::uint64_t size_plus_one) {
  if (size_plus_one == 0) return std::nullopt;
  return in.Bytes(size_plus_one - 1);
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

bool TakeRecord(internal::Slice& slice, DecodedRecord& record, std::vector<Header>* headers) {
  WireReader in({slice.next, static_cast<std::size_t>(slice.end - slice.next)});
  const std::uint64_t flags = in.Number();
  const std::uint64_t key_size = in.Number();
  const std::uint64_t value_size = in.Number();
  record.own_time = (flags & kRecordTime) != 0;
  const std::int64_t time =
      record.own_time ? AddZigzag(slice.last_time, in.Number()) : slice.append_time;
  record.timestamp = Timestamp(Duration(time));
  record.offset = slice.offset + ((flags & kRecordGap) != 0 ? in.Number<std::uint32_t>() : 0);
  record.key = TakeNullable(in, key_size);
  record.value = TakeNullable(in, value_size);
  record.header_count = (flags & kRecordHeaders) != 0 ? in.Number() : 0;
  const std::size_t headers_before = headers != nullptr ? headers->size() : 0;
  for (std::size_t i = 0; i < record.header_count && in.ok(); ++i) {
    const Header header = {in.Bytes(in.Number()), TakeNullable(in, in.Number())};
    if (headers != nullptr) headers->push_back(header);
  }
  if (!in.ok() || flags >= 2 * kRecordHeaders) {
    if (headers != nullptr) headers->resize(headers_before);
    return false;
  }
  if (record.own_time) slice.last_time = time;
  slice.offset = record.offset + 1;
  slice.next = in.rest().data();
  return true;
}

std::size_t SkipRecords(internal::Slice& slice, std::size_t count) {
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
