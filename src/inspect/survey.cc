#include "inspect/survey.h"

#include <algorithm>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "inspect/tolerant_walker.h"
#include "storage/segments/manifest_file.h"
#include "storage/segments/segment_file.h"

namespace oncelog::inspect {
namespace {

using storage::NumberedFile;

absl::Status NoteDamage(Survey& survey, std::string_view name, const absl::Status& failure,
                        std::string_view consequence) {
  ASSIGN_OR_RETURN(survey.damage.emplace_back(),
                   AsDamage(survey.directory, name, failure, consequence));
  return absl::OkStatus();
}

absl::Status SurveyManifest(Survey& survey) {
  absl::StatusOr<format::Manifest> manifest = storage::ReadManifest(survey.directory);
  if (manifest.ok()) {
    survey.manifest = *std::move(manifest);
    return absl::OkStatus();
  }
  return NoteDamage(survey, storage::kManifestName, manifest.status(), "the log cannot be opened");
}

absl::Status SurveyWitness(Survey& survey, std::uint64_t log_id) {
  absl::StatusOr<std::string> bytes;
  for (int look = 0; look < 3; ++look) {  // A live writer overwrites it in place.
    bytes = survey.directory.Read(storage::kWitnessName);
    if (os::IsMissing(bytes.status()) || (bytes.ok() && bytes->empty())) return absl::OkStatus();
    if (!bytes.ok()) break;
    if (format::Unwrap(format::FileKind::kWitness, *bytes, "", log_id).ok()) {
      survey.proven = format::ParseWitness(log_id, *bytes);
      return absl::OkStatus();
    }
  }
  return NoteDamage(survey, storage::kWitnessName,
                    bytes.ok() ? MakeError(Error::kCorrupt, "") : bytes.status(),
                    "the log does without it, and its next write replaces it");
}

absl::Status SurveyCheckpoint(Survey& survey, const format::CheckpointInfo& checkpoint) {
  const absl::StatusOr<std::string> bytes = survey.directory.ReadCheckpoint(checkpoint);
  if (auto state = bytes.ok() ? state::State::Parse(*bytes) : nullptr) {
    survey.checkpoint = std::move(state);
    survey.covered = checkpoint.position;
    return absl::OkStatus();
  }
  return NoteDamage(survey, storage::CheckpointName(checkpoint.number),
                    bytes.ok() ? MakeError(Error::kCorrupt, "") : bytes.status(),
                    "the log needs one of its two checkpoints");
}

absl::Status SurveyListed(Survey& survey, const format::Manifest& manifest) {
  // Before the listing, so that what it proves is in the files listed.
  RETURN_IF_ERROR(SurveyWitness(survey, manifest.log_id));
  for (const format::CheckpointInfo& checkpoint : manifest.checkpoints) {
    RETURN_IF_ERROR(SurveyCheckpoint(survey, checkpoint));
    survey.uncleaned = checkpoint.position;
  }
  survey.proven = std::max(survey.proven, survey.uncleaned);
  survey.segments = manifest.segments;
  Position unlisted = survey.uncleaned;
  for (const SegmentInfo& segment : manifest.segments) {
    if (segment.generation != 0) continue;
    unlisted = std::max(unlisted, segment.base + std::max<std::uint64_t>(segment.length, 1));
    survey.proven = std::max(survey.proven,
                             segment.base + std::max<std::uint64_t>(segment.length, kFirstFrameAt));
  }
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, survey.directory.List());
  for (const NumberedFile& file : files) {
    if (file.in_journal() && file.number >= unlisted) survey.segments.push_back({file.number});
  }
  return absl::OkStatus();
}

// A checkpoint's salt is in the manifest alone, so its bytes have to be taken on trust.
std::unique_ptr<state::State> ParseOrphanedCheckpoint(std::string_view bytes) {
  constexpr std::size_t kTrailer = sizeof(std::uint64_t);
  const std::size_t envelope = format::Wrap(format::FileKind::kCheckpoint, "").size();
  if (bytes.size() < envelope) return nullptr;
  return state::State::Parse(bytes.substr(envelope - kTrailer, bytes.size() - envelope));
}

absl::Status SurveyUnlisted(Survey& survey) {
  ASSIGN_OR_RETURN(std::vector<NumberedFile> files, survey.directory.List());
  std::ranges::sort(files, {}, [](const auto& f) { return std::pair(f.number, f.generation); });
  for (const NumberedFile& file : files) {
    if (file.kind == format::FileKind::kCheckpoint) {
      const absl::StatusOr<std::string> bytes = survey.directory.Read(file.name);
      if (IsShortage(bytes.status())) return bytes.status();
      auto state = ParseOrphanedCheckpoint(bytes.value_or(""));
      if (state != nullptr) survey.checkpoint = std::move(state);
    }
    // Of two with one base, the cleaner was interrupted while it wrote the later.
    if (file.kind != format::FileKind::kSegment ||
        (!survey.segments.empty() && survey.segments.back().base == file.number)) {
      continue;
    }
    SegmentInfo& segment = survey.segments.emplace_back(SegmentInfo{file.number, file.generation});
    if (file.generation != 0) {
      ASSIGN_OR_RETURN(segment.length, survey.directory.SizeOf(file.name));
    }
  }
  survey.uncleaned = UINT64_MAX;
  return absl::OkStatus();
}

// Finds the segment's salt, and what its frames prove, before any flaw in it is judged. So a live
// writer cannot make a place that was read too early look damaged.
//
// `reached` is where the whole frames of the segments so far end. False for an empty file that they
// have passed: the journal failed to start it, and went on in the segment before.
absl::StatusOr<bool> SurveySegment(Survey& survey, SegmentInfo& segment, Position& reached) {
  const bool listed = segment.salt != 0;
  if (!listed) {
    const auto opened = storage::SegmentFile::Open(survey.directory, segment);
    if (IsNoDamage(opened.status())) return opened.status();
    if (opened.ok()) segment.salt = opened->header.salt;
  }
  if (segment.sealed()) {
    survey.bytes += static_cast<std::int64_t>(segment.length);
    return true;
  }
  const auto file = survey.directory.Open(storage::SegmentName(segment), os::OpenMode::kRead);
  bool is_stray = !listed && segment.base < reached;
  if (os::IsMissing(file.status())) return !is_stray;
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const std::uint64_t size, (*file)->Size());
  TolerantWalker walker(**file, segment.salt, size);
  while (const storage::FrameWalker* at = walker.Next()) {
    const Position position = segment.base + at->position();
    survey.proven = std::max(survey.proven, position - std::min(position, at->frame().unsynced));
    reached = segment.base + at->next();
    is_stray = false;
  }
  if (is_stray) return false;
  const std::uint64_t used = std::max(walker.used(), std::min(size, kFirstFrameAt));
  survey.written = std::max(survey.written, segment.base + used);
  survey.bytes += static_cast<std::int64_t>(used);
  // The witness cannot be checked either, so nothing is dismissed as torn.
  if (!survey.manifest) survey.proven = survey.written;
  return true;
}

}  // namespace

