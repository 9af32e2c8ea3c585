// `oncelog stats`, `oncelog backup` and `oncelog clean`.
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/lookup.h"
#include "cli/io/table.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

Cell LagCell(const LogStats& stats) {
  std::vector<Row> rows;
  std::int64_t total = 0;
  for (const auto& [group, partitions] : stats.lag) {
    for (const auto& [partition, lag] : partitions) {
      rows.push_back({Text("group", group), Text("topic", partition.topic),
                      Number("partition", partition.partition), Number("lag", lag)});
      total += lag;
    }
  }
  return Nested("lag", rows,
                Counted(total, "offset") + " in " + Counted(std::ssize(stats.lag), "group"));
}

std::int64_t BytesIn(const std::filesystem::path& directory) {
  std::int64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file(directory, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    const std::uintmax_t size = file->file_size(gone);
    if (!gone) bytes += static_cast<std::int64_t>(size);
  }
  return bytes;
}

}  // namespace

// The counters of appends, syncs and so on live in the host's memory, so they are not among these.
absl::Status ShowStats(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const LogStats stats, log->Stats());
  const Row row = {Number("topics", stats.topics),
                   Number("partitions", stats.partitions),
                   Number("producers", stats.producers),
                   Number("transactional_ids", stats.transactional_ids),
                   Number("open_transactions", stats.open_transactions),
                   Period("oldest_open_transaction", stats.oldest_open_transaction),
                   LagCell(stats),
                   Number("segments", stats.segments),
                   Bytes("journal_bytes", stats.journal_bytes),
                   Bytes("reserve_bytes", stats.reserve_bytes),
                   Bytes("disk_bytes", stats.disk_bytes)};
  if (arguments.prometheus) {
    out.Write(ToPrometheus(stats));
  } else if (arguments.json) {
    out.Write(JsonLine(row));
  } else {
    for (const Cell& cell : row) out.Write(Formatted("%-24s %s\n", cell.name, cell.text));
  }
  return absl::OkStatus();
}

absl::Status Backup(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const LogStats stats, log->Stats());
  {
    Progress progress("copied", Progress::Unit::kBytes,
                      [&] { return BytesIn(arguments.destination); });
    progress.Set(0, stats.journal_bytes);
    RETURN_IF_ERROR(log->Backup(arguments.destination));
  }
  const Cell copied = Bytes("bytes", BytesIn(arguments.destination));
  out.Write(arguments.json ? JsonLine({copied}) : "copied " + copied.text + "\n");
  return absl::OkStatus();
}

absl::Status Clean(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kWrite));
  ASSIGN_OR_RETURN(const LogStats before, log->Stats());
  {
    const Progress progress("cleaning: rewrote", Progress::Unit::kBytes,
                            [&] { return log->Stats().value_or(before).bytes_rewritten; });
    RETURN_IF_ERROR(log->Clean());
  }
  ASSIGN_OR_RETURN(const LogStats after, log->Stats());
  const Cell from = Bytes("journal_bytes_before", before.journal_bytes);
  const Cell to = Bytes("journal_bytes_after", after.journal_bytes);
  const Cell rewritten = Bytes("rewritten_bytes", after.bytes_rewritten);
  out.Write(arguments.json ? JsonLine({from, to, rewritten})
                           : Formatted("the journal went from %s to %s; %s was rewritten\n",
                                       from.text, to.text, rewritten.text));
  return log->Close();
}

}  // namespace oncelog::cli
