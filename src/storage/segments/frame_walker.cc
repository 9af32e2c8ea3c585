#include "storage/segments/frame_walker.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace oncelog::storage {
namespace {

std::size_t LeadingZeros(std::string_view bytes) {
  static constexpr std::array<char, 64> kZeros = {};
  std::size_t at = 0;
  while (bytes.size() - at >= kZeros.size() &&
         std::memcmp(bytes.data() + at, kZeros.data(), kZeros.size()) == 0) {
    at += kZeros.size();
  }
  while (at < bytes.size() && bytes[at] == 0) ++at;
  return at;
}

}  // namespace

bool FrameWalker::Fill(std::size_t size) {
  const std::string_view kept = Buffered();
  if (kept.size() >= size) return true;
  if (!status_.ok() || next_ + size > end_) return false;
  // Reads start small, since a follower often finds nothing new.
  constexpr std::size_t kFirstRead = 4 << 10;
  constexpr std::size_t kLongRead = 256 << 10;
  const std::size_t wanted = std::max(size, std::clamp(4 * buffered_, kFirstRead, kLongRead));
  const std::size_t have = kept.size();
  std::memmove(buffer_.data(), kept.data(), have);
  buffer_at_ = next_;
  buffered_ = have;
  const std::size_t total = std::min<std::uint64_t>(wanted, end_ - next_);
  if (buffer_.size() < total) buffer_.resize(total);
  const auto got = file_.Read(next_ + have, {buffer_.data() + have, total - have});
  status_ = got.status();
  buffered_ += got.value_or(0);
  if (buffered_ < total) end_ = buffer_at_ + buffered_;
  return buffered_ >= size;
}

bool FrameWalker::Next() {
  if (!Fill(format::Frame::kPrefixBytes)) return false;
  const format::Place place = {salt_, next_};
  const std::optional<std::uint32_t> size = format::PeekFrameSize(Buffered(), place);
  if (!size || !Fill(*size) || !format::ParseFrame(Buffered(), place, frame_)) return false;
  next_ += *size;
  taken_ = next_;
  return true;
}

// The read may have failed on bytes far ahead, so it starts again after the last whole frame, with
// short reads. Only if that takes no frame is a sector given up.
void FrameWalker::SkipFailedRead() {
  constexpr std::uint64_t kSectorBytes = 4096;
  resumed_at_ = taken_ > resumed_at_ ? taken_ : (resumed_at_ / kSectorBytes + 1) * kSectorBytes;
  next_ = buffer_at_ = resumed_at_;
  buffered_ = 0;
  end_ = limit_;
  status_ = absl::OkStatus();
}

bool FrameWalker::Find(BadSectors bad_sectors) {
  while (!Next()) {
    if (!Fill(1)) {
      if (status_.ok() || bad_sectors == BadSectors::kFail) return false;
      SkipFailedRead();
      continue;
    }
    // A frame starts with its size, so with at most three zeros.
    const std::size_t zeros = LeadingZeros(Buffered());
    next_ += zeros > 3 ? zeros - 3 : 1;
    if (zeros == 0) passed_ = std::max(passed_, next_);
  }
  return true;
}

}  // namespace oncelog::storage
