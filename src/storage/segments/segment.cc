#include "storage/segments/segment.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {
namespace {

std::uint64_t CostOfMapping(std::uint64_t size) {
  return std::max(size, LogFiles::kLeastMappingCost);
}

absl::StatusOr<Pin> PinMapped(std::shared_ptr<os::Mapping> mapping,
                              absl::Span<const ByteRange> ranges, Spacing spacing,
                              absl::Span<const char*> starts) {
  const ByteRange all = Around(ranges);
  RETURN_IF_ERROR(spacing == Spacing::kDense ? mapping->Load(all.begin, all.size())
                                             : mapping->LoadOnly(ranges));
  const char* const data = mapping->data();
  std::ranges::transform(ranges, starts.begin(), [&](auto& range) { return data + range.begin; });
  return Pin(std::move(mapping));
}

absl::StatusOr<Pin> PinCopy(os::File& file, absl::Span<const ByteRange> ranges,
                            absl::Span<const char*> starts) {
  constexpr std::uint64_t kWidestGap = 2 << 10;  // Past this, another call costs less.
  std::size_t size = 0;
  for (auto rest = ranges; !rest.empty();) size += Around(TakeNeighbours(rest, kWidestGap)).size();
  auto copy = std::make_shared<std::string>(size, '\0');
  char* into = copy->data();
  for (const char** start = starts.data(); !ranges.empty();) {
    const absl::Span<const ByteRange> neighbours = TakeNeighbours(ranges, kWidestGap);
    const ByteRange all = Around(neighbours);
    RETURN_IF_ERROR(file.Read(all.begin, {into, all.size()}).status());
    for (const ByteRange& range : neighbours) *start++ = into + (range.begin - all.begin);
    into += all.size();
  }
  return Pin(std::move(copy));
}

absl::StatusOr<std::string> RebuildIndex(const Directory& directory, const SegmentInfo& segment) {
  format::IndexBuilder builder;
  format::Contents contents;
  RETURN_IF_ERROR(WalkSegment(directory, segment, [&](const FrameWalker& at) {
    if (!contents.Parse(at.frame())) return MalformedFrame(directory, segment, at.position());
    builder.Add(contents, at.position(), at.frame().size);
    return absl::OkStatus();
  }));
  return builder.Encode(segment);
}

}  // namespace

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

absl::StatusOr<Pin> Segment::Fetch(absl::Span<const ByteRange> ranges, Spacing spacing,
                                   absl::Span<const char*> starts) {
  const std::uint64_t end = ranges.back().end;
  std::shared_ptr<os::Mapping> mapping;
  if (const os::Lock lock(mutex_); end <= mapped_bytes_) mapping = mapping_.lock();
  if (mapping != nullptr) return PinMapped(std::move(mapping), ranges, spacing, starts);

  const SegmentInfo info = Info();
  const auto file = files_.directory.Open(SegmentName(info), os::OpenMode::kRead);
  RETURN_IF_ERROR(files_.directory.Required(file.status(), SegmentName(info)));
  // A growing file is mapped well past its end, so that it is seldom mapped again.
  constexpr std::uint64_t kAhead = 4 << 20;
  const std::size_t size = info.sealed() ? std::max(info.length, end) : 4 * end + kAhead;
  ASSIGN_OR_RETURN(mapping, files_.use_mmap ? (*file)->Map(size, /*writable=*/false) : nullptr);
  if (mapping == nullptr) return PinCopy(**file, ranges, starts);
  ShareMapping(mapping, size);
  kept_mapping_.Keep(mapping, CostOfMapping(size));
  return PinMapped(std::move(mapping), ranges, spacing, starts);
}

bool Segment::MayHold(StreamId stream) const {
  const os::Lock lock(mutex_);
  return !streams_ || streams_->MayHold(stream);
}

absl::Status Segment::WithIndex(absl::FunctionRef<void(const format::Index&)> use,
                                const format::Index* just_shown) {
  const auto use_whole = [&](const format::Index& index) {
    use(index);
    return true;
  };
  return WithPieces(use_whole, just_shown);
}

absl::Status Segment::WithPieces(absl::FunctionRef<bool(const format::Index&)> use,
                                 const format::Index* just_shown) {
  IndexPointer index;
  {
    const os::Lock lock(mutex_);
    if (!info_.sealed()) {
      use(*unsaved_);
      return absl::OkStatus();
    }
    index = unsaved_ ? unsaved_ : index_.lock();
  }
  // A rebuilt index is checked whole, so it cannot fail.
  while (index == nullptr || (index.get() != just_shown && !index->Reload()) || !use(*index)) {
    ASSIGN_OR_RETURN(index, LoadIndex(/*damaged=*/index));
  }
  return absl::OkStatus();
}

absl::StatusOr<Segment::IndexPointer> Segment::LoadIndex(const IndexPointer& damaged) {
  const os::Lock file_lock(index_file_mutex_);
  IndexPointer index;
  if (const os::Lock lock(mutex_); (index = index_.lock()) && index != damaged) {
    return index;  // Another reader was first.
  }
  const absl::StatusOr<IndexPointer> stored = damaged ? IndexPointer() : ReadIndexFile();
  if (IsShortage(stored.status())) return stored.status();
  index = stored.value_or(nullptr);
  if (index == nullptr) {
    ASSIGN_OR_RETURN(std::string file, RebuildIndex(files_.directory, Info()));
    WriteIndexFile(file).IgnoreError();  // It can be rebuilt again.
    index = KeepCopy(std::move(file));
  }
  if (index == nullptr) return MalformedFrame(files_.directory, Info(), kFirstFrameAt);
  StreamFilter streams(index->streams());
  const os::Lock lock(mutex_);
  index_ = index;
  streams_ = std::move(streams);
  return index;
}

absl::StatusOr<Segment::IndexPointer> Segment::ReadIndexFile() {
  constexpr std::uint64_t kLeastToMap = 8 << 10;  // A process may have only so many mappings.
  const SegmentInfo info = Info();
  ASSIGN_OR_RETURN(const auto file, files_.directory.Open(IndexName(info), os::OpenMode::kRead));
  ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  const bool map = files_.use_mmap && size >= kLeastToMap;
  ASSIGN_OR_RETURN(const auto mapping, map ? file->Map(size, /*writable=*/false) : nullptr);
  if (mapping == nullptr) {
    std::string copy(size, '\0');
    RETURN_IF_ERROR(file->Read(0, absl::MakeSpan(copy)).status());
    return KeepCopy(std::move(copy));
  }
  const auto load = [&mapped = *mapping](ByteRange part) {
    return mapped.LoadOnly({&part, 1}).ok();
  };
  IndexPointer index = format::ParseIndex({mapping->data(), size}, info, mapping, load);
  if (index != nullptr) kept_index_mapping_.Keep(index, CostOfMapping(size));
  return index;
}

Segment::IndexPointer Segment::KeepCopy(std::string file) {
  constexpr std::uint64_t kBookkeeping = 400;
  const auto copy = std::make_shared<const std::string>(std::move(file));
  IndexPointer index = format::ParseIndex(*copy, Info(), copy);
  if (index != nullptr) kept_index_copy_.Keep(index, copy->size() + kBookkeeping);
  return index;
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
  StreamFilter streams(index->streams());
  const os::Lock lock(mutex_);
  streams_ = std::move(streams);
  unsaved_.reset();
  return absl::OkStatus();
}

void Segment::Retire() {
  const os::Lock file_lock(index_file_mutex_);
  retired_ = true;
}

}  // namespace oncelog::storage
