#include "storage/segments/manifest_file.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::storage {

absl::StatusOr<format::Manifest> ReadManifest(const Directory& directory) {
  ASSIGN_OR_RETURN(const std::string bytes, directory.Read(kManifestName));
  return format::Manifest::Parse(bytes, directory.PathOf(kManifestName));
}

absl::StatusOr<std::string> ReadManifestEnd(const Directory& directory) {
  constexpr std::uint64_t kMostBytes = 1024;
  const auto file = directory.Open(kManifestName, os::OpenMode::kRead);
  if (os::IsMissing(file.status())) return "";
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const std::uint64_t size, (*file)->Size());
  std::string bytes(std::min(size, kMostBytes), '\0');
  RETURN_IF_ERROR((*file)->Read(size - bytes.size(), absl::MakeSpan(bytes)).status());
  return bytes;
}

bool HasMovedOn(const Directory& directory, const format::Manifest& manifest) {
  const absl::StatusOr<format::Manifest> now = ReadManifest(directory);
  if (!now.ok()) return false;
  // A checkpoint takes its number some time before it is listed.
  return now->next_number != manifest.next_number || now->checkpoints != manifest.checkpoints;
}

absl::Status WriteManifest(Directory& directory, const format::Manifest& manifest) {
  constexpr std::string_view kDraft = "manifest.new";
  RETURN_IF_ERROR(directory.Sync());
  RETURN_IF_ERROR(directory.Write(kDraft, manifest.Encode(), /*sync=*/true));
  RETURN_IF_ERROR(directory.Rename(kDraft, kManifestName));
  return directory.Sync();
}

std::uint64_t ManifestFile::NewNumber() {
  const os::Lock lock(mutex_);
  return manifest_.next_number++;
}

Position ManifestFile::CleanableEnd() {
  const os::Lock lock(mutex_);
  return manifest_.checkpoints.size() == 2 ? manifest_.checkpoints.front().position : 0;
}

Position ManifestFile::NewestCheckpoint() {
  const os::Lock lock(mutex_);
  return manifest_.checkpoints.empty() ? 0 : manifest_.checkpoints.back().position;
}

// A flush has to list its segments however short memory is, so the room for them is taken early.
void ManifestFile::KeepRoomForSegments() {
  constexpr std::size_t kAhead = 64;
  std::vector<SegmentInfo>& listed = manifest_.segments;
  if (listed.capacity() < listed.size() + kAhead) listed.reserve(2 * (listed.size() + kAhead));
}

void ManifestFile::AddSegment(const SegmentInfo& segment) {
  const os::Lock lock(mutex_);
  std::vector<SegmentInfo>& listed = manifest_.segments;
  if (!listed.empty() && listed.back().base == segment.base) listed.pop_back();
  listed.push_back(segment);
  unwritten_ = true;
  HadMemoryFor([&] {
    mutex_.AssertHeld();
    KeepRoomForSegments();
  });
}

absl::Status ManifestFile::SaveSegments(Listing listing) {
  // Recovery finds unlisted segments by their names, so those are all that has to be durable.
  return listing == Listing::kNow && Retry().ok() ? absl::OkStatus() : directory_.Sync();
}

absl::Status ManifestFile::AddCheckpoint(Position position, std::string_view state,
                                         std::uint64_t salt) {
  const format::CheckpointInfo checkpoint = {NewNumber(), position, salt};
  RETURN_IF_ERROR(reserve_.SpendOn([&] { return directory_.WriteCheckpoint(checkpoint, state); }));
  {
    const os::Lock lock(mutex_);
    std::vector<format::CheckpointInfo>& listed = manifest_.checkpoints;
    if (listed.size() == 2) {
      unlisted_.push_back(CheckpointName(listed.front().number));
      listed.erase(listed.begin());
    }
    listed.push_back(checkpoint);
    unwritten_ = true;
  }
  return Retry();
}

void ManifestFile::ReplaceSegments(Position first, Position last,
                                   const std::optional<SegmentInfo>& replacement,
                                   std::list<std::string> files) {
  const os::Lock lock(mutex_);
  std::vector<SegmentInfo>& listed = manifest_.segments;
  auto begin = std::ranges::lower_bound(listed, first, {}, &SegmentInfo::base);
  const auto end = std::ranges::upper_bound(listed, last, {}, &SegmentInfo::base);
  if (replacement && begin != end) *begin++ = *replacement;
  listed.erase(begin, end);
  unlisted_.splice(unlisted_.end(), files);
  manifest_.cleaned = true;
  ++manifest_.next_number;  // Tells read-only openers to look again.
  unwritten_ = true;
}

absl::Status ManifestFile::Retry() {
  const os::Lock writing(writing_);
  absl::Status status = OrOutOfMemory([&] {
    writing_.AssertHeld();
    return WriteChanges();
  });
  const os::Lock lock(mutex_);
  unwritten_ = unwritten_ || !status.ok();
  return status;
}

absl::Status ManifestFile::WriteChanges() {
  format::Manifest manifest;
  {
    const os::Lock lock(mutex_);
    if (!std::exchange(unwritten_, false)) return absl::OkStatus();
    manifest = manifest_;
    to_remove_.splice(to_remove_.end(), unlisted_);
  }
  return reserve_.SpendOn([&] {
    writing_.AssertHeld();
    RETURN_IF_ERROR(WriteManifest(directory_, manifest));
    to_remove_.remove_if([&](const std::string& name) { return directory_.Remove(name).ok(); });
    return absl::OkStatus();
  });
}

}  // namespace oncelog::storage
