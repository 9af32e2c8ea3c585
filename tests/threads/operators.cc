// Clients that look after the log: cleaning, administration and backups.
#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "embedded/log_access.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

using internal::LogAccess;

// It deletes only what it has read, so the ledger knows which records those are.
absl::Status TrimSpool(Opening& opening) {
  Ledger& ledger = opening.world.ledger;
  Log& log = *opening.log;
  const TopicPartition partition = opening.world.AnyPartitionOf(kSpool);
  RETURN_IF_ERROR(AppendOneBatch(opening, partition));
  ASSIGN_OR_RETURN(const Watermarks marks, CALL(log.WatermarksOf(partition)));
  Records records;
  const auto next = CALL_OR({Error::kOffsetOutOfRange}, log.Read(partition, marks.start, records));
  if (ErrorOf(next.status()) == Error::kOffsetOutOfRange) return absl::OkStatus();
  RETURN_IF_ERROR(next.status());
  for (const StoredRecord& record : records) ledger.Saw(record, Source::kWriter);
  ledger.deleted_before(partition) = std::max(ledger.deleted_before(partition), *next);
  const test::Client observer("observer", [&] {
    if (CheckWatermarks(opening, partition).ok()) opening.Step();
  });
  RETURN_IF_ERROR(CALL(log.DeleteBefore(partition, *next)));
  ledger.Promise(absl::StrCat(NameOf(partition), " starts at ", *next),
                 [partition, start = *next](const Contents& contents) {
                   return contents[partition].marks.start >= start;
                 });
  return absl::OkStatus();
}

absl::Status Clean(Opening& opening) {
  ASSIGN_OR_RETURN(const LogStats before, CALL(opening.log->Stats()));
  RETURN_IF_ERROR(CALL(opening.log->Clean()));
  ASSIGN_OR_RETURN(const LogStats after, CALL(opening.log->Stats()));
  opening.world.Count("cleanings that rewrote", after.bytes_rewritten > before.bytes_rewritten);
  return absl::OkStatus();
}

absl::Status MakeTopic(Opening& opening) {
  const std::string topic = absl::StrCat("scratch-", ++opening.world.names);
  RETURN_IF_ERROR(CALL(opening.log->CreateTopic(topic)));
  const bool kept = opening.world.dice.Percent(50);
  if (!kept) {
    RETURN_IF_ERROR(CALL(opening.log->Append({topic, 0}, {Record()})).status());
    RETURN_IF_ERROR(CALL(opening.log->DeleteTopic(topic)));
  }
  opening.world.ledger.Promise(
      topic + (kept ? " exists" : " is deleted"),
      [=](const Contents& contents) { return contents.topics.contains(topic) == kept; });
  return absl::OkStatus();
}

absl::Status CheckStats(Opening& opening) {
  ASSIGN_OR_RETURN(const LogStats stats, CALL(opening.log->Stats()));
  Require(stats.background_errors == 0 || opening.disk_failed(), "a background job failed: %s",
          stats.last_background_error);
  return absl::OkStatus();
}

absl::Status AdministerOnce(Opening& opening) {
  Log& log = *opening.log;
  switch (opening.world.dice.Below(7)) {
    case 0:
      return opening.world.dice.Percent(70) ? MakeTopic(opening) : StrandRecord(opening);
    case 1:
      return CALL(log.Maintain()).status();
    case 2:
      return CALL(LogAccess::Checkpoint(log));
    case 3:
      return CALL(LogAccess::TimeOutTransactions(log));
    case 4:
      return CALL((LogAccess::EvictMembers(log), absl::OkStatus()));
    case 5:
      return CheckStats(opening);
    default:
      return SyncAll(opening);
  }
}

}  // namespace

absl::Status SyncAll(Opening& opening) {
  const Tick began = opening.world.timeline.Next();
  RETURN_IF_ERROR(CALL(opening.log->Sync()));
  opening.world.ledger.SyncedBefore(began);
  return absl::OkStatus();
}

absl::Status CleanUp(Opening& opening, int steps) {
  for (int step = 0; step < steps; step += 4) {
    opening.Pause();
    RETURN_IF_ERROR(TrimSpool(opening));
    RETURN_IF_ERROR(Clean(opening));
  }
  return CheckStats(opening);
}

absl::Status Administer(Opening& opening, int steps) {
  for (int step = 0; step < steps; ++step) {
    RETURN_IF_ERROR(AdministerOnce(opening));
    opening.Pause();
  }
  return absl::OkStatus();
}

absl::Status TakeBackup(Opening& opening, int steps) {
  World& world = opening.world;
  for (int step = 0; step < steps; ++step) opening.Pause();
  const std::string directory = absl::StrCat("/backup-", ++world.names);
  const Tick began = world.timeline.Next();
  RETURN_IF_ERROR(CALL(opening.log->Backup(directory)));
  ASSIGN_OR_RETURN(const auto copy, CALL(opening.OpenAnother(world.backups, directory)));
  for (const TransactionInfo& prepared : copy->transactions().ListOpen()) {
    RETURN_IF_ERROR(CALL(copy->transactions().Abort(prepared.id)));
  }
  ASSIGN_OR_RETURN(const Contents contents,
                   CALL(Contents::Of(*copy, world.ledger.BookmarkNames())));
  world.ledger.CheckBackup(contents, began);
  CheckPipelines(world, contents, Contents());
  ++world.tally["backups compared"];
  return absl::OkStatus();
}

}  // namespace oncelog::threads
