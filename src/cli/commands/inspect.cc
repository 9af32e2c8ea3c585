// `oncelog dump`, `oncelog verify` and `oncelog salvage`.
#include "oncelog/inspect.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "admin/lookup.h"
#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/opening.h"
#include "cli/io/table.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

// Runs `inspect` with options that show its progress.
template <typename Inspect>
absl::StatusOr<Inspection> WithProgress(const std::string& label, const Inspect& inspect) {
  Progress progress(label, Progress::Unit::kBytes);
  return inspect({[&](std::int64_t done, std::int64_t total) { progress.Set(done, total); }});
}

Row RowOf(const JournalEntry& entry) {
  return {Text("kind", entry.records > 0 ? "batch" : "marker"),
          Text("topic", entry.partition.topic),
          Number("partition", entry.partition.partition),
          Number("first", entry.first),
          Number("records", entry.records),
          Id("producer", entry.producer),
          Number("sequence", entry.sequence),
          Id("transaction", entry.transaction),
          TextUnlessEmpty("outcome", entry.outcome ? NameOf(*entry.outcome) : ""),
          TextUnlessEmpty("reason", entry.abort_reason),
          Time("appended", entry.appended)};
}

// Scripts get the fields for which a table has no room, too.
Row JsonRowOf(const JournalEntry& entry) {
  Row row = RowOf(entry);
  row.insert(row.end(), {Number("end", entry.end), Text("compression", NameOf(entry.compression)),
                         Text("file", entry.file), Number("position", entry.position),
                         Number("bytes", entry.bytes)});
  return row;
}

Row RowOf(const Loss& loss) {
  constexpr std::array<std::string_view, 3> kKinds = {"records", "transaction", "state"};
  const std::optional<TopicPartition>& in = loss.partition;
  return {Text("kind", kKinds[static_cast<std::size_t>(loss.kind)]),
          Text("topic", in ? std::optional<std::string_view>(in->topic) : std::nullopt),
          Number("partition", in ? std::optional(in->partition) : std::nullopt),
          Number("first", in ? std::optional(loss.first) : std::nullopt),
          Number("end", loss.end),
          Id("transaction", loss.transaction),
          Text("description", loss.description)};
}

void PrintFindings(const Inspection& found, std::string_view losses_heading, bool json,
                   Output& out) {
  std::vector<Row> damage;
  for (const Damage& place : found.damage) {
    damage.push_back({Text("file", place.file), Number("position", place.position),
                      Number("bytes", place.bytes), Text("description", place.description)});
  }
  std::vector<Row> losses;
  for (const Loss& loss : found.losses) losses.push_back(RowOf(loss));
  if (json) {
    out.Write(JsonLine({Number("bytes", found.bytes), Number("records", found.records),
                        Number("torn_bytes", found.torn_bytes), Nested("damage", damage),
                        Nested("losses", losses)}));
    return;
  }
  out.Write(
      Formatted("whole: %s in %s\n", Counted(found.records, "record"), FormatBytes(found.bytes)));
  if (found.torn_bytes > 0) {
    out.Write(Formatted("after the end: %s of an unfinished write, which is no damage\n",
                        FormatBytes(found.torn_bytes)));
  }
  out.Write(damage.empty() ? "damaged: nothing\n" : "damaged:\n" + Table(damage));
  if (damage.empty()) return;
  out.Write(Formatted("%s:%s\n", losses_heading, losses.empty() ? " nothing" : ""));
  for (const Row& loss : losses) out.Write("  " + loss.back().text + "\n");
}

absl::Status FailIfDamaged(const Inspection& found) {
  if (found.damage.empty()) return absl::OkStatus();
  return Fail(
      Error::kCorrupt,
      "the log is damaged in %s, first in %s at position %d; restore a backup, or copy what "
      "is whole with `oncelog salvage`",
      Counted(std::ssize(found.damage), "place"), found.damage[0].file, found.damage[0].position);
}

}  // namespace

absl::Status Dump(const Arguments& arguments, Output& out) {
  // The table may have any length, so it is printed a page at a time, each with its heading.
  constexpr std::size_t kPageRows = 1000;
  std::vector<Row> page;
  bool printed_any = false;
  const auto print = [&](const JournalEntry& entry) {
    const auto& [topic, partition] = entry.partition;
    if (!arguments.topic.empty() && topic != arguments.topic) return absl::OkStatus();
    if (arguments.partition.value_or(partition) != partition) return absl::OkStatus();
    printed_any = true;
    if (arguments.json) {
      out.Write(JsonLine(JsonRowOf(entry)));
    } else {
      page.push_back(RowOf(entry));
      if (page.size() == kPageRows) out.Write(Table(std::exchange(page, {})));
    }
    return out.status();
  };
  const auto dump = [&](const InspectOptions& options) {
    return DumpLog(arguments.directory, print, options);
  };
  const auto found = out.is_terminal() ? dump({}) : WithProgress("read", dump);
  out.Write(Table(page));
  RETURN_IF_ERROR(NoLogAsNotFound(found.status()));
  RETURN_IF_ERROR(FailIfDamaged(*found));
  if (printed_any || arguments.topic.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  return admin::PartitionsOf(*log, arguments.topic, arguments.partition).status();
}

absl::Status Verify(const Arguments& arguments, Output& out) {
  const auto found = WithProgress("checked", [&](const InspectOptions& options) {
    return VerifyLog(arguments.directory, options);
  });
  RETURN_IF_ERROR(NoLogAsNotFound(found.status()));
  PrintFindings(*found, "salvage would lose", arguments.json, out);
  return FailIfDamaged(*found);
}

absl::Status Salvage(const Arguments& arguments, Output& out) {
  const auto found = WithProgress("copied", [&](const InspectOptions& options) {
    return SalvageLog(arguments.directory, arguments.destination, options);
  });
  // A bad argument is either a missing log or a destination that is in use.
  if (ErrorOf(found.status()) == Error::kInvalidArgument &&
      absl::IsNotFound(OpenLog(arguments.directory, Access::kRead).status())) {
    return NoLogAsNotFound(found.status());
  }
  RETURN_IF_ERROR(found.status());
  PrintFindings(*found, "lost", arguments.json, out);
  if (found->losses.empty()) return absl::OkStatus();
  return Fail(Error::kCorrupt, "the copy in %s is ready, without what is listed as lost",
              Quoted(arguments.destination));
}

}  // namespace oncelog::cli
