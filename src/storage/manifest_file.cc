#include "storage/manifest_file.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace oncelog::storage {

absl::StatusOr<format::Manifest> ReadManifest(const Directory& directory) {
  ASSIGN_OR_RETURN(const std::string bytes, directory.Read(kManifestName));
  return format::Manifest::Parse(bytes, directory.PathOf(kManifestName));
}

bool HasMovedOn(const Directory& directory, const format::Manifest& manifest) {
  const absl::StatusOr<format::Manifest> now = ReadManifest(directory);
  if (!now.ok()) return false;
  // A checkpoint takes its number some time before it is listed.
  const auto number = &format::CheckpointInfo::number;
  return now->next_number != manifest.next_number ||
         !std::ranges::equal(now->checkpoints, manifest.checkpoints, {}, number, number);
}

absl::Status WriteManifest(Directory& directory, const format::Manifest& manifest) {
  constexpr std::string_view kDraft = "manifest.new";
  RETURN_IF_ERROR(directory.Sync());
  RETURN_IF_ERROR(directory.WriteAndSync(kDraft, manifest.Encode()));
  RETURN_IF_ERROR(directory.Rename(kDraft, kManifestName));
  return directory.Sync();
}

std::uint64_t ManifestFile::NewNumber() {
  const std::lock_guard lock(mutex_);
  return manifest_.next_number++;
}

Position ManifestFile::CleanableEnd() {
  const std::lock_guard lock(mutex_);
  return manifest_.checkpoints.size() == 2 ? manifest_.checkpoints.front().position : 0;
}

Position ManifestFile::NewestCheckpoint() {
  const std::lock_guard lock(mutex_);
  return manifest_.checkpoints.empty() ? 0 : manifest_.checkpoints.back().position;
}

absl::Status ManifestFile::AddSegments(absl::Span<const SegmentInfo> segments) {
  const std::lock_guard lock(mutex_);
  std::vector<SegmentInfo>& listed = manifest_.segments;
  if (!listed.empty() && listed.back().base == segments.front().base) listed.pop_back();
  listed.insert(listed.end(), segments.begin(), segments.end());
  // Recovery finds unlisted segments by their names, so those are all that has to be durable.
  return Write().ok() ? absl::OkStatus() : directory_.Sync();
}

absl::Status ManifestFile::AddCheckpoint(Position position, std::string_view state,
                                         std::uint64_t salt) {
  const format::CheckpointInfo checkpoint = {NewNumber(), position, salt};
  RETURN_IF_ERROR(reserve_.SpendOn([&] { return directory_.WriteCheckpoint(checkpoint, state); }));
  const std::lock_guard lock(mutex_);
  std::vector<format::CheckpointInfo>& listed = manifest_.checkpoints;
  if (listed.size() == 2) {
    unlisted_.push_back(CheckpointName(listed.front().number));
    listed.erase(listed.begin());
  }
  listed.push_back(checkpoint);
  return Write();
}

absl::Status ManifestFile::ReplaceSegments(Position first, Position last,
                                           const std::optional<SegmentInfo>& replacement) {
  const std::lock_guard lock(mutex_);
  for (const SegmentInfo& old : std::exchange(manifest_.segments, {})) {
    if (old.base == first && replacement) manifest_.segments.push_back(*replacement);
    if (old.base < first || old.base > last) {
      manifest_.segments.push_back(old);
    } else {
      unlisted_.insert(unlisted_.end(), {SegmentName(old), IndexName(old)});
    }
  }
  manifest_.cleaned = true;
  ++manifest_.next_number;  // Tells read-only openers to look again.
  return Write();
}

absl::Status ManifestFile::Retry() {
  const std::lock_guard lock(mutex_);
  return unwritten_ ? Write() : absl::OkStatus();
}

absl::Status ManifestFile::Write() {
  unwritten_ = true;
  RETURN_IF_ERROR(reserve_.SpendOn([&] { return WriteManifest(directory_, manifest_); }));
  unwritten_ = false;
  std::erase_if(unlisted_, [&](const std::string& name) { return directory_.Remove(name).ok(); });
  return absl::OkStatus();
}

}  // namespace oncelog::storage
