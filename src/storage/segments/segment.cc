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
  const std::lock_guard lock(mutex_);
  mapping_ = mapping;
  mapped_bytes_ = size;
}

void Segment::Seal(const SegmentInfo& info) {
  const std::lock_guard lock(mutex_);
  info_.length = info.length;
}

absl::StatusOr<std::shared_ptr<os::Mapping>> Segment::MappingFor(std::uint64_t end) {
  if (!files_.use_mmap) return nullptr;
  std::unique_lock lock(mutex_);
  if (auto mapping = mapping_.lock(); mapping && end <= mapped_bytes_) return mapping;
  const SegmentInfo info = info_;
  lock.unlock();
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
  const std::string name = SegmentName({info_.base, info_.generation});
  const auto file = files_.directory.Open(name, os::OpenMode::kRead);
  RETURN_IF_ERROR(files_.directory.Required(file.status(), name));
  std::string bytes(end - begin, '\0');
  RETURN_IF_ERROR((*file)->Read(begin, absl::MakeSpan(bytes)).status());
  return PinString(std::move(bytes));
}

absl::StatusOr<std::shared_ptr<const format::Index>> Segment::LoadIndex() {
  std::unique_lock file_lock(index_file_mutex_, std::defer_lock);
  SegmentInfo info;
  for (const bool last_look : {false, true}) {
    if (last_look) file_lock.lock();
    const std::lock_guard lock(mutex_);
    if (unsaved_) return unsaved_;
    if (auto index = index_.lock()) return index;
    info = info_;
  }
  std::shared_ptr<const format::Index> index;
  const absl::StatusOr<PinnedBytes> stored = ReadIndexFile(info);
  if (stored.ok() && AdoptIndex(*stored, info, !files_.use_mmap, index)) return index;
  if (IsShortage(stored.status())) return stored.status();

  format::IndexBuilder builder;
  RETURN_IF_ERROR(WalkSegment(files_.directory, info, [&](const FrameWalker& at) {
    if (builder.Add(at.frame(), at.position())) return absl::OkStatus();
    return MalformedFrame(files_.directory, info, at.position());
  }));
  const PinnedBytes rebuilt = PinString(builder.Encode(info));
  WriteIndexFile(info, rebuilt.bytes).IgnoreError();  // It can be rebuilt again.
  if (AdoptIndex(rebuilt, info, /*on_heap=*/true, index)) return index;
  return MalformedFrame(files_.directory, info, format::SegmentHeader::kBytes);
}

absl::StatusOr<PinnedBytes> Segment::ReadIndexFile(const SegmentInfo& info) const {
  if (files_.use_mmap) {
    ASSIGN_OR_RETURN(const auto file, files_.directory.Open(IndexName(info), os::OpenMode::kRead));
    ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
    ASSIGN_OR_RETURN(auto mapping, file->Map(size, /*writable=*/false));
    if (mapping != nullptr) {
      RETURN_IF_ERROR(mapping->Load(0, size));
      const std::string_view bytes(mapping->data(), size);
      return PinnedBytes{bytes, std::move(mapping)};
    }
  }
  ASSIGN_OR_RETURN(std::string bytes, files_.directory.Read(IndexName(info)));
  return PinString(std::move(bytes));
}

bool Segment::AdoptIndex(const PinnedBytes& file, const SegmentInfo& info, bool on_heap,
                         std::shared_ptr<const format::Index>& index) {
  using Owner = std::pair<Pin, std::unique_ptr<const format::Index>>;
  const auto owner = std::make_shared<Owner>(file.pin, format::ParseIndex(file.bytes, info));
  if (owner->second == nullptr) return false;
  index = {owner, owner->second.get()};
  files_.cache.Keep(this, owner, on_heap ? file.bytes.size() : 0);
  const std::lock_guard lock(mutex_);
  index_ = index;
  return true;
}

absl::Status Segment::WriteIndexFile(const SegmentInfo& info, std::string_view bytes) const {
  if (files_.read_only || retired_) return absl::OkStatus();
  // Not overwritten, since another process may have it mapped.
  RETURN_IF_ERROR(files_.directory.Remove(IndexName(info)));
  return files_.directory.Write(IndexName(info), bytes);
}

absl::Status Segment::SaveIndex() {
  const std::lock_guard file_lock(index_file_mutex_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<format::IndexBuilder> index = unsaved_;
  const SegmentInfo info = info_;
  lock.unlock();
  if (index == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(WriteIndexFile(info, index->Encode(info)));
  lock.lock();
  unsaved_.reset();
  return absl::OkStatus();
}

void Segment::Retire() {
  const std::lock_guard file_lock(index_file_mutex_);
  retired_ = true;
}

}  // namespace oncelog::storage
