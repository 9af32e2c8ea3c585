// Not public API. Numbers as bytes: varints, seven bits a byte with the low bits first, and
// little-endian words.
#ifndef ONCELOG_INTERNAL_WIRE_H_
#define ONCELOG_INTERNAL_WIRE_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace oncelog::internal {

static_assert(std::endian::native == std::endian::little, "oncelog needs a little-endian machine");

inline constexpr std::size_t kMaxVarintBytes = 10;

// Returns the end of what it wrote.
template <typename T>
char* PutVarint(char* out, T number) {
  auto bits = static_cast<std::uint64_t>(number);
#pragma GCC unroll 9
  for (int i = 0; i < 9; ++i, bits >>= 7) {
    if (bits < 0x80) break;
    *out++ = static_cast<char>(bits | 0x80);
  }
  *out++ = static_cast<char>(bits);
  return out;
}

inline char* PutWord(char* out, std::uint64_t word) {
  std::memcpy(out, &word, sizeof word);
  return out + sizeof word;
}

class WireWriter {
 public:
  explicit WireWriter(std::string& out) : out_(&out) {}

  template <typename T>
  void Number(T number) {
    auto bits = static_cast<std::uint64_t>(number);
    for (; bits >= 0x80; bits >>= 7) out_->push_back(static_cast<char>(bits | 0x80));
    out_->push_back(static_cast<char>(bits));
  }

  void Word(std::uint64_t word) {
    std::array<char, sizeof word> bytes{};
    PutWord(bytes.data(), word);
    out_->append(bytes.data(), bytes.size());
  }

  void Bytes(std::string_view bytes) { out_->append(bytes); }

 private:
  std::string* out_;
};

// Never reads past its input. After a failure it gives zeros, so callers check once, at the end.
class WireReader {
 public:
  explicit WireReader(std::string_view in) : next_(in.data()), end_(in.data() + in.size()) {}

  template <typename T = std::uint64_t>
  T Number() {
    std::uint64_t bits = 0;
#pragma GCC unroll 10
    for (int shift = 0; shift < 64; shift += 7) {
      if (next_ == end_) [[unlikely]]
        break;
      // The byte before has left its top bit where this one's lowest goes.
      const std::uint64_t byte = static_cast<unsigned char>(*next_++);
      bits += (shift == 0 ? byte : byte - 1) << shift;
      if (byte >= 0x80) continue;
      if (static_cast<std::uint64_t>(static_cast<T>(bits)) != bits) [[unlikely]]
        break;
      return static_cast<T>(bits);
    }
    Fail();
    return T{};
  }

  std::uint64_t Word() {
    std::uint64_t word = 0;
    const std::string_view bytes = Bytes(sizeof word);
    if (ok_) std::memcpy(&word, bytes.data(), sizeof word);
    return word;
  }

  std::string_view Bytes(std::uint64_t size) {
    if (size > rest().size()) {
      Fail();
      return {};
    }
    const std::string_view bytes(next_, size);
    next_ += size;
    return bytes;
  }

  void Fail() {
    ok_ = false;
    next_ = end_;
  }

  std::string_view rest() const { return {next_, static_cast<std::size_t>(end_ - next_)}; }
  bool ok() const { return ok_; }
  bool done() const { return ok_ && next_ == end_; }

 private:
  const char* next_;
  const char* end_;
  bool ok_ = true;
};

// Catches damage without a library. Each step is one-to-one, so a change within one word shows.
inline std::uint64_t WireChecksum(std::string_view bytes) {
  std::uint64_t sum = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min<std::size_t>(8, bytes.size() - at));
    sum = std::rotl((sum ^ word) * 0x9e3779b97f4a7c15U, 29);
  }
  return sum;
}

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_WIRE_H_
