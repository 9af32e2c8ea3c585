#include "os/file_image.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace oncelog::os {
namespace {

// Up to this size the heap is quicker; beyond it, pages that nobody touches should cost nothing.
// A multiple of every page size.
constexpr std::size_t kHeapBlockBytes = std::size_t{256} << 10;

std::shared_ptr<char> NewZeros(std::size_t size) {
  if (size <= kHeapBlockBytes) return {static_cast<char*>(std::calloc(size, 1)), std::free};
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  return {static_cast<char*>(data), [size](char* block) { munmap(block, size); }};
}

// Zeroes part of a block from NewZeros(), and gives its whole pages back.
void ZeroRange(char* block, std::size_t begin, std::size_t end) {
  const std::size_t first = (begin / kHeapBlockBytes + 1) * kHeapBlockBytes;
  const std::size_t last = end / kHeapBlockBytes * kHeapBlockBytes;
  if (first < last && madvise(block + first, last - first, MADV_DONTNEED) == 0) {
    std::memset(block + last, 0, end - last);
    end = first;
  }
  std::memset(block + begin, 0, end - begin);
}

}  // namespace

bool IsAllZeros(std::string_view bytes) {
  return bytes.empty() ||
         (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

std::uint64_t FileImage::UsedBytes() const { return mapped_writable_ ? size_ : written_; }

FileImage FileImage::Copy() const {
  FileImage copy;
  copy.tail_.resize(UsedBytes());
  Read(0, absl::MakeSpan(copy.tail_));
  copy.written_ = copy.tail_.size();
  copy.size_ = size_;
  return copy;
}

std::size_t FileImage::Read(std::uint64_t position, absl::Span<char> into) const {
  if (position >= size_ || into.empty()) return 0;
  const std::size_t count = std::min<std::uint64_t>(into.size(), size_ - position);
  std::size_t done = 0;
  if (position < head_bytes_) {
    done = std::min<std::size_t>(count, head_bytes_ - position);
    std::memcpy(into.data(), head_.get() + position, done);
  }
  if (done < count && position + done - head_bytes_ < tail_.size()) {
    done += tail_.copy(into.data() + done, count - done, position + done - head_bytes_);
  }
  std::memset(into.data() + done, 0, count - done);
  return count;
}

void FileImage::Write(std::uint64_t position, std::string_view bytes) {
  if (bytes.empty()) return;
  const std::uint64_t end = position + bytes.size();
  const bool changes_nothing = position >= UsedBytes() && IsAllZeros(bytes);
  size_ = std::max(size_, end);
  if (changes_nothing) return;
  written_ = std::max(written_, end);
  if (position < head_bytes_) {
    bytes.remove_prefix(bytes.copy(head_.get() + position, head_bytes_ - position));
  }
  if (bytes.empty()) return;
  if (tail_.size() < end - head_bytes_) tail_.resize(end - head_bytes_);
  bytes.copy(&tail_[end - head_bytes_ - bytes.size()], bytes.size());
}

void FileImage::Resize(std::uint64_t size) {
  const std::size_t used_head = std::min<std::uint64_t>(UsedBytes(), head_bytes_);
  if (size < used_head) ZeroRange(head_.get(), size, used_head);
  const std::size_t tail_bytes = size > head_bytes_ ? size - head_bytes_ : 0;
  if (tail_bytes < tail_.size()) tail_.resize(tail_bytes);
  written_ = std::min(written_, size);
  size_ = size;
}

std::shared_ptr<char> FileImage::Map(std::size_t size, bool writable) {
  if (size > head_bytes_) {
    if (head_.use_count() > 1) return nullptr;
    std::shared_ptr<char> head = NewZeros(size);
    if (head == nullptr) return nullptr;
    Read(0, {head.get(), std::min<std::size_t>(size, UsedBytes())});
    tail_ = tail_.substr(std::min(tail_.size(), size - head_bytes_));
    tail_.shrink_to_fit();
    head_ = std::move(head);
    head_bytes_ = size;
  }
  mapped_writable_ |= writable;
  return head_;
}

}  // namespace oncelog::os
