// The bytes of a file that lives in memory.
#ifndef ONCELOG_OS_FILE_IMAGE_H_
#define ONCELOG_OS_FILE_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "oncelog/export.h"

namespace oncelog::os {

ONCELOG_API bool IsAllZeros(std::string_view bytes);

// Trailing zeros take no memory, so allocated space and large mappings are free until they are
// used. Not thread-safe, though mapped bytes may be used while others change.
class ONCELOG_API FileImage {
 public:
  FileImage() = default;
  FileImage(FileImage&&) = default;
  FileImage& operator=(FileImage&&) = default;

  // The same bytes, apart from every mapping.
  FileImage Copy() const;

  std::uint64_t size() const { return size_; }

  // As File's.
  std::size_t Read(std::uint64_t position, absl::Span<char> into) const;
  void Write(std::uint64_t position, std::string_view bytes);

  // Grows with zeros, or shrinks.
  void Resize(std::uint64_t size);

  // The first `size` bytes at an address that lasts as long as the result. Null without memory, or
  // while a smaller mapping is in use, since that could not move.
  std::shared_ptr<char> Map(std::size_t size, bool writable);

 private:
  // All from here on is zeros.
  std::uint64_t UsedBytes() const;

  std::shared_ptr<char> head_;  // The first head_bytes_ bytes; zeros past size_.
  std::size_t head_bytes_ = 0;
  std::string tail_;  // What follows the head.
  std::uint64_t size_ = 0;
  std::uint64_t written_ = 0;  // Write() has left only zeros from here on.
  bool mapped_writable_ = false;
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_FILE_IMAGE_H_
