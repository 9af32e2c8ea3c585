// `oncelog groups`.
#include <algorithm>
#include <string>
#include <vector>

#include "admin/lookup.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/holder.h"
#include "cli/commands/opening.h"
#include "cli/io/table.h"

namespace oncelog::cli {
namespace {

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

}  // namespace

absl::Status ListGroups(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const auto groups, admin::GroupsOf(*log, arguments.group));
  return PrintLag(*log, groups, arguments.json, out);
}

absl::Status ResetGroup(const Arguments& arguments, Output& out) {
  if (!arguments.place.offset && !arguments.place.time) {
    return Fail(Error::kInvalidArgument, "say where to, with --to-offset or --to-time");
  }
  RETURN_IF_ERROR(ChangeLog(
      arguments.directory,
      admin::ResetGroup{arguments.group, arguments.topic, arguments.partition, arguments.place}));
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  return PrintLag(*log, {arguments.group}, arguments.json, out);
}

absl::Status DeleteGroup(const Arguments& arguments, Output& /*out*/) {
  return ChangeLog(arguments.directory, admin::DeleteGroup{arguments.group});
}

}  // namespace oncelog::cli
