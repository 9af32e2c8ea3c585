#include "format/frame.h"

#include <cstring>

#include "format/hash.h"

namespace oncelog::format {
namespace {

constexpr std::uint64_t kGuardMask = 0xffff;

std::uint64_t Binding(Place place, std::uint32_t size) {
  const std::uint64_t mixed = (place.salt ^ (place.position << 32 | size)) * 0x9e3779b97f4a7c15U;
  return mixed ^ (mixed >> 47);
}

// The guard, and above it the checksum of the type, the head and (through its hash) the body.
std::uint64_t CheckWord(const char* start, const char* body, std::uint64_t binding,
                        std::uint64_t body_hash) {
  const std::string_view covered(start + 12, static_cast<std::size_t>(body - start) - 12);
  return (Hash(covered, binding ^ body_hash) & ~kGuardMask) | (binding & kGuardMask);
}

template <typename T>
T LoadAt(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

std::uint32_t FrameBuilder::Finish(std::string_view body, std::uint64_t body_hash) const {
  const auto before_body = static_cast<std::size_t>(body.data() - start_);
  const auto size = static_cast<std::uint32_t>(before_body + body.size());
  start_[13] = static_cast<char>(before_body - Frame::kPrefixBytes);
  std::memcpy(start_, &size, sizeof size);
  internal::PutWord(start_ + 4, CheckWord(start_, body.data(), Binding(place_, size), body_hash));
  return size;
}

std::optional<std::uint32_t> PeekFrameSize(std::string_view bytes, Place place) {
  if (bytes.size() < Frame::kPrefixBytes) return std::nullopt;
  const auto size = LoadAt<std::uint32_t>(bytes.data());
  if (size <= Frame::kPrefixBytes) return std::nullopt;
  if (LoadAt<std::uint16_t>(bytes.data() + 4) != (Binding(place, size) & kGuardMask)) {
    return std::nullopt;
  }
  return size;
}

bool ParseFrame(std::string_view bytes, Place place, Frame& frame) {
  const std::optional<std::uint32_t> size = PeekFrameSize(bytes, place);
  if (!size || *size > bytes.size()) return false;
  const std::size_t head_size = static_cast<unsigned char>(bytes[13]);
  if (Frame::kPrefixBytes + head_size > *size) return false;
  const char* head = bytes.data() + Frame::kPrefixBytes;
  frame.size = *size;
  frame.type = static_cast<FrameType>(bytes[12]);
  frame.body = {head + head_size, *size - Frame::kPrefixBytes - head_size};
  frame.body_hash = Hash(frame.body);
  if (LoadAt<std::uint64_t>(bytes.data() + 4) !=
      CheckWord(bytes.data(), frame.body.data(), Binding(place, *size), frame.body_hash)) {
    return false;
  }
  internal::WireReader in({head, head_size});
  frame.unsynced = in.Number();
  frame.head = in.rest();
  return in.ok();
}

}  // namespace oncelog::format
