#include "field/stream_bugs.h"

#include <vector>

#include "field/case.h"

namespace oncelog::field {

std::vector<Bug> BugsOfStreams() {
  return {
      {"CheckpointOutlivesRestore", streams::CheckpointOutlivesRestore},
      {"MissingOffsetTakenForZero", streams::MissingOffsetTakenForZero},
      {"RestoreStopsAtOpenTransaction", streams::RestoreStopsAtOpenTransaction},
      {"RestoreSkipsValidation", streams::RestoreSkipsValidation},
      {"InFlightRecordsOutliveRebalance", streams::InFlightRecordsOutliveRebalance},
      {"CommitSplitsOutputFromOffset", streams::CommitSplitsOutputFromOffset},
      {"ErrorHandlerCommitsBatchPrefix", streams::ErrorHandlerCommitsBatchPrefix},
      {"SequencesResetWithBatchInDoubt", streams::SequencesResetWithBatchInDoubt},
  };
}

}  // namespace oncelog::field
