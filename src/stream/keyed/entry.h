// What keyed state is made of.
#ifndef ONCELOG_STREAM_KEYED_ENTRY_H_
#define ONCELOG_STREAM_KEYED_ENTRY_H_

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

#include "oncelog/internal/wire.h"
#include "oncelog/types.h"
#include "stream/arena.h"

namespace oncelog::stream {

// The first byte of a key; the rest is its name. No topic's name has any of these bytes.
enum class Kind : char {
  kClock = '#',    // The only one has no name. Its value is the record time, in decimal.
  kValue = '/',    // A handler's.
  kRequest = '=',  // An Inbox remembers it until it is due.
  kTimer = '@',
};

// Views of another's bytes.
struct Entry {
  Kind kind() const { return static_cast<Kind>(key.front()); }
  std::string_view name() const { return key.substr(1); }
  // An entry that has expired is gone at once for its readers, though it is erased only later.
  bool IsLiveAt(Timestamp now) const { return value && !(due && *due <= now); }

  std::string_view key = {};
  MaybeBytes value = {};              // None: the key is erased.
  std::optional<Timestamp> due = {};  // When a timer fires, or any other entry expires.
};

// A time as the state topic has it: milliseconds since 1970, in decimal.
inline std::optional<Timestamp> ParseTime(std::string_view text) {
  Duration::rep count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return Timestamp(Duration(count));
}

// `time + wait`, for any wait from 0 up that a user may pass.
inline Timestamp Later(Timestamp time, Duration wait) {
  return time > Timestamp::max() - wait ? Timestamp::max() : time + wait;
}

// A copy of an entry in one allocation, since there may be millions: the key's size, the key, the
// value's size with two flags, the value, and the due time if there is one.
class PackedEntry {
 public:
  explicit PackedEntry(const Entry& entry);

  // The bytes stay in place when the object moves, and are all that KeyAt() and Unpack() need.
  const char* bytes() const { return bytes_.get(); }
  std::string_view key() const { return KeyAt(bytes()); }
  Entry operator*() const { return Unpack(bytes()); }

  static std::string_view KeyAt(const char* bytes) {
    const std::size_t size = TakeNumber(bytes);
    return {bytes, size};
  }
  static Entry Unpack(const char* bytes);

 private:
  enum Flags : std::uint8_t { kHasValue = 1, kHasDue = 2, kFlagBits = 2 };

  static std::size_t TakeNumber(const char*& bytes) {
    std::size_t number = 0;
    for (int shift = 0;; shift += 7) {
      const std::size_t byte = static_cast<unsigned char>(*bytes++);
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) return number;
    }
  }

  std::unique_ptr<char[]> bytes_;
};

inline PackedEntry::PackedEntry(const Entry& entry) {
  const auto size_of = [](std::size_t number) { return (std::bit_width(number | 1) + 6) / 7; };
  const std::string_view value = entry.value.value_or("");
  const std::size_t value_head =
      value.size() << kFlagBits | (entry.value ? kHasValue : 0) | (entry.due ? kHasDue : 0);
  bytes_ = std::make_unique_for_overwrite<char[]>(size_of(entry.key.size()) + entry.key.size() +
                                                  size_of(value_head) + value.size() +
                                                  (entry.due ? sizeof(Timestamp) : 0));
  char* out = internal::PutVarint(bytes_.get(), entry.key.size());
  out = internal::PutVarint(std::ranges::copy(entry.key, out).out, value_head);
  out = std::ranges::copy(value, out).out;
  if (entry.due) std::memcpy(out, &*entry.due, sizeof(Timestamp));
}

inline Entry PackedEntry::Unpack(const char* bytes) {
  Entry entry = {KeyAt(bytes)};
  bytes = entry.key.data() + entry.key.size();
  const std::size_t head = TakeNumber(bytes);
  if ((head & kHasValue) != 0) entry.value.emplace(bytes, head >> kFlagBits);
  if ((head & kHasDue) != 0) {
    std::memcpy(&entry.due.emplace(), bytes + (head >> kFlagBits), sizeof(Timestamp));
  }
  return entry;
}

// One without a value for null.
inline Entry EntryAt(const PackedEntry* packed) { return packed != nullptr ? **packed : Entry(); }

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_ENTRY_H_
