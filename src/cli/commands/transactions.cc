// `oncelog transactions`.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/lookup.h"
#include "cli/io/table.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

Cell PartitionsCell(const std::vector<TopicPartition>& partitions) {
  constexpr std::size_t kShown = 4;
  std::vector<Row> rows;
  std::string summary = partitions.empty() ? "-" : "";
  for (const auto& [topic, partition] : partitions) {
    if (rows.size() < kShown) {
      summary += Formatted("%s%s/%d", rows.empty() ? "" : " ", topic, partition);
    }
    rows.push_back({Text("topic", topic), Number("partition", partition)});
  }
  if (rows.size() > kShown) summary += Formatted(" and %d more", rows.size() - kShown);
  return Nested("partitions", rows, summary);
}

absl::Status Decide(const Arguments& arguments, TransactionState outcome) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kWrite));
  TransactionManager& transactions = log->transactions();
  const TransactionId id{arguments.transaction};
  ASSIGN_OR_RETURN(const TransactionState state, transactions.StateOf(id));
  if (state == TransactionState::kForgotten) {
    return absl::NotFoundError(Formatted(
        "transaction %d never began, or ended and is forgotten; `oncelog transactions` lists "
        "those that wait",
        arguments.transaction));
  }
  RETURN_IF_ERROR(outcome == TransactionState::kCommitted ? transactions.Commit(id)
                                                          : transactions.Abort(id));
  PrintMessage(Formatted("transaction %d is %s", arguments.transaction, NameOf(outcome)));
  return log->Close();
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
  return Decide(arguments, TransactionState::kCommitted);
}

absl::Status AbortTransaction(const Arguments& arguments, Output& /*out*/) {
  return Decide(arguments, TransactionState::kAborted);
}

}  // namespace oncelog::cli
