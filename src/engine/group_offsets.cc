#include "engine/group_offsets.h"

#include <algorithm>

#include "base/checks.h"
#include "base/ids.h"
#include "engine/reader.h"
#include "oncelog/limits.h"

namespace oncelog::engine {

absl::StatusOr<format::SetOffsets> GroupOffsets::EventFor(std::string_view group,
                                                          const Offsets& offsets) const {
  RETURN_IF_ERROR(CheckName(group, "group's name"));
  format::SetOffsets event = {.group = std::string(group)};
  for (const auto& [partition, offset] : offsets) {
    ASSIGN_OR_RETURN(const state::PartitionRef found, core_.state->topics().Require(partition));
    event.offsets.emplace_back(found->stream, offset);
  }
  return event;
}

absl::Status GroupOffsets::Write(format::SetOffsets event) {
  if (event.transaction) RETURN_IF_ERROR(transactions_.CheckWritable(*event.transaction));
  if (event.offsets.empty()) return absl::OkStatus();
  for (const auto& [stream, offset] : event.offsets) RETURN_IF_ERROR(CheckOffset(offset));
  const state::Groups& groups = core_.state->groups();
  if (groups.Find(event.group) == nullptr) {
    RETURN_IF_ERROR(CheckLimit(groups.all().size() + 1, limits::kGroups, "groups", "delete some"));
  }
  event.time = core_.clock().WallTime();
  return core_.Write(std::move(event));
}

absl::Status GroupOffsets::Add(TransactionId transaction, std::string_view group,
                               const Offsets& offsets) {
  return core_.Intercept({Request::Kind::kCommitOffsets, transaction, group}, [&] {
    Lock lock;
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
    ASSIGN_OR_RETURN(format::SetOffsets event, EventFor(group, offsets));
    event.transaction = transaction;
    return Write(std::move(event));
  });
}

absl::Status GroupOffsets::CheckIdle(std::string_view group) const {
  if (coordinator_.HasMembers(group)) {
    return Fail(Error::kInvalidState, "group %s has live members; stop them first", Quoted(group));
  }
  const state::Group* stored = core_.state->groups().Find(group);
  if (stored == nullptr || stored->pending.empty()) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "group %s has offsets pending in transaction %d; commit or abort that first",
              Quoted(group), NumberOf(stored->pending.begin()->first));
}

absl::Status GroupOffsets::Reset(std::string_view group, const Offsets& offsets) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  ASSIGN_OR_RETURN(format::SetOffsets event, EventFor(group, offsets));
  RETURN_IF_ERROR(CheckIdle(group));
  for (const auto& [stream, offset] : event.offsets) {
    const state::PartitionRef partition = core_.state->topics().Find(stream);
    if (offset <= partition->end) continue;
    return Fail(Error::kOffsetOutOfRange, "offset %d is past the end of %s/%d; choose at most %d",
                offset, *partition.name, partition.number, partition->end);
  }
  RETURN_IF_ERROR(Write(std::move(event)));
  return core_.Acknowledge(lock);
}

absl::Status GroupOffsets::Delete(std::string_view group) {
  RETURN_IF_ERROR(CheckName(group, "group's name"));
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  RETURN_IF_ERROR(CheckIdle(group));
  if (core_.state->groups().Find(group) != nullptr) {
    RETURN_IF_ERROR(core_.Write(format::DeleteGroup{std::string(group)}));
  }
  return core_.Acknowledge(lock);
}

absl::StatusOr<Offsets> GroupOffsets::Committed(std::string_view group, bool must_be_stable) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  Offsets offsets;
  if (const state::Group* stored = core_.state->groups().Find(group)) {
    if (must_be_stable && !stored->pending.empty()) {
      if (core_.has_failed()) return Stuck(core_);
      return Fail(Error::kUnavailable,
                  "group %s has offsets pending in transaction %d; retry once that has ended",
                  Quoted(group), NumberOf(stored->pending.begin()->first));
    }
    for (const auto& [stream, committed] : stored->committed) {
      offsets[core_.state->topics().Find(stream).id()] = committed.offset;
    }
  }
  RETURN_IF_ERROR(core_.Confirm(lock));
  return offsets;
}

absl::StatusOr<std::vector<std::string>> GroupOffsets::List() {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  std::vector<std::string> names = coordinator_.names();
  for (const auto& [name, group] : core_.state->groups().all()) {
    if (!coordinator_.HasMembers(name)) names.push_back(name);
  }
  RETURN_IF_ERROR(core_.Confirm(lock));
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace oncelog::engine
