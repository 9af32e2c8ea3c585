#include "storage/journal/journal_file.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {
namespace {

std::uint64_t MappableSize(std::uint64_t size) {
  return (size + os::kMappedFileUnit - 1) / os::kMappedFileUnit * os::kMappedFileUnit;
}

}  // namespace

absl::StatusOr<std::shared_ptr<JournalFile>> JournalFile::Create(
    Directory& directory, const format::SegmentHeader& header, std::uint64_t size,
    std::uint64_t capacity, bool map) {
  ASSIGN_OR_RETURN(auto file, directory.Open(SegmentName({header.base}), os::OpenMode::kCreate));
  if (map) size = MappableSize(size);
  auto created = std::make_shared<JournalFile>(directory, header, std::move(file),
                                               std::min(size, capacity), capacity);
  // The header comes last: a reader takes it to mean that the segment before is complete.
  RETURN_IF_ERROR(created->file_->Allocate(size));
  if (map) {
    created->mapping_ =
        created->file_->Map(MappableSize(capacity), /*writable=*/true).value_or(nullptr);
  }
  RETURN_IF_ERROR(created->file_->Write(0, header.Encode()));
  return created;
}

absl::StatusOr<std::shared_ptr<JournalFile>> JournalFile::Reopen(
    Directory& directory, const format::SegmentHeader& header, std::uint64_t length,
    std::uint64_t durable) {
  ASSIGN_OR_RETURN(auto file, directory.Open(SegmentName({header.base}), os::OpenMode::kWrite));
  RETURN_IF_ERROR(file->Truncate(length));
  auto reopened = std::make_shared<JournalFile>(directory, header, std::move(file), length, length);
  reopened->rewrite_from_ = durable;
  return reopened;
}

absl::Status JournalFile::Allocate(std::uint64_t size) {
  const os::Lock lock(size_mutex_);
  if (finished_ || size <= allocated_) return absl::OkStatus();
  if (mapping_ != nullptr) size = MappableSize(size);
  RETURN_IF_ERROR(file_->Allocate(size));
  allocated_ = std::min(size, capacity_);
  return absl::OkStatus();
}

void JournalFile::Prefault(std::uint64_t position, std::uint64_t size) {
  if (!Allocate(size).ok() || mapping_ == nullptr) return;
  position = std::max(position, prefaulted_);
  if (position < size) mapping_->PrepareToWrite(position, size - position);
  prefaulted_ = std::max(position, size);
}

absl::Status JournalFile::Zero(std::uint64_t size, std::uint64_t at_once) {
  // Linux reports a failed write to each descriptor once, so the flush's own must not be used here.
  const auto own = directory_.Open(SegmentName(info()), os::OpenMode::kWrite);
  if (!own.ok()) return absl::OkStatus();
  for (std::uint64_t sent = allocated(); AddZeros(**own, size);) {
    if (allocated() < sent + at_once) continue;
    RETURN_IF_ERROR((*own)->WriteBack());
    sent = allocated();
  }
  return (*own)->Sync();
}

bool JournalFile::AddZeros(os::File& own, std::uint64_t size) {
  static constexpr std::array<char, 32 << 10> kZeros = {};
  const os::Lock lock(size_mutex_);
  if (finished_ || allocated_ >= size) return false;
  const std::size_t count = std::min<std::uint64_t>(kZeros.size(), size - allocated_);
  if (!own.Write(allocated_, {kZeros.data(), count}).ok()) return false;
  allocated_ += count;
  return true;
}

void JournalFile::UseSmallPages(std::uint64_t position, std::uint64_t end) {
  const std::uint64_t size = MappableSize(allocated());
  small_pages_end_.resize(size / os::kHugePageBytes + 1);
  while (position < std::min(end, size)) {
    const std::size_t page = position / os::kHugePageBytes;
    const std::uint64_t page_end = std::min((page + 1) * os::kHugePageBytes, size);
    std::uint64_t& done = small_pages_end_[page];
    if (done < page_end && file_->DropLargePages(*mapping_, position, page_end)) done = page_end;
    // Each time, since the kernel may have reclaimed them.
    file_->ReadSmallPages(position, page_end);
    position = page_end;
  }
}

absl::StatusOr<JournalFile::Stored> JournalFile::ReadBack(std::uint64_t position,
                                                          std::string_view bytes) const {
  bool any = false;
  bool all = true;
  std::array<char, 4096> room = {};
  for (std::size_t done = 0; done < bytes.size(); done += room.size()) {
    const std::string_view wanted = bytes.substr(done, room.size());
    ASSIGN_OR_RETURN(const std::size_t got,
                     file_->Read(position + done, {room.data(), wanted.size()}));
    const std::string_view found(room.data(), got);
    any = any || found.find_first_not_of('\0') != std::string_view::npos;
    all = all && found == wanted;
  }
  if (all) return Stored::kAll;
  return any ? Stored::kPart : Stored::kNothing;
}

absl::Status JournalFile::Finish(std::uint64_t length) {
  if (rewrite_from_ < length) {
    RETURN_IF_ERROR(CopyFrames(directory_, {header_.base, 0, header_.salt, length}, *file_, header_,
                               rewrite_from_, *file_, [] { return absl::OkStatus(); }));
  }
  const os::Lock lock(size_mutex_);
  finished_ = true;
  return file_->Truncate(length);
}

}  // namespace oncelog::storage
