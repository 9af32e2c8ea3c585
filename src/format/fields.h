// Encodes a struct as the list of its fields, so that one list defines both directions:
//
//   struct Trim {
//     StreamId stream;
//     Offset start;
//     static auto Fields(auto& self) { return std::tie(self.stream, self.start); }
//   };
//
// Numbers are varints; strings and containers but arrays start with their size, optionals with 0 or
// 1.
#ifndef ONCELOG_FORMAT_FIELDS_H_
#define ONCELOG_FORMAT_FIELDS_H_

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "oncelog/backend.h"
#include "oncelog/internal/wire.h"
#include "oncelog/types.h"

namespace oncelog::format {

using internal::WireReader;
using internal::WireWriter;

template <typename T>
inline constexpr bool kIsArray = false;
template <typename T, std::size_t kSize>
inline constexpr bool kIsArray<std::array<T, kSize>> = true;

template <typename T>
auto FieldsOf(T& value) {
  if constexpr (std::is_same_v<std::remove_const_t<T>, TopicOptions>) {
    return std::tie(value.partitions, value.compact, value.retention, value.retention_bytes,
                    value.compression, value.tombstone_retention);
  } else if constexpr (std::is_same_v<std::remove_const_t<T>, ProducerIdentity>) {
    return std::tie(value.id, value.epoch);
  } else if constexpr (requires { value.second; }) {
    return std::tie(value.first, value.second);
  } else {
    return T::Fields(value);
  }
}

template <typename T>
void Put(WireWriter& out, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    out.Number(value);
  } else if constexpr (requires { T::zero(); }) {
    out.Number(value.count());
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    Put(out, value.time_since_epoch());
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.Number(value.size());
    out.Bytes(value);
  } else if constexpr (requires { value.has_value(); }) {
    out.Number(value.has_value());
    if (value) Put(out, *value);
  } else if constexpr (kIsArray<T>) {
    for (const auto& element : value) Put(out, element);
  } else if constexpr (requires { value.begin(); }) {
    out.Number(value.size());
    for (const auto& element : value) Put(out, element);
  } else {
    std::apply([&](const auto&... field) { (Put(out, field), ...); }, FieldsOf(value));
  }
}

// Containers grow one element at a time, so a forged size allocates nothing.
template <typename T>
void Get(WireReader& in, T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = in.Number<T>();
  } else if constexpr (requires { T::zero(); }) {
    value = T(in.Number<typename T::rep>());
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    value = Timestamp(Duration(in.Number<Duration::rep>()));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.Bytes(in.Number());
  } else if constexpr (requires { value.has_value(); }) {
    value.reset();
    if (in.Number<bool>()) Get(in, value.emplace());
  } else if constexpr (kIsArray<T>) {
    for (auto& element : value) Get(in, element);
  } else if constexpr (requires { value.begin(); }) {
    value.clear();
    for (auto left = in.Number(); left > 0 && in.ok(); --left) {
      if constexpr (requires { typename T::mapped_type; }) {
        typename T::key_type key{};
        Get(in, key);
        Get(in, value[key]);
      } else if constexpr (requires { typename T::key_type; }) {
        typename T::key_type key{};
        Get(in, key);
        value.insert(value.end(), key);
      } else {
        Get(in, value.emplace_back());
      }
    }
  } else {
    std::apply([&](auto&... field) { (Get(in, field), ...); }, FieldsOf(value));
  }
}

template <typename T>
std::string Encode(const T& value) {
  std::string bytes;
  WireWriter out(bytes);
  Put(out, value);
  return bytes;
}

// False unless `bytes` are exactly one T.
template <typename T>
[[nodiscard]] bool Decode(std::string_view bytes, T& value) {
  WireReader in(bytes);
  Get(in, value);
  return in.done();
}

// Times may be anything, so their differences wrap.
inline std::int64_t WrappingSum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

// `to - from` with its sign in the lowest bit, so that small differences make short varints.
inline std::uint64_t ZigzagDelta(std::int64_t from, std::int64_t to) {
  const std::uint64_t delta = static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  return (delta << 1) ^ (0 - (delta >> 63));
}

inline std::int64_t AddZigzag(std::int64_t from, std::uint64_t zigzag) {
  return WrappingSum(from, static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1))));
}

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_FIELDS_H_
