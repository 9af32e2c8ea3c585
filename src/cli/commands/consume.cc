// `oncelog consume`: records out, to the end or for as long as they come.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "admin/lookup.h"
#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/opening.h"
#include "cli/text/record_json.h"

namespace oncelog::cli {
namespace {

class Printer {
 public:
  Printer(const Arguments& arguments, Log& log, Output& out)
      : arguments_(arguments), log_(log), out_(out) {
    if (!out.is_terminal() && !arguments.follow) {
      progress_.emplace("read", Progress::Unit::kRecords);
    }
  }

  // One partition after another, each as far as it reached at the start, so that the order is the
  // same each time and a busy writer cannot keep the command running.
  absl::Status PrintToEnd(const Offsets& starts) {
    MarksByPartition marks;
    for (const auto& [partition, start] : starts) {
      ASSIGN_OR_RETURN(marks[partition], log_.WatermarksOf(partition));
    }
    if (isolation_ == Isolation::kCommitOrder) return PrintInCommitOrder(starts, marks);
    for (const auto& [partition, start] : starts) {
      RETURN_IF_ERROR(PrintPartition(partition, start, marks[partition]));
    }
    return absl::OkStatus();
  }

  absl::Status Follow(Offsets positions) {
    ASSIGN_OR_RETURN(auto consumer, ConsumerAt(positions));
    while (printed_ < wanted_) {
      RETURN_IF_ERROR(consumer->Poll(std::chrono::milliseconds(200), records_));
      RETURN_IF_ERROR(Print());
      RETURN_IF_ERROR(out_.Flush());
      RETURN_IF_ERROR(out_.CheckReader());
      if (records_.empty()) RETURN_IF_ERROR(ReportStalls(*consumer));

      ASSIGN_OR_RETURN(const auto all,
                       admin::PartitionsOf(log_, arguments_.topic, arguments_.partition));
      if (all.size() == positions.size()) continue;
      ASSIGN_OR_RETURN(const Offsets reached, consumer->Positions());
      for (const auto& [partition, offset] : reached) positions[partition] = offset;
      for (const TopicPartition& added : all) positions.emplace(added, 0);
      ASSIGN_OR_RETURN(consumer, ConsumerAt(positions));
    }
    return absl::OkStatus();
  }

 private:
  using MarksByPartition = std::map<TopicPartition, Watermarks>;
  // A partition whose reader is stopped by an open transaction at `offset`.
  struct Stall {
    Offset offset = -1;
    std::int64_t checks = 0;
  };
  static constexpr int kRecordsPerRead = 8192;

  absl::Status PrintPartition(const TopicPartition& partition, Offset next,
                              const Watermarks& marks) {
    const Offset end = isolation_ == Isolation::kReadCommitted ? marks.last_stable : marks.end;
    for (Offset from = -1; from < next && next < end && printed_ < wanted_;) {
      from = next;
      ASSIGN_OR_RETURN(next, log_.Read(partition, from, records_, {isolation_, kRecordsPerRead}));
      RETURN_IF_ERROR(Print(end));
    }
    if (end < marks.end && printed_ < wanted_) ReportStall(partition, end);
    return absl::OkStatus();
  }

  static void ReportStall(const TopicPartition& partition, Offset offset) {
    PrintMessage(Formatted(
        "%s/%d stops at offset %d, where a transaction is still open; --isolation commit_order "
        "reads past it. If its writer has died or met a disk error, the next opening for writing, "
        "as by `oncelog clean`, aborts it",
        partition.topic, partition.partition, offset));
  }

  // --follow cannot know whether a transaction's writer is alive. While idle it checks every few
  // seconds, and reports, once, a transaction that it finds in the way twice in a row.
  absl::Status ReportStalls(Consumer& consumer) {
    constexpr std::chrono::seconds kCheckEvery(3);
    const auto now = std::chrono::steady_clock::now();
    if (now < next_check_ || isolation_ != Isolation::kReadCommitted) return absl::OkStatus();
    next_check_ = now + kCheckEvery;
    ASSIGN_OR_RETURN(const Offsets positions, consumer.Positions());
    for (const auto& [partition, position] : positions) {
      ASSIGN_OR_RETURN(const Watermarks marks, log_.WatermarksOf(partition));
      if (position != marks.last_stable || position == marks.end) continue;
      Stall& stall = stalls_[partition];
      if (stall.offset != position) stall = {position};
      if (++stall.checks == 2) ReportStall(partition, position);
    }
    return absl::OkStatus();
  }

  // It may print a little past `marks`, rather than split a transaction.
  absl::Status PrintInCommitOrder(const Offsets& starts, const MarksByPartition& marks) {
    ASSIGN_OR_RETURN(const auto consumer, ConsumerAt(starts));
    while (printed_ < wanted_) {
      RETURN_IF_ERROR(consumer->Poll(Duration::zero(), records_));
      RETURN_IF_ERROR(Print());
      ASSIGN_OR_RETURN(Offsets reached, consumer->Positions());
      const auto passed = [&](const auto& one) { return reached[one.first] >= one.second.end; };
      if (std::ranges::all_of(marks, passed)) break;
    }
    return absl::OkStatus();
  }

  // It fails rather than skip records that retention deletes before they are printed.
  absl::StatusOr<std::unique_ptr<Consumer>> ConsumerAt(const Offsets& starts) {
    ASSIGN_OR_RETURN(auto consumer, log_.NewConsumer({.isolation = isolation_,
                                                      .reset = OffsetReset::kFail,
                                                      .max_poll_records = kRecordsPerRead}));
    std::vector<TopicPartition> partitions;
    for (const auto& [partition, start] : starts) partitions.push_back(partition);
    RETURN_IF_ERROR(consumer->Assign(std::move(partitions)));
    for (const auto& [partition, start] : starts) RETURN_IF_ERROR(consumer->Seek(partition, start));
    return consumer;
  }

  absl::Status Print(Offset end = std::numeric_limits<Offset>::max()) {
    for (const StoredRecord& record : records_) {
      if (printed_ == wanted_ || record.offset >= end) break;
      ++printed_;
      PrintRecord(record);
    }
    if (progress_) progress_->Set(printed_, 0);
    return out_.status();
  }

  void PrintRecord(const StoredRecord& record) {
    if (arguments_.json) {
      line_.clear();
      AppendRecordJson(line_, record);
      out_.Write(line_);
    } else if (arguments_.raw) {
      out_.Write(record.value.value_or(""));
    } else {
      if (arguments_.key_separator) {
        out_.WriteValue(record.key.value_or(""));
        out_.Write(*arguments_.key_separator);
      }
      out_.WriteValue(record.value.value_or(""));
      out_.Write("\n");
    }
  }

  const Arguments& arguments_;
  Log& log_;
  Output& out_;
  const Isolation isolation_ = arguments_.isolation;
  const std::int64_t wanted_ = arguments_.count.value_or(std::numeric_limits<std::int64_t>::max());
  std::int64_t printed_ = 0;
  Records records_;
  std::string line_;
  std::optional<Progress> progress_;
  std::map<TopicPartition, Stall> stalls_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace

absl::Status Consume(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const auto partitions,
                   admin::PartitionsOf(*log, arguments.topic, arguments.partition));
  Offsets starts;
  for (const TopicPartition& partition : partitions) {
    ASSIGN_OR_RETURN(starts[partition], admin::OffsetAt(*log, partition, arguments.place));
  }
  Printer printer(arguments, *log, out);
  return arguments.follow ? printer.Follow(std::move(starts)) : printer.PrintToEnd(starts);
}

}  // namespace oncelog::cli
