// The client threads of the threaded model. Each takes `steps` steps through the public API, tells
// the ledger what it hears, and stops at the first error that it cannot go on from.
#ifndef ONCELOG_TESTS_THREADS_CLIENTS_H_
#define ONCELOG_TESTS_THREADS_CLIENTS_H_

#include "absl/status/status.h"
#include "oncelog/types.h"
#include "threads/contents.h"
#include "threads/opening.h"

namespace oncelog::threads {

// appenders.cc. Those with retries may share a producer, and then race to send the same batches.
absl::Status AppendPlainly(Opening& opening, int steps);
absl::Status AppendWithRetries(Opening& opening, int steps);
absl::Status AppendAsynchronously(Opening& opening, int steps);
absl::Status AppendOneBatch(Opening& opening, const TopicPartition& partition);

// producers.cc
absl::Status Produce(Opening& opening, int steps);
// Deletes a topic while a producer holds a record for it, which Close() must then report.
absl::Status StrandRecord(Opening& opening);

// transactors.cc. They may share a transactional id, and then fence each other.
absl::Status TransactByManager(Opening& opening, int steps);
absl::Status TransactByProducer(Opening& opening, int steps);
absl::Status WatchTransactions(Opening& opening, int steps);
// Commits or aborts what earlier openings left prepared.
absl::Status DecidePrepared(Opening& opening);

// readers.cc
absl::Status ReadAlong(Opening& opening, int steps);
absl::Status ReadAlongReadOnly(Opening& opening, int steps);
absl::Status PollAlong(Opening& opening, int steps);
// Polls, and fails the history if only the timeout woke the poll to something that was there for
// it.
absl::Status PollPromptly(Opening& opening, Consumer& consumer, Duration timeout, Errors expected,
                          Records& records);
absl::Status CheckWatermarks(Opening& opening, const TopicPartition& partition);

// pipelines.cc
absl::Status CopyAsGroupMember(Opening& opening, int steps);
absl::Status CountWithProcessor(Opening& opening, int steps);
absl::Status RunMirror(Opening& opening, int steps);
// With no other client about, each must get to the end of its input.
absl::Status FinishCounting(Opening& opening);
absl::Status FinishMirroring(Opening& opening);
// Each output must be a prefix of the input, and go exactly as far as its group's offsets.
void CheckPipelines(const World& world, const Contents& contents, const Contents& mirrored);

// operators.cc
absl::Status CleanUp(Opening& opening, int steps);
absl::Status Administer(Opening& opening, int steps);
absl::Status TakeBackup(Opening& opening, int steps);
absl::Status SyncAll(Opening& opening);

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_CLIENTS_H_
