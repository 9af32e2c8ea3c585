// The unit of the journal: a checksummed head and body.
//
//   u32 size | u16 guard | u48 checksum | u8 type | u8 head size | head | body
#ifndef ONCELOG_FORMAT_FRAME_H_
#define ONCELOG_FORMAT_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "oncelog/internal/wire.h"

namespace oncelog::format {

// Names a partition within a log, and is never reused.
using StreamId = std::uint64_t;

enum class FrameType : std::uint8_t {
  kBatch = 1,
  kEnd,
  kBegin,
  kPrepare,
  kSetOffsets,
  kSetBookmark,
  kDeleteGroup,
  kReserveIds,
  kOpenProducer,
  kInitHolder,
  kRetireProducers,
  kPutTopic,
  kDeleteTopic,
  kTrim,
  kCompacted,
};

// Where a frame lies. It passes its checks nowhere else, so neither stale bytes nor a frame inside
// a user's value can pass for one.
struct Place {
  std::uint64_t salt = 0;
  std::uint64_t position = 0;  // In the file.
};

struct Frame {
  static constexpr std::size_t kPrefixBytes = 14;
  static constexpr std::size_t kMaxHeadBytes = 160;
  static constexpr std::size_t kMaxOverhead = kPrefixBytes + kMaxHeadBytes;

  FrameType type = FrameType::kBatch;
  std::uint32_t size = 0;
  std::uint64_t unsynced = 0;  // When it was written, all but so many bytes before it were durable.
  std::string_view head = {};  // After `unsynced`.
  std::string_view body = {};
  std::uint64_t body_hash = 0;
};

// Builds a frame in place, front to back.
class FrameBuilder {
 public:
  // `out` must have room for the body and Frame::kMaxOverhead.
  FrameBuilder(char* out, Place place, FrameType type, std::uint64_t unsynced)
      : start_(out), place_(place) {
    out[12] = static_cast<char>(type);
    head_ = internal::PutVarint(out + Frame::kPrefixBytes, unsynced);
  }

  // Where the head goes; the body follows it directly.
  char* head() const { return head_; }

  // Returns the frame's size. `body_hash` is Hash(body).
  std::uint32_t Finish(std::string_view body, std::uint64_t body_hash) const;

 private:
  char* start_;
  char* head_;
  Place place_;
};

// The size of the frame that `bytes` start with, if its guard is right: a quick test that keeps a
// search through garbage from hashing much. Needs only the prefix.
std::optional<std::uint32_t> PeekFrameSize(std::string_view bytes, Place place);

// False unless `bytes` start with a whole frame that belongs at `place`.
[[nodiscard]] bool ParseFrame(std::string_view bytes, Place place, Frame& frame);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_FRAME_H_
