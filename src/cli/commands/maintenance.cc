// `oncelog stats`, `oncelog backup` and `oncelog clean`.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "admin/client.h"
#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/holder.h"
#include "cli/commands/opening.h"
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

// None unless a host answers. One that fails to must not keep the rest from being shown.
std::optional<LogStats> CountersOfHost(const std::string& directory) {
  const auto host = admin::Connection::Open(directory);
  if (host.ok() && !*host) return std::nullopt;
  admin::Reply counters = host.ok() ? (*host)->Ask(admin::ReadCounters()) : host.status();
  if (counters.ok()) return *std::move(counters);
  PrintMessage(Formatted("the host's counters are left out: %s", MessageOf(counters.status())));
  return std::nullopt;
}

Row CounterCells(const std::optional<LogStats>& host) {
  const LogStats stats = host.value_or(LogStats());
  const auto known = [&](std::int64_t value) { return host ? std::optional(value) : std::nullopt; };
  return {Number("appends", known(stats.appends)),
          Number("records_appended", known(stats.records_appended)),
          Number("duplicates_dropped", known(stats.duplicates_dropped)),
          Number("commits", known(stats.commits)),
          Number("aborts", known(stats.aborts)),
          Number("syncs", known(stats.syncs.count)),
          Number("all_syncs_us", known(stats.syncs.total.count())),
          Number("longest_sync_us", known(stats.syncs.longest.count())),
          Bytes("written_bytes", known(stats.bytes_written)),
          Bytes("rewritten_bytes", known(stats.bytes_rewritten)),
          Bytes("recovery_dropped_bytes", known(stats.bytes_dropped_in_recovery)),
          Number("background_errors", known(stats.background_errors)),
          TextUnlessEmpty("last_background_error", stats.last_background_error)};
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

absl::Status ShowStats(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(LogStats stats, log->Stats());
  const std::optional<LogStats> host = CountersOfHost(arguments.directory);
  if (host) admin::CountersOf(stats) = admin::CountersOf(*host);
  Row row = {Number("topics", stats.topics),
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
  if (host || arguments.json) {
    for (Cell& cell : CounterCells(host)) row.push_back(std::move(cell));
  } else {
    row.push_back(Text("counters", "only from a running host that has LogOptions::admin_socket"));
  }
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
  ASSIGN_OR_RETURN(Holder holder, Holder::Find(arguments.directory, Access::kWrite));
  ASSIGN_OR_RETURN(const LogStats before, holder.Ask(admin::ReadCounters()));
  // If another host has taken over, it counts from 0.
  const auto rewritten_by = [&](const LogStats& now) {
    return std::max<std::int64_t>(now.bytes_rewritten - before.bytes_rewritten, 0);
  };
  {
    const Progress progress("cleaning: rewrote", Progress::Unit::kBytes, [&] {
      return rewritten_by(holder.Ask(admin::ReadCounters()).value_or(before));
    });
    RETURN_IF_ERROR(holder.Ask(admin::Clean()).status());
  }
  ASSIGN_OR_RETURN(const LogStats after, holder.Ask(admin::ReadCounters()));
  const Cell from = Bytes("journal_bytes_before", before.journal_bytes);
  const Cell to = Bytes("journal_bytes_after", after.journal_bytes);
  const Cell rewritten = Bytes("rewritten_bytes", rewritten_by(after));
  out.Write(arguments.json ? JsonLine({from, to, rewritten})
                           : Formatted("the journal went from %s to %s; %s was rewritten\n",
                                       from.text, to.text, rewritten.text));
  return holder.Close();
}

}  // namespace oncelog::cli
