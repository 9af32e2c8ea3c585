#include "engine/group_coordinator.h"

#include <utility>

#include "base/shortage.h"
#include "engine/read_access.h"
#include "engine/sharing.h"

namespace oncelog::engine {
namespace {

// Drops `sharing` unless `change` could be made to it.
template <typename Change>
void ChangeOrDrop(std::unique_ptr<Sharing>& sharing, const Change& change) {
  if (sharing != nullptr && !WithMemoryOr(change, [] { return false; })) sharing.reset();
}

}  // namespace

GroupCoordinator::GroupCoordinator(ReadAccess& log) : log_(log) {}
GroupCoordinator::~GroupCoordinator() = default;

void GroupCoordinator::Join(Member& member) {
  Member** const instance =
      member.instance_id.empty() ? nullptr : &instances_[{member.group, member.instance_id}];
  Group& group = Enrol(member);
  // Nothing from here on fails for lack of memory.
  NotePoll(member, log_.context().clock().Now());
  ChangeOrDrop(group.sharing, [&] { return group.sharing->Add(member); });
  Member* const other = instance != nullptr ? std::exchange(*instance, &member) : nullptr;
  if (other != nullptr && other != &member) Remove(*other, Member::Standing::kFenced);
  TryToRebalance(group);
}

// If memory runs out, nothing has changed: the entries are made aside, and merging needs none.
GroupCoordinator::Group& GroupCoordinator::Enrol(Member& member) {
  if (member.standing == Member::Standing::kActive) return groups_.find(member.group)->second;
  member.serial = ++last_serial_;
  member.check_at = os::kNever;
  Members entry = {{member.serial, &member}};
  decltype(checks_) check = {{{member.check_at, member.serial}, &member}};
  Group& group = groups_[member.group];
  group.members.merge(entry);
  checks_.merge(check);
  member.standing = Member::Standing::kActive;
  return group;
}

void GroupCoordinator::Leave(Member& member) {
  if (member.standing == Member::Standing::kFenced || member.standing == Member::Standing::kOutside)
    return;
  const auto instance = instances_.find(ByViews::Views(member.group, member.instance_id));
  if (instance != instances_.end()) instances_.erase(instance);
  Remove(member, Member::Standing::kOutside);
}

void GroupCoordinator::Remove(Member& member, Member::Standing standing) {
  member.NoteChange();
  if (std::exchange(member.standing, standing) != Member::Standing::kActive) return;
  member.leases.clear();
  checks_.erase({member.check_at, member.serial});
  const auto entry = groups_.find(member.group);
  Group& group = entry->second;
  group.members.erase(member.serial);
  if (group.members.empty()) {
    groups_.erase(entry);
    return;
  }
  ChangeOrDrop(group.sharing, [&] { return group.sharing->Remove(member); });
  TryToRebalance(group);
}

void GroupCoordinator::Refresh(Member& member) {
  if (member.standing != Member::Standing::kActive) return;
  if (!TryToRebalance(groups_.find(member.group)->second)) ThrowBadAlloc();
}

void GroupCoordinator::NotePoll(Member& member, os::Instant now) {
  member.deadline = os::After(now, member.max_poll_interval);
  if (member.standing != Member::Standing::kActive) return;
  if (member.deadline < member.check_at) CheckAtDeadline(member);
  log_.context().alarm(Job::kTimers).WakeBy(member.deadline);
}

void GroupCoordinator::CheckAtDeadline(Member& member) {
  auto check = checks_.extract({member.check_at, member.serial});
  check.key().first = member.check_at = member.deadline;
  checks_.insert(std::move(check));
}

os::Instant GroupCoordinator::Evict(os::Instant now) {
  while (!checks_.empty()) {
    Member& member = *checks_.begin()->second;
    if (member.check_at != member.deadline) {
      CheckAtDeadline(member);
      continue;
    }
    if (member.deadline > now) return member.deadline;
    log_.Report(Severity::kWarning,
                "a member of group %s lost its partitions: it did not poll in time",
                Quoted(member.group));
    Remove(member, Member::Standing::kEvicted);
  }
  return os::kNever;
}

void GroupCoordinator::RemoveOutsider(std::string_view group) {
  const auto found = outsiders_.find(group);
  if (found != outsiders_.end() && --found->second == 0) outsiders_.erase(found);
}

std::vector<std::string> GroupCoordinator::names() const {
  std::vector<std::string> names;
  names.reserve(groups_.size());
  for (const auto& [name, group] : groups_) names.push_back(name);
  return names;
}

// Without memory for it, the next call of any member tries again.
bool GroupCoordinator::TryToRebalance(Group& group) {
  if (HadMemoryFor([&] { Rebalance(group); })) return true;
  for (const auto& [serial, member] : group.members) member->NoteChange();
  return false;
}

void GroupCoordinator::Rebalance(Group& group) {
  std::unique_ptr<Sharing> sharing = std::move(group.sharing);  // Dropped if memory runs out.
  if (sharing == nullptr || !sharing->IsCurrent(log_.topics())) {
    sharing = std::make_unique<Sharing>(group.members, log_.topics());
  }
  sharing->Settle(last_lease_);
  group.sharing = std::move(sharing);
}

}  // namespace oncelog::engine
