#include "inspect/survey.h"

#include <algorithm>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "storage/journal/witness.h"
#include "storage/segments/manifest_file.h"

namespace oncelog::inspect {
namespace {

using storage::NumberedFile;

absl::Status NoteDamage(Survey& survey, std::string_view name, const absl::Status& failure,
                        std::string_view consequence) {
  ASSIGN_OR_RETURN(survey.damage.emplace_back(),
                   AsDamage(survey.directory, name, failure, consequence));
  return absl::OkStatus();
}

absl::Status SurveyWitness(Survey& survey, std::uint64_t log_id) {
  absl::StatusOr<Position> witnessed = storage::Witness::Check(survey.directory, log_id);
  // A live writer overwrites it in place.
  for (int attempt = 1; attempt < 3 && ErrorOf(witnessed.status()) == Error::kCorrupt; ++attempt) {
    witnessed = storage::Witness::Check(survey.directory, log_id);
  }
  survey.evidence.AddWitness(witnessed.value_or(0));
  if (witnessed.ok()) return absl::OkStatus();
  return NoteDamage(survey, storage::kWitnessName, witnessed.status(),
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
  survey.manifest = manifest;
  survey.evidence = storage::Evidence(manifest);
  // Before the listing, so that what it proves is in the files listed.
  RETURN_IF_ERROR(SurveyWitness(survey, manifest.log_id));
  for (const format::CheckpointInfo& checkpoint : manifest.checkpoints) {
    RETURN_IF_ERROR(SurveyCheckpoint(survey, checkpoint));
    survey.uncleaned = checkpoint.position;
  }
  ASSIGN_OR_RETURN(survey.segments, storage::ListNewerSegments(survey.directory, manifest));
  survey.segments.insert(survey.segments.begin(), manifest.segments.begin(),
                         manifest.segments.end());
  return absl::OkStatus();
}

// A checkpoint's salt is in the manifest alone, so its bytes have to be taken on trust.
std::unique_ptr<state::State> ParseOrphanedCheckpoint(std::string_view bytes) {
  constexpr std::size_t kTrailer = sizeof(std::uint64_t);
  const std::size_t envelope = format::Wrap(format::FileKind::kCheckpoint, "").size();
  if (bytes.size() < envelope) return nullptr;
  return state::State::Parse(bytes.substr(envelope - kTrailer, bytes.size() - envelope));
}

// For a log whose manifest could not be read, with this `failure`.
absl::Status SurveyUnlisted(Survey& survey, const absl::Status& failure) {
  RETURN_IF_ERROR(NoteDamage(survey, storage::kManifestName, failure, "the log cannot be opened"));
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

// It comes before any flaw is judged, so a live writer cannot make a place that was read too early
// look damaged.
absl::Status SurveyFrames(Survey& survey) {
  ASSIGN_OR_RETURN(const std::vector<storage::SearchedSegment> searched,
                   storage::GatherEvidence(survey.directory, std::exchange(survey.segments, {}), 0,
                                           storage::BadSectors::kSkip, survey.evidence));
  for (const auto& [segment, used] : searched) {
    survey.segments.push_back(segment);
    survey.bytes += static_cast<std::int64_t>(used);
    if (!segment.sealed() && used > 0)
      survey.written = std::max(survey.written, segment.base + used);
  }
  // The witness cannot be checked without the manifest, so nothing is dismissed as torn.
  if (!survey.manifest) survey.evidence.AddWitness(survey.written);
  return absl::OkStatus();
}

}  // namespace

bool Survey::HasWholeHistory() const {
  if (manifest && !manifest->cleaned) return true;
  Position next = 0;
  for (const SegmentInfo& segment : segments) {
    if (segment.generation != 0 || segment.base > next) return false;
    next = segment.base + directory.SizeOf(storage::SegmentName(segment)).value_or(0);
  }
  return next > 0 && next >= evidence.durable();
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
    const absl::StatusOr<format::Manifest> manifest = storage::ReadManifest(directory);
    RETURN_IF_ERROR(manifest.ok() ? SurveyListed(survey, *manifest)
                                  : SurveyUnlisted(survey, manifest.status()));
    // A live writer removes files only after it has changed the manifest.
    if (manifest.ok() ? storage::HasMovedOn(directory, *manifest)
                      : storage::ReadManifest(directory).ok())
      continue;
    RETURN_IF_ERROR(SurveyFrames(survey));
    return survey;
  }
  return Fail(Error::kUnavailable, "the files in %s keep changing as they are read; try again",
              Quoted(directory.path()));
}

absl::StatusOr<Damage> AsDamage(const storage::Directory& directory, std::string_view name,
                                const absl::Status& failure, std::string_view consequence) {
  if (storage::IsNoDamage(failure)) return failure;
  const absl::Status opened = directory.Open(name, os::OpenMode::kRead).status();
  if (!opened.ok() && !os::IsMissing(opened)) return opened;
  std::string_view cause = "it fails its checksum";
  if (ErrorOf(failure) != Error::kCorrupt) cause = "the disk cannot read it";
  if (!opened.ok()) cause = "it is missing";
  return Damage{std::string(name), 0, static_cast<std::int64_t>(directory.SizeOf(name).value_or(0)),
                Formatted("%s; %s", cause, consequence)};
}

}  // namespace oncelog::inspect
