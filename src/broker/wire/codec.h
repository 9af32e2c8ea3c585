// Kafka's encoding of numbers, strings, arrays and structures. A message lists its fields once, in
// Fields(io), and that list serves the Decoder and the Encoder alike.
#ifndef ONCELOG_BROKER_WIRE_CODEC_H_
#define ONCELOG_BROKER_WIRE_CODEC_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace oncelog::broker {

struct Version {
  int number = 0;
  // A flexible version has lengths as varints, and ends each structure with tagged fields.
  bool is_flexible = false;
};

using NullableString = std::optional<std::string>;

// Unlike a string, it has a 32-bit length. Null is read as empty.
struct Bytes {
  std::string data = {};
  bool operator==(const Bytes&) const = default;
};

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

// What a message's Fields() may call.
template <typename Codec>
class FieldVisitor {
 public:
  template <typename... Field>
  void operator()(Field&... fields) {
    (static_cast<Codec*>(this)->Visit(fields), ...);
  }
  // For fields that only some versions have. In the others they keep their defaults.
  template <typename... Field>
  void Since(int version, Field&... fields) {
    if (version_.number >= version) (*this)(fields...);
  }
  template <typename... Field>
  void Until(int version, Field&... fields) {
    if (version_.number <= version) (*this)(fields...);
  }

 private:
  friend Codec;
  explicit FieldVisitor(Version version) : version_(version) {}

  const Version version_;
};

// After the first mistake, ok() is false and all that is read is zero or empty.
class Decoder : public FieldVisitor<Decoder> {
 public:
  // An element takes more memory than wire, so one message may have only so many in all its arrays.
  static constexpr std::int64_t kMostElements = 250'000;

  explicit Decoder(std::string_view bytes, Version version = {})
      : FieldVisitor(version), rest_(bytes) {}

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }
  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view Take(std::int64_t size) {
    if (size < 0 || size > std::ssize(rest_)) Fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Big-endian.
  template <Scalar T>
  T Fixed() {
    std::uint64_t bits = 0;
    for (const char byte : Take(sizeof(T))) bits = bits << 8 | static_cast<unsigned char>(byte);
    return static_cast<T>(bits);
  }

  std::uint64_t Varint() {
    std::uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = Fixed<std::uint8_t>();
      bits |= (byte & 0x7f) << shift;
      if (byte < 0x80) return bits;
    }
    Fail();
    return 0;
  }

  std::int64_t Zigzag() {
    const std::uint64_t bits = Varint();
    return static_cast<std::int64_t>((bits >> 1) ^ -(bits & 1));
  }

  // None of the served versions has a tag that matters here.
  void SkipTags() {
    for (auto left = version_.is_flexible ? Varint() : 0; left > 0 && ok_; --left) {
      Varint();
      Take(static_cast<std::int64_t>(Varint()));
    }
  }

  template <Scalar T>
  void Visit(T& number) {
    number = Fixed<T>();
  }
  void Visit(std::string& text) { Text(text, Length<std::int16_t>()); }
  void Visit(NullableString& text) {
    text.reset();
    if (const auto size = Length<std::int16_t>(); size != -1) Text(text.emplace(), size);
  }
  void Visit(Bytes& bytes) {
    if (const auto size = Length<std::int32_t>(); size != -1) bytes.data = Take(size);
  }
  // Null is read as empty.
  template <typename T>
  void Visit(std::vector<T>& array) {
    if (const auto count = Length<std::int32_t>(); count != -1) Elements(array, count);
  }
  template <typename T>
  void Visit(std::optional<std::vector<T>>& array) {
    array.reset();
    if (const auto count = Length<std::int32_t>(); count != -1) Elements(array.emplace(), count);
  }
  template <typename Structure>
    requires std::is_class_v<Structure>
  void Visit(Structure& structure) {
    structure.Fields(*this);
    SkipTags();
  }

 private:
  // -1 stands for null.
  template <typename Int>
  std::int64_t Length() {
    return version_.is_flexible ? static_cast<std::int64_t>(Varint() - 1) : Fixed<Int>();
  }

  void Text(std::string& text, std::int64_t size) {
    if (size > std::numeric_limits<std::int16_t>::max()) Fail();
    text = Take(size);
  }

  template <typename T>
  void Elements(std::vector<T>& array, std::int64_t count) {
    if (count < 0 || count > elements_left_) return Fail();
    elements_left_ -= count;
    while (count-- > 0 && ok_) Visit(array.emplace_back());
  }

  std::string_view rest_;
  bool ok_ = true;
  std::int64_t elements_left_ = kMostElements;
};

// Appends to a string.
class Encoder : public FieldVisitor<Encoder> {
 public:
  explicit Encoder(std::string& out, Version version = {}) : FieldVisitor(version), out_(out) {}

  template <Scalar T>
  void Fixed(T number) {
    out_.append(sizeof(T), '\0');
    Overwrite(out_.size() - sizeof(T), number);
  }

  // For a length or a checksum, once what it covers has been written.
  template <Scalar T>
  void Overwrite(std::size_t position, T number) {
    auto bits = static_cast<std::uint64_t>(number);  // NOLINT(*-signed-char-misuse)
    for (std::size_t i = sizeof(T); i-- > 0; bits >>= 8) {
      out_[position + i] = static_cast<char>(bits);
    }
  }

  void Varint(std::uint64_t bits) {
    for (; bits >= 0x80; bits >>= 7) out_ += static_cast<char>(bits | 0x80);
    out_ += static_cast<char>(bits);
  }

  void Zigzag(std::int64_t number) {
    Varint((static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63));
  }

  void Put(std::string_view bytes) { out_ += bytes; }

  void NoTags() {
    if (version_.is_flexible) Varint(0);
  }

  template <Scalar T>
  void Visit(T& number) {
    Fixed(number);
  }
  void Visit(std::string& text) {
    Length<std::int16_t>(std::ssize(text));
    Put(text);
  }
  void Visit(NullableString& text) { text ? Visit(*text) : Length<std::int16_t>(-1); }
  void Visit(Bytes& bytes) {
    Length<std::int32_t>(std::ssize(bytes.data));
    Put(bytes.data);
  }
  template <typename T>
  void Visit(std::vector<T>& array) {
    Length<std::int32_t>(std::ssize(array));
    for (T& element : array) Visit(element);
  }
  template <typename T>
  void Visit(std::optional<std::vector<T>>& array) {
    array ? Visit(*array) : Length<std::int32_t>(-1);
  }
  template <typename Structure>
    requires std::is_class_v<Structure>
  void Visit(Structure& structure) {
    structure.Fields(*this);
    NoTags();
  }

 private:
  template <typename Int>
  void Length(std::int64_t length) {
    version_.is_flexible ? Varint(length + 1) : Fixed(static_cast<Int>(length));
  }

  std::string& out_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_CODEC_H_
