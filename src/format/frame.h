// The unit of the journal: a checksummed head and body.
//
//   u32 size | u16 guard | u48 checksum | u8 type | u8 head size | head | body
#ifndef ONCELOG_FORMAT_FRAME_H_
#define ONCELOG_FORMAT_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "format/hash.h"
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

  // What ties a frame of `size` bytes to this place. Its low 16 bits are the guard.
  std::uint64_t Binding(std::uint32_t size) const {
    const std::uint64_t mixed = (salt ^ (position << 32 | size)) * 0x9e3779b97f4a7c15U;
    return mixed ^ (mixed >> 47);
  }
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

// The guard, and above it the checksum of the type, the head and (through its hash) the body.
inline std::uint64_t CheckWord(const char* frame, const char* body, std::uint64_t binding,
                               std::uint64_t body_hash) {
  constexpr std::uint64_t kGuardMask = 0xffff;
  return (Hash({frame + 12, body}, binding ^ body_hash) & ~kGuardMask) | (binding & kGuardMask);
}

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
  [[gnu::always_inline]] std::uint32_t Finish(std::string_view body,
                                              std::uint64_t body_hash) const {
    const auto before_body = static_cast<std::size_t>(body.data() - start_);
    const auto size = static_cast<std::uint32_t>(before_body + body.size());
    start_[13] = static_cast<char>(before_body - Frame::kPrefixBytes);
    std::memcpy(start_, &size, sizeof size);
    internal::PutWord(start_ + 4, CheckWord(start_, body.data(), place_.Binding(size), body_hash));
    return size;
  }

 private:
  char* start_;
  char* head_;
  Place place_;
};

template <typename T>
T LoadAt(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The size of the frame that `bytes` start with, if its guard is right: a quick test that keeps a
// search through garbage from hashing much. Needs only the prefix.
inline std::optional<std::uint32_t> PeekFrameSize(std::string_view bytes, Place place) {
  if (bytes.size() < Frame::kPrefixBytes) return std::nullopt;
  const auto size = LoadAt<std::uint32_t>(bytes.data());
  const auto guard = static_cast<std::uint16_t>(place.Binding(size));
  if (size <= Frame::kPrefixBytes || LoadAt<std::uint16_t>(&bytes[4]) != guard) return std::nullopt;
  return size;
}

// Finds the parts of the frame that `bytes` start with. It checks no checksum.
[[nodiscard]] inline bool SplitFrame(std::string_view bytes, Frame& frame) {
  if (bytes.size() < Frame::kPrefixBytes) return false;
  frame.size = LoadAt<std::uint32_t>(bytes.data());
  frame.type = static_cast<FrameType>(bytes[12]);
  const std::size_t before_body = Frame::kPrefixBytes + static_cast<unsigned char>(bytes[13]);
  if (frame.size > bytes.size() || before_body > frame.size) return false;
  frame.body = {bytes.data() + before_body, frame.size - before_body};
  internal::WireReader in({bytes.data() + Frame::kPrefixBytes, frame.body.data()});
  frame.unsynced = in.Number();
  frame.head = in.rest();
  return in.ok();
}

// Whether the frame at `start` is whole, and belongs at `place`. It ends with `body`.
inline bool IsWhole(const char* start, std::string_view body, std::uint64_t body_hash,
                    Place place) {
  const std::uint64_t binding = place.Binding(LoadAt<std::uint32_t>(start));
  return LoadAt<std::uint64_t>(start + 4) == CheckWord(start, body.data(), binding, body_hash);
}

// False unless `bytes` start with a whole frame that belongs at `place`.
[[nodiscard]] inline bool ParseFrame(std::string_view bytes, Place place, Frame& frame) {
  if (!SplitFrame(bytes, frame)) return false;
  frame.body_hash = Hash(frame.body);
  return IsWhole(bytes.data(), frame.body, frame.body_hash, place);
}

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_FRAME_H_
