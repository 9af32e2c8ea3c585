#include "engine/write/group_offsets.h"

#include <algorithm>
#include <utility>

#include "base/checks.h"
#include "base/ids.h"
#include "engine/read/reader.h"
#include "engine/write/transactions.h"
#include "oncelog/limits.h"

namespace oncelog::engine {
namespace {

absl::StatusOr<format::SetOffsets> EventFor(const ReadAccess& log, std::string_view group,
                                            const Offsets& offsets) {
  RETURN_IF_ERROR(CheckName(group, "group's name"));
  format::SetOffsets event = {.group = std::string(group)};
  for (const auto& [partition, offset] : offsets) {
    ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
    event.offsets.emplace_back(found->stream, offset);
  }
  return event;
}

absl::Status CheckIdle(ReadAccess& log, std::string_view group) {
  if (log.coordinator().HasMembers(group)) {
    return Fail(Error::kInvalidState, "group %s has live members; stop them first", Quoted(group));
  }
  const state::Group* stored = log.state().groups().Find(group);
  if (stored == nullptr || stored->pending.empty()) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "group %s has offsets pending in transaction %d; commit or abort that first",
              Quoted(group), NumberOf(stored->pending.begin()->first));
}

}  // namespace

absl::Status WriteOffsets(WriteAccess& log, format::SetOffsets event) {
  if (event.transaction) {
    log.MarkProvisional();
    RETURN_IF_ERROR(CheckWritable(log, *event.transaction));
  }
  if (event.offsets.empty()) return absl::OkStatus();
  for (const auto& [stream, offset] : event.offsets) RETURN_IF_ERROR(CheckOffset(offset));
  const state::Groups& groups = log.state().groups();
  if (groups.Find(event.group) == nullptr) {
    RETURN_IF_ERROR(CheckLimit(groups.all().size() + 1, limits::kGroups, "groups", "delete some"));
  }
  event.time = log.context().clock().WallTime();
  return log.Write(std::move(event));
}

absl::Status AddOffsets(WriteAccess& log, TransactionId transaction, std::string_view group,
                        const Offsets& offsets) {
  ASSIGN_OR_RETURN(format::SetOffsets event, EventFor(log, group, offsets));
  event.transaction = transaction;
  return WriteOffsets(log, std::move(event));
}

absl::StatusOr<Offsets> StableOffsets(ReadAccess& log, std::string_view group) {
  const state::Group* stored = log.state().groups().Find(group);
  if (stored == nullptr || stored->pending.empty()) return CommittedOffsets(log, group);
  if (log.context().progress.failed()) return Stuck(log);
  return Fail(Error::kUnavailable,
              "group %s has offsets pending in transaction %d; retry once that has ended",
              Quoted(group), NumberOf(stored->pending.begin()->first));
}

absl::StatusOr<Offsets> CommittedOffsets(ReadAccess& log, std::string_view group) {
  Offsets offsets;
  if (const state::Group* stored = log.state().groups().Find(group)) {
    for (const auto& [stream, committed] : stored->committed) {
      offsets[log.topics().Find(stream).id()] = committed.offset;
    }
  }
  return offsets;
}

absl::Status ResetOffsets(WriteAccess& log, std::string_view group, const Offsets& offsets) {
  ASSIGN_OR_RETURN(format::SetOffsets event, EventFor(log, group, offsets));
  RETURN_IF_ERROR(CheckIdle(log, group));
  for (const auto& [stream, offset] : event.offsets) {
    const state::PartitionRef partition = log.topics().Find(stream);
    if (offset <= partition->end) continue;
    return Fail(Error::kOffsetOutOfRange, "offset %d is past the end of %s/%d; choose at most %d",
                offset, *partition.name, partition.number, partition->end);
  }
  return WriteOffsets(log, std::move(event));
}

absl::Status DeleteGroup(WriteAccess& log, std::string_view group) {
  RETURN_IF_ERROR(CheckName(group, "group's name"));
  RETURN_IF_ERROR(CheckIdle(log, group));
  if (log.state().groups().Find(group) == nullptr) return absl::OkStatus();
  return log.Write(format::DeleteGroup{std::string(group)});
}

absl::StatusOr<std::vector<std::string>> ListGroups(ReadAccess& log) {
  std::vector<std::string> names = log.coordinator().names();
  for (const auto& [name, group] : log.state().groups().all()) {
    if (!log.coordinator().HasMembers(name)) names.push_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace oncelog::engine
