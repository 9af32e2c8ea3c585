// The one pass over a log that verifying, salvaging and dumping share.
#ifndef ONCELOG_INSPECT_EXAMINE_H_
#define ONCELOG_INSPECT_EXAMINE_H_

#include <memory>

#include "inspect/survey.h"
#include "inspect/triage.h"

namespace oncelog::inspect {

struct Examined {
  Survey survey;  // Its checkpoint has gone into `triage`.
  std::unique_ptr<Triage> triage = {};
  Inspection found = {};
  Position end = 0;
};

// Both `directory` and `sink` must outlive the result.
absl::StatusOr<Examined> Examine(const storage::Directory& directory, FrameSink& sink,
                                 const InspectOptions& options);

// SalvageLog(), on any file systems.
absl::StatusOr<Inspection> Salvage(const storage::Directory& source, storage::Directory& target,
                                   const InspectOptions& options);

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_EXAMINE_H_
