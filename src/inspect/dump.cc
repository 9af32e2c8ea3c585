// Two passes: the first learns each transaction's outcome, and the second shows the frames.
#include <functional>
#include <string>
#include <utility>

#include "base/hash_map.h"
#include "base/ids.h"
#include "base/shortage.h"
#include "base/status.h"
#include "inspect/examine.h"

namespace oncelog::inspect {
namespace {

std::string_view AbortReason(format::Outcome outcome) {
  switch (outcome) {
    case format::Outcome::kCommitted:
      break;
    case format::Outcome::kAborted:
      return "asked";
    case format::Outcome::kTimedOut:
      return "timeout";
    case format::Outcome::kFenced:
      return "fenced";
    case format::Outcome::kRestarted:
      return "restart";
    case format::Outcome::kTopicDeleted:
      return "topic deleted";
  }
  return "";
}

absl::Status CleanedMeanwhile() {
  return Fail(
      Error::kUnavailable,
      "the log's writer cleaned a file away before it was read; try again, or dump a backup");
}

class Dumper final : public Visitor {
 public:
  using Visit = std::function<absl::Status(const JournalEntry&)>;

  Dumper(const Triage& triage, const Visit& visit) : triage_(triage), visit_(visit) {}

  absl::Status OnBatch(const format::BatchHead& batch, const LocatedFrame& at) override {
    JournalEntry entry = {.first = batch.first,
                          .end = batch.end,
                          .records = batch.count,
                          .appended = batch.append_time,
                          .compression = batch.codec,
                          .transaction = batch.transaction};
    if (batch.producer) entry.producer = batch.producer->id;
    if (batch.producer || batch.transaction) entry.sequence = batch.sequence;
    return Show(entry, batch.stream, at);
  }

  absl::Status OnEvent(const format::Event& event, const LocatedFrame& at) override {
    if (const auto* begin = std::get_if<format::Begin>(&event)) {
      producers_[begin->transaction] = begin->producer;
    } else if (const auto* end = std::get_if<format::End>(&event)) {
      for (const format::Marker& marker : end->markers) {
        JournalEntry entry = {.first = marker.offset,
                              .end = marker.offset + 1,
                              .appended = end->time,
                              .transaction = end->transaction,
                              .abort_reason = AbortReason(end->outcome)};
        RETURN_IF_ERROR(Show(entry, marker.stream, at));
      }
      producers_.erase(end->transaction);
    }
    return absl::OkStatus();
  }

  absl::Status OnCleanedAway() override { return CleanedMeanwhile(); }

 private:
  absl::Status Show(JournalEntry& entry, StreamId stream, const LocatedFrame& at) {
    const state::PartitionRef partition = triage_.state().topics().Find(stream);
    if (!partition || entry.end <= partition->start) return absl::OkStatus();
    if (std::exchange(segment_, &at.segment) != &at.segment) {
      file_ = storage::SegmentName(at.segment);
    }
    entry.file = file_;
    entry.position = at.position;
    entry.bytes = at.frame.size;
    entry.partition = partition.id();
    if (entry.transaction) {
      entry.outcome = triage_.OutcomeOf(*entry.transaction);
      const auto known = producers_.find(*entry.transaction);
      if (known != producers_.end()) entry.producer = known->second;
    }
    return visit_(entry);
  }

  const Triage& triage_;
  const Visit& visit_;
  HashMap<TransactionId, ProducerId, internal::IdHash> producers_;
  const SegmentInfo* segment_ = nullptr;
  std::string file_;
};

// One of two passes' share of the progress.
InspectOptions HalfOf(const InspectOptions& whole, int pass) {
  if (!whole.on_progress) return {};
  return {[&whole, pass](std::int64_t done, std::int64_t total) {
    whole.on_progress((pass * total + done) / 2, total);
  }};
}

}  // namespace
}  // namespace oncelog::inspect

namespace oncelog {

absl::StatusOr<Inspection> DumpLog(const std::filesystem::path& directory,
                                   const std::function<absl::Status(const JournalEntry&)>& visit,
                                   const InspectOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<Inspection> {
    if (!visit) {
      return Fail(
          Error::kInvalidArgument,
          "DumpLog() needs a function to call; to check a log without one, use VerifyLog()");
    }
    const storage::Directory files(os::PosixFileSystem(), directory);
    inspect::FrameSink nowhere;
    ASSIGN_OR_RETURN(inspect::Examined examined,
                     inspect::Examine(files, nowhere, inspect::HalfOf(options, 0)));
    if (examined.triage->missed_a_segment()) return inspect::CleanedMeanwhile();
    inspect::Dumper dumper(*examined.triage, visit);
    RETURN_IF_ERROR(
        inspect::Walk(examined.survey, dumper, inspect::HalfOf(options, 1), examined.end).status());
    return std::move(examined.found);
  });
}

}  // namespace oncelog
