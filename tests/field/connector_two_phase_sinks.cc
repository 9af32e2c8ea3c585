// Sinks that first write their data out of sight, and then publish it or clean it up.
#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "field/case.h"
#include "field/connector_bugs.h"
#include "oncelog/crash_point.h"
#include "oncelog/oncelog.h"

namespace oncelog::field::connectors {
namespace {

// ---- Druid's Kafka indexing task: https://github.com/apache/druid/issues/6124
//
// After a refused publish the task deletes its segments, unless the whole set turns out to be
// published. It publishes, dies before it notes so, restores its list of segments and adds to it.
// The next publish is refused, the set as a whole is not published, and the cleanup takes the live
// segments with it. Mended, the cleanup asks about each segment.

// Segments that are pushed but not known to be published, and the offsets that they cover.
struct SegmentDraft {
  Offset start = 0;
  Offset end = 0;
  std::vector<int> segments = {};
};

struct DruidCluster {
  std::map<int, Values> deep_storage = {};  // By segment.
  int last_segment = 0;
  std::vector<int> published = {};  // The metadata store changes it together with `next`.
  Offset next = 0;
  std::optional<SegmentDraft> restore_file = {};  // On the task's own disk.
};

// Reads on from the draft's end, and adds up to two segments to it.
absl::Status PushSegments(Log& log, DruidCluster& druid, SegmentDraft& draft) {
  Records records;
  for (int pushed = 0; pushed < 2; ++pushed) {
    ASSIGN_OR_RETURN(const Offset end,
                     log.Read({"metrics", 0}, draft.end, records, {.max_records = 2}));
    if (records.empty()) break;
    const int segment = ++druid.last_segment;
    for (const StoredRecord& record : records) {
      druid.deep_storage[segment].emplace_back(record.value.value_or(""));
    }
    RETURN_IF_ERROR(CrashPoint("after the push"));
    draft.segments.push_back(segment);
    draft.end = end;
    druid.restore_file = draft;
  }
  return absl::OkStatus();
}

void DiscardSegments(DruidCluster& druid, const SegmentDraft& draft, bool mended) {
  const auto is_published = [&](int segment) {
    return std::ranges::find(druid.published, segment) != druid.published.end();
  };
  const bool all_published = std::ranges::all_of(draft.segments, is_published);
  for (const int segment : draft.segments) {
    const bool keep = mended ? is_published(segment) : all_published;
    if (!keep) druid.deep_storage.erase(segment);
  }
}

absl::Status IndexMetrics(Log& log, DruidCluster& druid, bool mended) {
  while (true) {
    SegmentDraft draft =
        druid.restore_file.value_or(SegmentDraft{.start = druid.next, .end = druid.next});
    RETURN_IF_ERROR(PushSegments(log, druid, draft));
    if (draft.segments.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(CrashPoint("before the publish"));
    if (druid.next == draft.start) {
      druid.published.insert(druid.published.end(), draft.segments.begin(), draft.segments.end());
      druid.next = draft.end;
    } else {
      DiscardSegments(druid, draft, mended);
    }
    RETURN_IF_ERROR(CrashPoint("after the publish"));
    druid.restore_file.reset();
  }
}

// The rows that a query finds.
Values QuerySegments(const DruidCluster& druid) {
  Values rows;
  for (const int segment : druid.published) {
    const auto found = druid.deep_storage.find(segment);
    if (found == druid.deep_storage.end()) continue;
    rows.insert(rows.end(), found->second.begin(), found->second.end());
  }
  return rows;
}

// ---- Doris's Flink sink: https://github.com/apache/doris-flink-connector/pull/683
//
// On closing, the writer aborts its current transaction, but it changes which one that is only when
// the next begins. A transaction is prepared and checkpointed, the job stops before it is
// committed, and the writer aborts it: the restored job has nothing to commit, and starts after its
// rows. Mended, the writer lets go of a transaction as soon as a checkpoint has it.

struct JobCheckpoint {
  Offset next = 0;
  std::optional<TransactionId> to_commit = {};
};

struct JobManager {
  JobCheckpoint checkpoint = {};
  int attempt = 0;  // Only the newest attempt may store a checkpoint.
};

class LoadJob {
 public:
  LoadJob(Log& log, JobManager& manager, bool mended)
      : log_(log), transactions_(log.transactions()), manager_(manager), mended_(mended) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, transactions_.Init("loader"));
    ASSIGN_OR_RETURN(Offset next, Restore());
    Records records;
    while (true) {
      ASSIGN_OR_RETURN(next, log_.Read({"sales", 0}, next, records, {.max_records = 2}));
      if (records.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(Load(producer, records, next));
    }
  }

  // The abort is refused if the transaction was committed. If it fails, Restore() makes up for it.
  void Close() {
    if (current_) transactions_.Abort(*current_).IgnoreError();
  }

 private:
  // Settles the transactions of earlier attempts, and returns the offset to read from.
  absl::StatusOr<Offset> Restore() {
    // The list comes first, so that all in it belong to attempts that can no longer checkpoint.
    const std::vector<TransactionInfo> lingering = transactions_.ListOpen();
    attempt_ = ++manager_.attempt;
    const JobCheckpoint restored = manager_.checkpoint;
    if (restored.to_commit) {
      ASSIGN_OR_RETURN(const TransactionState state, transactions_.StateOf(*restored.to_commit));
      if (state == TransactionState::kPrepared) {
        RETURN_IF_ERROR(transactions_.Commit(*restored.to_commit));
      }
    }
    for (const TransactionInfo& info : lingering) {
      if (info.id != restored.to_commit) RETURN_IF_ERROR(transactions_.Abort(info.id));
    }
    return restored.next;
  }

  absl::Status Load(ProducerIdentity producer, const Records& records, Offset next) {
    RecordBatch rows;
    for (const StoredRecord& record : records) rows.Add({.value = record.value});
    ASSIGN_OR_RETURN(const TransactionId id, transactions_.Begin(producer));
    current_ = id;
    RETURN_IF_ERROR(transactions_.Append(id, {"warehouse", 0}, 0, rows).status());
    RETURN_IF_ERROR(transactions_.Prepare(id));
    RETURN_IF_ERROR(CrashPoint("before the checkpoint"));
    if (attempt_ != manager_.attempt) return MakeError(Error::kFenced, "a newer attempt runs");
    manager_.checkpoint = {.next = next, .to_commit = id};
    if (mended_) current_.reset();
    return transactions_.Commit(id);
  }

  Log& log_;
  TransactionManager& transactions_;
  JobManager& manager_;
  const bool mended_;
  int attempt_ = 0;
  std::optional<TransactionId> current_;
};

}  // namespace

Case CleanupDeletesPublishedSegments(bool mended) {
  const Values metrics = {"cpu=1", "cpu=2", "cpu=3", "cpu=4", "cpu=5", "cpu=6"};
  const auto druid = std::make_shared<DruidCluster>();
  Case app;
  app.scenario.setup = [=](Log& log) {
    *druid = {};
    return FeedValues(log, "metrics", metrics);
  };
  app.scenario.app = [=](Log& log) { return IndexMetrics(log, *druid, mended); };
  app.scenario.verify = [=](Log&) {
    return ExpectValues("the data source", QuerySegments(*druid), metrics);
  };
  return app;
}

Case CloseAbortsCheckpointedTransaction(bool mended) {
  const Values sales = {"tea", "jam", "rye", "oil"};
  const auto manager = std::make_shared<JobManager>();
  Case app;
  app.scenario.setup = [=](Log& log) {
    *manager = {};
    RETURN_IF_ERROR(log.CreateTopic("warehouse"));
    return FeedValues(log, "sales", sales);
  };
  app.scenario.app = [=](Log& log) {
    LoadJob job(log, *manager, mended);
    absl::Status status = job.Run();
    if (ErrorOf(status) != Error::kClosed) job.Close();  // A dead process closes nothing.
    return status;
  };
  app.scenario.verify = [=](Log& log) { return ExpectTopic(log, "warehouse", sales); };
  return app;
}

}  // namespace oncelog::field::connectors
