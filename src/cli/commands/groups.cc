// `oncelog groups`.
#include <algorithm>
#include <string>
#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/lookup.h"
#include "cli/io/table.h"

namespace oncelog::cli {
namespace {

// The one that `only` names, or all if that is empty.
absl::StatusOr<std::vector<std::string>> GroupsOf(Log& log, const std::string& only) {
  ASSIGN_OR_RETURN(auto groups, log.ListGroups());
  if (only.empty()) return groups;
  if (std::ranges::binary_search(groups, only)) return std::vector{only};
  return absl::NotFoundError("there is no group " + Quoted(only) + "; `oncelog groups` lists them");
}

absl::Status PrintLag(Log& log, const std::vector<std::string>& groups, bool json, Output& out) {
  std::vector<Row> rows;
  for (const std::string& group : groups) {
    ASSIGN_OR_RETURN(const Offsets offsets, log.CommittedOffsets(group));
    for (const auto& [partition, offset] : offsets) {
      const absl::StatusOr<Watermarks> marks = log.WatermarksOf(partition);
      if (ErrorOf(marks.status()) == Error::kUnknownTopic) continue;  // The host just deleted it.
      RETURN_IF_ERROR(marks.status());
      rows.push_back({Text("group", group), Text("topic", partition.topic),
                      Number("partition", partition.partition), Number("offset", offset),
                      Number("end", marks->end),
                      Number("lag", std::max<Offset>(marks->end - offset, 0))});
    }
  }
  PrintRows(out, rows, json, "no group has offsets");
  return absl::OkStatus();
}

// Those of --topic, or else those in which the group has an offset.
absl::StatusOr<std::vector<TopicPartition>> PartitionsToReset(Log& log,
                                                              const Arguments& arguments) {
  if (!arguments.topic.empty()) return PartitionsOf(log, arguments.topic, arguments.partition);
  RETURN_IF_ERROR(GroupsOf(log, arguments.group).status());
  ASSIGN_OR_RETURN(const Offsets offsets, log.CommittedOffsets(arguments.group));
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, offset] : offsets) partitions.push_back(partition);
  return partitions;
}

}  // namespace

absl::Status ListGroups(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const auto groups, GroupsOf(*log, arguments.group));
  return PrintLag(*log, groups, arguments.json, out);
}

absl::Status ResetGroup(const Arguments& arguments, Output& out) {
  if (!arguments.place.offset && !arguments.place.time) {
    return Fail(Error::kInvalidArgument, "say where to, with --to-offset or --to-time");
  }
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kWrite));
  ASSIGN_OR_RETURN(const auto partitions, PartitionsToReset(*log, arguments));
  Offsets offsets;
  for (const TopicPartition& partition : partitions) {
    ASSIGN_OR_RETURN(offsets[partition], OffsetAt(*log, partition, arguments.place));
  }
  RETURN_IF_ERROR(log->ResetOffsets(arguments.group, offsets));
  RETURN_IF_ERROR(PrintLag(*log, {arguments.group}, arguments.json, out));
  return log->Close();
}

absl::Status DeleteGroup(const Arguments& arguments, Output& /*out*/) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kWrite));
  RETURN_IF_ERROR(GroupsOf(*log, arguments.group).status());
  RETURN_IF_ERROR(log->DeleteGroup(arguments.group));
  return log->Close();
}

}  // namespace oncelog::cli
