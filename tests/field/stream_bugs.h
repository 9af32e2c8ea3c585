// Bugs from the trackers of stream processors and client libraries, each ported to a small app.
#ifndef ONCELOG_TESTS_FIELD_STREAM_BUGS_H_
#define ONCELOG_TESTS_FIELD_STREAM_BUGS_H_

#include "field/case.h"

namespace oncelog::field::streams {

// In rebuilding state: stream_restore_bugs.cc.
Case CheckpointOutlivesRestore(bool mended);
Case MissingOffsetTakenForZero(bool mended);
Case RestoreStopsAtOpenTransaction(bool mended);
Case RestoreSkipsValidation(bool mended);

// In sending and committing: stream_commit_bugs.cc.
Case InFlightRecordsOutliveRebalance(bool mended);
Case CommitSplitsOutputFromOffset(bool mended);
Case ErrorHandlerCommitsBatchPrefix(bool mended);
Case SequencesResetWithBatchInDoubt(bool mended);

}  // namespace oncelog::field::streams

#endif  // ONCELOG_TESTS_FIELD_STREAM_BUGS_H_
