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

absl::StatusOr<PinnedBytes> PinMapped(std::shared_ptr<os::Mapping> mapping, std::uint64_t begin,
                                      std::uint64_t end) {
  RETURN_IF_ERROR(mapping->Load(begin, end - begin));
  const std::string_view bytes(mapping->data() + begin, end - begin);
  return PinnedBytes{bytes, std::move(mapping)};
}

absl::StatusOr<PinnedBytes> PinCopy(os::File& file, std::uint64_t begin, std::uint64_t end) {
  std::string bytes(end - begin, '\0');
  RETURN_IF_ERROR(file.Read(begin, absl::MakeSpan(bytes)).status());
  return PinString(std::move(bytes));
}

absl::StatusOr<PinnedBytes> RebuildIndex(const Directory& directory, const SegmentInfo& segment) {
  format::IndexBuilder builder;
  format::Contents contents;
  RETURN_IF_ERROR(WalkSegment(directory, segment, [&](const FrameWalker& at) {
    if (!contents.Parse(at.frame())) return MalformedFrame(directory, segment, at.position());
    builder.Add(contents, at.position(), at.frame().size);
    return absl::OkStatus();
  }));
  return PinString(builder.Encode(segment));
}

}  // namespace

void SegmentCache::Keep(const Segment* owner, Pin pin, std::size_t heap_bytes) {
  constexpr std::size_t kMostKept = 256;
  constexpr std::size_t kMostHeapBytes = 16 << 20;
  std::list<Kept> evicted;  // Unmapped after the lock is released.
  const os::Lock lock(mutex_);
  while (kept_.size() >= kMostKept || heap_bytes_ > kMostHeapBytes) {
    heap_bytes_ -= kept_.front().heap_bytes;
    evicted.splice(evicted.end(), kept_, kept_.begin());
  }
  kept_.push_back({owner, std::move(pin), heap_bytes});
  heap_bytes_ += heap_bytes;
}

// A destructor calls it, so it allocates nothing.
void SegmentCache::Drop(const Segment* owner) {
  std::list<Kept> evicted;
  const os::Lock lock(mutex_);
  for (auto next = kept_.begin(); next != kept_.end();) {
    const auto kept = next++;
    if (kept->owner != owner) continue;
    heap_bytes_ -= kept->heap_bytes;
    evicted.splice(evicted.end(), kept_, kept);
  }
}

SegmentInfo Segment::Info() const {
  const os::Lock lock(mutex_);
  return info_;
}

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

absl::StatusOr<PinnedBytes> Segment::Fetch(std::uint64_t begin, std::uint64_t end) {
  std::shared_ptr<os::Mapping> mapping;
  if (const os::Lock lock(mutex_); end <= mapped_bytes_) mapping = mapping_.lock();
  if (mapping != nullptr) return PinMapped(std::move(mapping), begin, end);

  const SegmentInfo info = Info();
  const auto file = files_.directory.Open(SegmentName(info), os::OpenMode::kRead);
  RETURN_IF_ERROR(files_.directory.Required(file.status(), SegmentName(info)));
  // A growing file is mapped well past its end, so that it is seldom mapped again.
  constexpr std::uint64_t kAhead = 4 << 20;
  const std::size_t size = info.sealed() ? std::max(info.length, end) : 4 * end + kAhead;
  ASSIGN_OR_RETURN(mapping, files_.use_mmap ? (*file)->Map(size, /*writable=*/false) : nullptr);
  if (mapping == nullptr) return PinCopy(**file, begin, end);
  ShareMapping(mapping, size);
  files_.cache.Keep(this, mapping, 0);
  return PinMapped(std::move(mapping), begin, end);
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
  IndexPointer index;
  // Another reader may have been first.
  if (const os::Lock lock(mutex_); (index = index_.lock())) return index;
  const SegmentInfo info = Info();
  absl::StatusOr<PinnedBytes> file = ReadIndexFile();
  if (IsShortage(file.status())) return file.status();
  if (file.ok()) index = format::ParseIndex(file->bytes, info, file->pin);
  const bool on_heap = index == nullptr || !files_.use_mmap;
  if (index == nullptr) {
    ASSIGN_OR_RETURN(file, RebuildIndex(files_.directory, info));
    WriteIndexFile(file->bytes).IgnoreError();  // It can be rebuilt again.
    index = format::ParseIndex(file->bytes, info, file->pin);
  }
  if (index == nullptr) return MalformedFrame(files_.directory, info, kFirstFrameAt);
  files_.cache.Keep(this, index, on_heap ? file->bytes.size() : 0);
  const os::Lock lock(mutex_);
  index_ = index;
  return index;
}

absl::StatusOr<PinnedBytes> Segment::ReadIndexFile() const {
  ASSIGN_OR_RETURN(const auto file, files_.directory.Open(IndexName(Info()), os::OpenMode::kRead));
  ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  ASSIGN_OR_RETURN(auto mapping, files_.use_mmap ? file->Map(size, /*writable=*/false) : nullptr);
  return mapping ? PinMapped(std::move(mapping), 0, size) : PinCopy(*file, 0, size);
}

absl::Status Segment::WriteIndexFile(std::string_view bytes) const {
  if (files_.read_only || retired_) return absl::OkStatus();
  // Not overwritten, since another process may have it mapped.
  RETURN_IF_ERROR(files_.directory.Remove(IndexName(Info())));
  return files_.directory.Write(IndexName(Info()), bytes, /*sync=*/false);
}

absl::Status Segment::SaveIndex() {
  const os::Lock file_lock(index_file_mutex_);
  std::shared_ptr<format::IndexBuilder> index;
  if (const os::Lock lock(mutex_); (index = unsaved_) == nullptr) return absl::OkStatus();
  ONCELOG_INVARIANT(Info().sealed());  // So nothing adds to the index any more.
  RETURN_IF_ERROR(WriteIndexFile(index->Encode(Info())));
  const os::Lock lock(mutex_);
  unsaved_.reset();
  return absl::OkStatus();
}

void Segment::Retire() {
  const os::Lock file_lock(index_file_mutex_);
  retired_ = true;
}

}  // namespace oncelog::storage
