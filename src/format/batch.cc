#include "format/batch.h"

#include "format/fields.h"
#include "oncelog/limits.h"

namespace oncelog::format {
namespace {

// Which optional fields follow. The codec takes the two bits above them.
enum BatchFlag : std::uint8_t {
  kBatchProducer = 1,
  kBatchTransaction = 2,
  kBatchHeldBack = 4,
  kBatchOtherTime = 8,
  kBatchSparse = 16,
  kBatchHeaders = 32,
};
constexpr int kCodecShift = 6;

bool IsWithinLimits(Offset first, int count, std::size_t bytes) {
  constexpr std::size_t kLeastRecordBytes = 3;
  return first >= 0 && first < kOffsetLimit && bytes <= limits::kBatchBytes && count >= 1 &&
         kLeastRecordBytes * static_cast<std::size_t>(count) <= bytes;
}

}  // namespace

[[gnu::flatten]] char* BatchHead::Put(char* out) const {
  using internal::PutVarint;
  char* const flags_at = out++;
  unsigned flags = static_cast<unsigned>(codec) << kCodecShift;
  if (has_headers) flags |= kBatchHeaders;
  const std::int64_t appended = append_time.time_since_epoch().count();
  out = PutVarint(PutVarint(PutVarint(PutVarint(out, stream), first), count), appended);
  if (producer) {
    flags |= kBatchProducer;
    out = PutVarint(PutVarint(PutVarint(out, producer->id), producer->epoch), sequence);
  } else if (transaction) {
    flags |= kBatchTransaction;
    out = PutVarint(PutVarint(out, *transaction), sequence);
  }
  if (stable != first) {
    flags |= kBatchHeldBack;
    out = PutVarint(out, first - stable);
  }
  if (max_time != append_time) {
    flags |= kBatchOtherTime;
    out = PutVarint(out, ZigzagDelta(appended, max_time.time_since_epoch().count()));
  }
  if (end != first + count) {
    flags |= kBatchSparse;
    out = PutVarint(out, end - first - count);
  }
  if (codec != Compression::kNone) out = internal::PutWord(PutVarint(out, raw_size), fingerprint);
  *flags_at = static_cast<char>(flags);
  return out;
}

bool BatchHead::Parse(const Frame& frame) {
  if (frame.head.empty()) return false;
  const unsigned flags = static_cast<unsigned char>(frame.head[0]);
  WireReader in(frame.head.substr(1));
  stream = in.Number();
  first = in.Number<Offset>();
  count = in.Number<int>();
  const auto appended = in.Number<std::int64_t>();
  producer.reset();
  transaction.reset();
  if ((flags & kBatchProducer) != 0) {
    producer = {in.Number<ProducerId>(), in.Number<Epoch>()};
  } else if ((flags & kBatchTransaction) != 0) {
    transaction = in.Number<TransactionId>();
  }
  sequence = producer || transaction ? in.Number<Sequence>() : 0;
  const Offset held_back = (flags & kBatchHeldBack) != 0 ? in.Number<Offset>() : 0;
  const std::uint64_t time_delta = (flags & kBatchOtherTime) != 0 ? in.Number() : 0;
  const Offset removed = (flags & kBatchSparse) != 0 ? in.Number<std::uint32_t>() : 0;
  codec = static_cast<Compression>(flags >> kCodecShift);
  const bool packed = codec != Compression::kNone;
  raw_size = packed ? in.Number<std::uint32_t>() : static_cast<std::uint32_t>(frame.body.size());
  fingerprint = packed ? in.Word() : frame.body_hash;
  if (!in.done() || !IsWithinLimits(first, count, raw_size) || held_back < 0 || held_back > first ||
      codec > Compression::kZstd) {
    return false;
  }
  end = first + count + removed;
  stable = first - held_back;
  append_time = Timestamp(Duration(appended));
  max_time = Timestamp(Duration(AddZigzag(appended, time_delta)));
  has_headers = (flags & kBatchHeaders) != 0;
  return true;
}

// Inlined into a reader's loop, it would run out of registers.
[[gnu::noinline, gnu::flatten]] bool PlainBatch::Parse(std::string_view bytes) {
  Frame frame;
  if (!SplitFrame(bytes, frame) || frame.type != FrameType::kBatch || frame.head.empty())
    return false;
  const unsigned flags = static_cast<unsigned char>(frame.head[0]);
  if ((flags & kBatchSparse) != 0 || flags >> kCodecShift != 0) return false;
  records = frame.body;
  size = frame.size;
  has_headers = (flags & kBatchHeaders) != 0;
  has_transaction = (flags & (kBatchProducer | kBatchTransaction)) == kBatchTransaction;
  WireReader in({frame.head.data() + 1, frame.head.size() - 1});
  stream = in.Number();
  first = in.Number<Offset>();
  count = in.Number<int>();
  append_time = in.Number<std::int64_t>();
  if (has_transaction) transaction = in.Number<TransactionId>();
  return in.ok() && IsWithinLimits(first, count, records.size());
}

}  // namespace oncelog::format
