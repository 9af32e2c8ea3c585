#include "storage/journal/write_path.h"

#include <utility>

namespace oncelog::storage {
namespace {

// Zeros and small pages pay only while syncs carry no more than this.
constexpr std::uint64_t kSmallSync = 256 << 10;
constexpr int kSmallSyncsToZero = 32;

}  // namespace

absl::Span<char> BufferedPath::SpaceFor(std::size_t size, const JournalFile& /*file*/,
                                        const Progress& at) {
  const std::size_t used = at.end - from_;
  if (buffer_.size() < used + size) buffer_.resize(std::max(used * 2, used + size));
  return absl::MakeSpan(buffer_).subspan(used);
}

WriteBuffer BufferedPath::TakeBuffer(const Progress& at) {
  if (from_ == at.end) return {};
  const Position from = std::exchange(from_, at.end);
  return {std::exchange(buffer_, std::exchange(spare_, {})), at.end - from, from - at.sealed_end};
}

void BufferedPath::OnSynced(Flush& flush, std::uint64_t bytes) {
  constexpr std::size_t kLargestBufferKept = 8 << 20;
  small_syncs_ =
      std::clamp(small_syncs_ + (bytes <= kSmallSync ? 1 : -4), 0, 2 * kSmallSyncsToZero);
  for (Flush::Part& part : flush.parts) {
    std::vector<char>& memory = part.buffer.memory;
    if (!memory.empty() && memory.size() <= kLargestBufferKept) spare_ = std::move(memory);
  }
}

// Zeros spare each sync the file's metadata, but double what the disk writes.
bool BufferedPath::WantsZeros() const { return small_syncs_ >= kSmallSyncsToZero; }

std::uint64_t BufferedPath::Lookahead(std::uint64_t written) const {
  constexpr std::uint64_t kMostZeros = 4 << 20;
  return WantsZeros() ? std::clamp(written, kStride, kMostZeros) : 0;
}

absl::Span<char> MappedPath::SpaceFor(std::size_t /*size*/, const JournalFile& file,
                                      const Progress& at) {
  return {file.mapping()->data() + at.in_file(), file.capacity() - at.in_file()};
}

std::uint64_t MappedPath::SmallPagesAhead(const Progress& at) {
  const std::uint64_t written = at.end - std::exchange(asked_at_, at.end);
  if (written > std::exchange(syncs_, 0) * kSmallSync) return 0;
  return std::clamp(2 * written, kStride, kLargestGrowth);
}

absl::Span<char> WriteThroughPath::SpaceFor(std::size_t size, const JournalFile& /*file*/,
                                            const Progress& /*at*/) {
  if (scratch_.size() < size) scratch_.resize(size);
  return absl::MakeSpan(scratch_);
}

}  // namespace oncelog::storage
