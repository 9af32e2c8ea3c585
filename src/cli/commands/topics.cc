// `oncelog topics`.
#include <cstdint>
#include <vector>

#include "admin/lookup.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/holder.h"
#include "cli/commands/opening.h"
#include "cli/io/table.h"
#include "cli/text/units.h"

namespace oncelog::cli {
namespace {

struct TopicExtent {
  std::vector<Row> partitions;
  std::int64_t offsets = 0;
};

absl::StatusOr<TopicExtent> ExtentOf(Log& log, const std::string& topic, int partitions) {
  TopicExtent extent;
  for (int i = 0; i < partitions; ++i) {
    ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({topic, i}));
    extent.offsets += marks.end - marks.start;
    extent.partitions.push_back({Number("partition", i), Number("start", marks.start),
                                 Number("last_stable", marks.last_stable),
                                 Number("end", marks.end)});
  }
  return extent;
}

}  // namespace

absl::Status ListTopics(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  if (!arguments.topic.empty()) {
    ASSIGN_OR_RETURN(const TopicOptions options, admin::OptionsOf(*log, arguments.topic));
    ASSIGN_OR_RETURN(const auto extent, ExtentOf(*log, arguments.topic, options.partitions));
    PrintRows(out, extent.partitions, arguments.json, "");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto topics, log->ListTopics());
  std::vector<Row> rows;
  for (const auto& [topic, options] : topics) {
    const absl::StatusOr<TopicExtent> extent = ExtentOf(*log, topic, options.partitions);
    if (ErrorOf(extent.status()) == Error::kUnknownTopic) continue;  // The host just deleted it.
    RETURN_IF_ERROR(extent.status());
    rows.push_back(
        {Text("topic", topic), Number("partitions", options.partitions),
         Number("offsets", extent->offsets), Period("retention", options.retention),
         Bytes("retention_bytes", options.retention_bytes),
         Text("compression", NameOf(options.compression)), Flag("compact", options.compact),
         Period("tombstone_retention",
                options.compact ? std::optional(options.tombstone_retention) : std::nullopt)});
  }
  PrintRows(out, rows, arguments.json, "the log has no topics");
  return absl::OkStatus();
}

absl::Status CreateTopic(const Arguments& arguments, Output& /*out*/) {
  const admin::CreateTopic request = {arguments.topic, arguments.changes.AppliedTo({})};
  RETURN_IF_ERROR(CheckNewTopic(request.topic, request.options));
  return ChangeLog(arguments.directory, request, Access::kCreate);
}

absl::Status AlterTopic(const Arguments& arguments, Output& /*out*/) {
  return ChangeLog(arguments.directory, admin::AlterTopic{arguments.topic, arguments.changes});
}

absl::Status DeleteTopic(const Arguments& arguments, Output& /*out*/) {
  return ChangeLog(arguments.directory, admin::DeleteTopic{arguments.topic});
}

}  // namespace oncelog::cli
