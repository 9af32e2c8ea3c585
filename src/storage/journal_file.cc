#include "storage/journal_file.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "storage/segment_file.h"

namespace oncelog::storage {

absl::StatusOr<std::shared_ptr<JournalFile>> JournalFile::Create(
    Directory& directory, const format::SegmentHeader& header, std::uint64_t size,
    std::uint64_t capacity, bool map) {
  const std::string name = SegmentName({header.base});
  ASSIGN_OR_RETURN(auto file, directory.Open(name, os::OpenMode::kCreate));
  const auto created =
      std::make_shared<JournalFile>(directory, header, std::move(file), size, capacity);
  // The header comes last: a reader takes it to mean that the segment before is complete.
  absl::Status status = created->file_->Allocate(size);
  if (status.ok() && map) {
    created->mapping_ = created->file_->Map(capacity, /*writable=*/true).value_or(nullptr);
  }
  if (status.ok()) status = created->file_->Write(0, header.Encode());
  if (status.ok()) return created;
  directory.Remove(name).IgnoreError();
  return status;
}

absl::StatusOr<std::shared_ptr<JournalFile>> JournalFile::Inherit(
    Directory& directory, const format::SegmentHeader& header, std::uint64_t length,
    std::uint64_t durable) {
  ASSIGN_OR_RETURN(auto file, directory.Open(SegmentName({header.base}), os::OpenMode::kWrite));
  RETURN_IF_ERROR(file->Truncate(length));
  auto inherited =
      std::make_shared<JournalFile>(directory, header, std::move(file), length, length);
  inherited->rewrite_from_ = durable;
  return inherited;
}

absl::Status JournalFile::Allocate(std::uint64_t size) {
  const std::lock_guard lock(size_mutex_);
  if (finished_ || size <= allocated_) return absl::OkStatus();
  RETURN_IF_ERROR(file_->Allocate(size));
  allocated_ = size;
  return absl::OkStatus();
}

void JournalFile::Prefault(std::uint64_t position, std::uint64_t size) {
  if (!Allocate(size).ok() || mapping_ == nullptr) return;
  position = std::max(position, prefaulted_);
  if (position < size) mapping_->PrepareToWrite(position, size - position);
  prefaulted_ = std::max(position, size);
}

absl::Status JournalFile::Zero(std::uint64_t size) {
  // Linux reports a failed write to each descriptor once, so the flush's own must not be used here.
  const auto own = directory_.Open(SegmentName(info()), os::OpenMode::kWrite);
  if (!own.ok()) return absl::OkStatus();
  static constexpr std::array<char, 32 << 10> kZeros = {};
  while (true) {
    const std::lock_guard lock(size_mutex_);
    if (finished_ || allocated_ >= size) break;
    const std::size_t count = std::min<std::uint64_t>(kZeros.size(), size - allocated_);
    if (!(*own)->Write(allocated_, {kZeros.data(), count}).ok()) break;
    allocated_ += count;
  }
  return (*own)->Sync();
}

absl::Status JournalFile::Finish(std::uint64_t length) {
  if (rewrite_from_ < length) {
    RETURN_IF_ERROR(CopyFrames(directory_, {header_.base, 0, header_.salt, length}, header_,
                               rewrite_from_, *file_, [] { return absl::OkStatus(); }));
  }
  const std::lock_guard lock(size_mutex_);
  finished_ = true;
  return file_->Truncate(length);
}

}  // namespace oncelog::storage
