// Which of a directory's files make up the log, whatever state they are in.
#ifndef ONCELOG_INSPECT_SURVEY_H_
#define ONCELOG_INSPECT_SURVEY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "oncelog/inspect.h"
#include "state/state.h"
#include "storage/recovery/evidence.h"

namespace oncelog::inspect {

using format::Position;
using format::SegmentInfo;
using format::StreamId;
using storage::kFirstFrameAt;

struct Survey {
  const storage::Directory& directory;
  std::optional<format::Manifest> manifest = {};  // None if it is lost.
  // The listed ones, then those written since; without a manifest, all that there are.
  std::vector<SegmentInfo> segments = {};
  std::int64_t bytes = 0;  // About how many they hold.

  storage::Evidence evidence = storage::Evidence();
  Position written = 0;  // Nothing but zeros follows.
  // Cleaning has touched nothing from here on, so a gap there is a missing file.
  Position uncleaned = 0;

  // The newest checkpoint that is whole, if any, and the position up to which it has all frames.
  std::unique_ptr<state::State> checkpoint = {};
  Position covered = 0;

  std::vector<Damage> damage = {};  // Of the manifest, the checkpoints and the witness.

  // Whether `checkpoint` was taken after the frame at this place was written.
  bool Covers(const SegmentInfo& segment, std::uint64_t position) const {
    return covered > 0 && (segment.generation != 0 || segment.base + position < covered);
  }

  // Whether the segments are all that was ever written, so that they need no checkpoint.
  bool HasWholeHistory() const;

  // Whether a live writer has cleaned the segment away since the survey.
  bool WasCleanedAway(const SegmentInfo& segment) const;
};

// Errors: kInvalidArgument unless the directory has any of a log's files; kIo.
absl::Status CheckIsLog(const storage::Directory& directory);

// `directory` must outlive the result. Errors: as inspect.h lists them.
absl::StatusOr<Survey> TakeSurvey(const storage::Directory& directory);

// Describes the failure to read a file as damage. Passes on any other error, such as a lack of
// permission, for which salvaging would be the wrong cure.
absl::StatusOr<Damage> AsDamage(const storage::Directory& directory, std::string_view name,
                                const absl::Status& failure, std::string_view consequence);

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_SURVEY_H_
