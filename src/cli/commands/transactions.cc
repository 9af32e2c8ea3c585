// `oncelog transactions`.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/holder.h"
#include "cli/commands/opening.h"
#include "cli/io/table.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

Cell PartitionsCell(const std::vector<TopicPartition>& partitions) {
  std::vector<Row> rows;
  std::vector<std::string> words;
  for (const auto& [topic, partition] : partitions) {
    rows.push_back({Text("topic", topic), Number("partition", partition)});
    words.push_back(Formatted("%s/%d", topic, partition));
  }
  return Nested("partitions", rows, FirstFew(words));
}

absl::Status End(const Arguments& arguments, admin::Ending way) {
  const admin::EndTransaction request = {TransactionId{arguments.transaction}, way};
  RETURN_IF_ERROR(ChangeLog(arguments.directory, request));
  PrintMessage(Formatted("transaction %d is %s", arguments.transaction,
                         way == admin::Ending::kCommit ? "committed" : "aborted"));
  return absl::OkStatus();
}

}  // namespace

absl::Status ListTransactions(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  std::vector<Row> rows;
  for (const TransactionInfo& info : log->transactions().ListOpen()) {
    rows.push_back({Number("transaction", static_cast<std::int64_t>(info.id)),
                    Text("transactional_id", info.transactional_id),
                    Text("state", NameOf(info.state)), Time("started", info.started),
                    Period("age", std::max(now - info.started, Duration::zero())),
                    PartitionsCell(info.partitions)});
  }
  PrintRows(out, rows, arguments.json, "no transaction is open or prepared");
  return absl::OkStatus();
}

absl::Status CommitTransaction(const Arguments& arguments, Output& /*out*/) {
  return End(arguments, admin::Ending::kCommit);
}

absl::Status AbortTransaction(const Arguments& arguments, Output& /*out*/) {
  return End(arguments, arguments.if_open ? admin::Ending::kAbortIfOpen : admin::Ending::kAbort);
}

}  // namespace oncelog::cli
