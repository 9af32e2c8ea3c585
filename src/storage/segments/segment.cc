#include "storage/segments/segment.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {
namespace {

PinnedBytes PinString(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

}  // namespace

void Segment::ShareMapping(const std::shared_ptr<os::Mapping>& mapping, std::size_t size) {
  const os::Lock lock(mutex_);
  mapping_ = mapping;
  mapped_bytes_ = size;
}

SegmentInfo Segment::AddToIndex(format::IndexQueue& frames) {
  const os::Lock lock(mutex_);
  unsaved_->Add(frames);
  unsaved_->NoteAborts(info_);
  return info_;
}

SegmentInfo Segment::Seal(std::uint64_t length, format::IndexBuilder& next_index) {
  const os::Lock lock(mutex_);
  next_index.ExpectLike(*unsaved_);
  info_.length = length;
  return info_;
}

absl::StatusOr<std::shared_ptr<os::Mapping>> Segment::MappingFor(std::uint64_t end) {
  if (!files_.use_mmap) return nullptr;
  SegmentInfo info;
  {
    const os::Lock lock(mutex_);
    if (auto mapping = end <= mapped_bytes_ ? mapping_.lock() : nullptr) return mapping;
    info = info_;
  }
  // A growing file is mapped well past its end, so that it is seldom mapped again.
  constexpr std::uint64_t kAhead = 4 << 20;
  const std::size_t size = info.sealed() ? std::max(info.length, end) : 4 * end + kAhead;
  const auto file = files_.directory.Open(SegmentName(info), os::OpenMode::kRead);
  RETURN_IF_ERROR(files_.directory.Required(file.status(), SegmentName(info)));
  ASSIGN_OR_RETURN(auto mapping, (*file)->Map(size, /*writable=*/false));
  if (mapping == nullptr) return nullptr;
  ShareMapping(mapping, size);
  files_.cache.Keep(this, mapping, 0);
  return mapping;
}

absl::StatusOr<PinnedBytes> Segment::Fetch(std::uint64_t begin, std::uint64_t end) {
  ASSIGN_OR_RETURN(auto mapping, MappingFor(end));
  if (mapping != nullptr) {
    RETURN_IF_ERROR(mapping->Load(begin, end - begin));
    const std::string_view bytes(mapping->data() + begin, end - begin);
    return PinnedBytes{bytes, std::move(mapping)};
  }
  const std::string name = SegmentName(name_);
  const auto file = files_.directory.Open(name, os::OpenMode::kRead);
  RETURN_IF_ERROR(files_.directory.Required(file.status(), name));
  std::string bytes(end - begin, '\0');
  RETURN_IF_ERROR((*file)->Read(begin, absl::MakeSpan(bytes)).status());
  return PinString(std::move(bytes));
}

absl::Status Segment::WithIndex(absl::FunctionRef<void(const format::Index&)> use) {
  IndexPointer index;
  {
    const os::Lock lock(mutex_);
    if (!info_.sealed()) {
      use(*unsaved_);
      return absl::OkStatus();
    }
    index = unsaved_ ? unsaved_ : index_.lock();
  }
  if (index == nullptr) {
    ASSIGN_OR_RETURN(index, LoadIndex());
  }
  use(*index);
  return absl::OkStatus();
}

absl::StatusOr<Segment::IndexPointer> Segment::LoadIndex() {
  const os::Lock file_lock(index_file_mutex_);
  SegmentInfo info;
  {
    const os::Lock lock(mutex_);
    if (auto index = index_.lock()) return index;  // Another reader has just loaded it.
    info = info_;
  }
  const absl::StatusOr<PinnedBytes> stored = ReadIndexFile();
  if (auto index = stored.ok() ? AdoptIndex(*stored, info, !files_.use_mmap) : nullptr)
    return index;
  if (IsShortage(stored.status())) return stored.status();

  format::IndexBuilder builder;
  RETURN_IF_ERROR(WalkSegment(files_.directory, info, [&](const FrameWalker& at) {
    if (builder.Add(at.frame(), at.position())) return absl::OkStatus();
    return MalformedFrame(files_.directory, info, at.position());
  }));
  const PinnedBytes rebuilt = PinString(builder.Encode(info));
  WriteIndexFile(rebuilt.bytes).IgnoreError();  // It can be rebuilt again.
  if (auto index = AdoptIndex(rebuilt, info, /*on_heap=*/true)) return index;
  return MalformedFrame(files_.directory, info, format::SegmentHeader::kBytes);
}

absl::StatusOr<PinnedBytes> Segment::ReadIndexFile() const {
  if (files_.use_mmap) {
    ASSIGN_OR_RETURN(const auto file, files_.directory.Open(IndexName(name_), os::OpenMode::kRead));
    ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
    ASSIGN_OR_RETURN(auto mapping, file->Map(size, /*writable=*/false));
    if (mapping != nullptr) {
      RETURN_IF_ERROR(mapping->Load(0, size));
      const std::string_view bytes(mapping->data(), size);
      return PinnedBytes{bytes, std::move(mapping)};
    }
  }
  ASSIGN_OR_RETURN(std::string bytes, files_.directory.Read(IndexName(name_)));
  return PinString(std::move(bytes));
}

Segment::IndexPointer Segment::AdoptIndex(const PinnedBytes& file, const SegmentInfo& info,
                                          bool on_heap) {
  using Owner = std::pair<Pin, std::unique_ptr<const format::Index>>;
  const auto owner = std::make_shared<Owner>(file.pin, format::ParseIndex(file.bytes, info));
  if (owner->second == nullptr) return nullptr;
  IndexPointer index(owner, owner->second.get());
  files_.cache.Keep(this, owner, on_heap ? file.bytes.size() : 0);
  const os::Lock lock(mutex_);
  index_ = index;
  return index;
}

absl::Status Segment::WriteIndexFile(std::string_view bytes) const {
  if (files_.read_only || retired_) return absl::OkStatus();
  // Not overwritten, since another process may have it mapped.
  RETURN_IF_ERROR(files_.directory.Remove(IndexName(name_)));
  return files_.directory.Write(IndexName(name_), bytes);
}

absl::Status Segment::SaveIndex() {
  const os::Lock file_lock(index_file_mutex_);
  std::shared_ptr<format::IndexBuilder> index;
  SegmentInfo info;
  {
    const os::Lock lock(mutex_);
    if (unsaved_ == nullptr) return absl::OkStatus();
    ONCELOG_INVARIANT(info_.sealed());
    index = unsaved_;
    info = info_;
  }
  RETURN_IF_ERROR(WriteIndexFile(index->Encode(info)));
  const os::Lock lock(mutex_);
  unsaved_.reset();
  return absl::OkStatus();
}

void Segment::Retire() {
  const os::Lock file_lock(index_file_mutex_);
  retired_ = true;
}

}  // namespace oncelog::storage