bool Survey::HasWholeHistory() const {
  if (manifest && !manifest->cleaned) return true;
  Position next = 0;
  for (const SegmentInfo& segment : segments) {
    if (segment.generation != 0 || segment.base > next) return false;
    next = segment.base + directory.SizeOf(storage::SegmentName(segment)).value_or(0);
  }
  return next > 0 && next >= proven;
}

bool Survey::WasCleanedAway(const SegmentInfo& segment) const {
  const absl::StatusOr<format::Manifest> now = storage::ReadManifest(directory);
  if (!manifest || !now.ok() || now->next_number == manifest->next_number) return false;
  return std::ranges::none_of(now->segments, [&](const SegmentInfo& listed) {
    return listed.base == segment.base && listed.generation == segment.generation;
  });
}

absl::Status CheckIsLog(const storage::Directory& directory) {
  if (directory.SizeOf(storage::kManifestName).ok()) return absl::OkStatus();
  const auto files = directory.List();
  if (files.ok() ? !files->empty() : !os::IsMissing(files.status())) return files.status();
  return Fail(Error::kInvalidArgument, "there is no log in %s; check the path",
              Quoted(directory.path()));
}

absl::StatusOr<Survey> TakeSurvey(const storage::Directory& directory) {
  constexpr int kAttempts = 64;
  RETURN_IF_ERROR(CheckIsLog(directory));
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Survey survey = {directory};
    RETURN_IF_ERROR(SurveyManifest(survey));
    const std::optional<format::Manifest>& manifest = survey.manifest;
    RETURN_IF_ERROR(manifest ? SurveyListed(survey, *manifest) : SurveyUnlisted(survey));
    // A live writer removes files only after it has changed the manifest.
    const absl::StatusOr<format::Manifest> again = storage::ReadManifest(directory);
    if (again.ok() && (!manifest || again->next_number != manifest->next_number ||
                       again->checkpoints != manifest->checkpoints)) {
      continue;
    }
    Position reached = 0;
    for (SegmentInfo& segment : std::exchange(survey.segments, {})) {
      ASSIGN_OR_RETURN(const bool belongs, SurveySegment(survey, segment, reached));
      if (belongs) survey.segments.push_back(segment);
    }
    return survey;
  }
  return Fail(Error::kUnavailable, "the files in %s keep changing as they are read; try again",
              Quoted(directory.path()));
}

bool IsNoDamage(const absl::Status& failure) {
  return ErrorOf(failure) == Error::kUnsupported || IsShortage(failure);
}

absl::StatusOr<Damage> AsDamage(const storage::Directory& directory, std::string_view name,
                                const absl::Status& failure, std::string_view consequence) {
  if (IsNoDamage(failure)) return failure;
  const absl::Status opened = directory.Open(name, os::OpenMode::kRead).status();
  if (!opened.ok() && !os::IsMissing(opened)) return opened;
  std::string_view cause = "it fails its checksum";
  if (ErrorOf(failure) != Error::kCorrupt) cause = "the disk cannot read it";
  if (!opened.ok()) cause = "it is missing";
  return Damage{std::string(name), 0, static_cast<std::int64_t>(directory.SizeOf(name).value_or(0)),
                Formatted("%s; %s", cause, consequence)};
}

}  // namespace oncelog::inspect
