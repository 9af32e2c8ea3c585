#include "storage/cleaning/scratch.h"

#include <cstring>
#include <string_view>

#include "format/hash.h"

namespace oncelog::storage {
namespace {

struct StoredPage {
  std::array<char, ScratchFile::kPageBytes> bytes = {};
  std::uint64_t checksum = 0;

  std::uint64_t ChecksumAt(std::uint64_t position) const {
    return format::Hash({bytes.data(), bytes.size()}) + position;
  }
  absl::Span<char> all() { return {reinterpret_cast<char*>(this), sizeof(*this)}; }
};

// The index of a segment that no manifest lists: every release removes that, and none reads it.
std::string ScratchName() { return IndexName({.generation = INT64_MAX}); }

}  // namespace

absl::Status ScratchFile::Append(const void* page) {
  constexpr std::size_t kWriteBytes = 256 << 10;
  StoredPage stored;
  std::memcpy(stored.bytes.data(), page, kPageBytes);
  stored.checksum = stored.ChecksumAt(written_ + buffer_.size());
  buffer_.append(stored.all().data(), sizeof(stored));
  return buffer_.size() < kWriteBytes ? absl::OkStatus() : Drain();
}

absl::Status ScratchFile::Drain() {
  if (buffer_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::uint64_t free, directory_.FreeBytes());
  if (free < written_ + 2 * buffer_.size()) {
    return Fail(Error::kDiskFull, "%s has no room to spare for a temporary file; free some space",
                Quoted(directory_.path()));
  }
  if (file_ == nullptr) {
    ASSIGN_OR_RETURN(file_, directory_.Open(ScratchName(), os::OpenMode::kCreate));
    RETURN_IF_ERROR(directory_.Remove(ScratchName()));
  }
  RETURN_IF_ERROR(file_->Write(written_, buffer_));
  written_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status ScratchFile::Read(std::uint64_t number, void* page) const {
  StoredPage stored;
  const std::uint64_t position = number * sizeof(stored);
  RETURN_IF_ERROR(file_->Read(position, stored.all()).status());
  if (stored.checksum != stored.ChecksumAt(position)) {
    return Fail(Error::kIo, "a temporary file in %s lost what was written to it; check the disk",
                Quoted(directory_.path()));
  }
  std::memcpy(page, stored.bytes.data(), kPageBytes);
  return absl::OkStatus();
}

}  // namespace oncelog::storage
