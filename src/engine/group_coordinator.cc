#include "engine/group_coordinator.h"

#include <algorithm>

namespace oncelog::engine {
namespace {

// Who holds each partition of one topic, as an index into the group's members.
struct Sharing {
  static constexpr std::size_t kNobody = SIZE_MAX;

  const state::Topic* topic = nullptr;
  std::vector<std::size_t> subscribers = {};
  std::vector<std::size_t> owners = {};
};

// Gives out the free partitions, and moves others only while that evens the load.
void Balance(std::map<std::string_view, Sharing>& topics, std::vector<std::size_t>& load) {
  for (bool moved = true; std::exchange(moved, false);) {
    for (auto& [name, sharing] : topics) {
      for (std::size_t& owner : sharing.owners) {
        const std::size_t least =
            *std::min_element(sharing.subscribers.begin(), sharing.subscribers.end(),
                              [&](std::size_t a, std::size_t b) { return load[a] < load[b]; });
        if (owner != Sharing::kNobody) {
          if (load[owner] <= load[least] + 1) continue;
          --load[owner];
        }
        ++load[owner = least];
        moved = true;
      }
    }
  }
}

}  // namespace

void GroupCoordinator::Join(Member& member) {
  Group& group = groups_[member.group];
  if (member.standing != Member::Standing::kActive) group.members.push_back(&member);
  member.standing = Member::Standing::kActive;
  NotePoll(member, core_.clock().Now());
  if (!member.instance_id.empty()) {
    Member* const other = std::exchange(instances_[{member.group, member.instance_id}], &member);
    if (other != nullptr && other != &member) Remove(*other, Member::Standing::kFenced);
  }
  Rebalance(group);
}

void GroupCoordinator::Leave(Member& member) {
  if (member.standing == Member::Standing::kFenced || member.standing == Member::Standing::kOutside)
    return;
  instances_.erase({member.group, member.instance_id});
  Remove(member, Member::Standing::kOutside);
}

void GroupCoordinator::Remove(Member& member, Member::Standing standing) {
  if (std::exchange(member.standing, standing) != Member::Standing::kActive) return;
  member.leases.clear();
  ++member.version;
  const auto group = groups_.find(member.group);
  std::erase(group->second.members, &member);
  Rebalance(group->second);
  if (group->second.members.empty()) groups_.erase(group);
}

void GroupCoordinator::Refresh(Member& member) {
  if (member.standing != Member::Standing::kActive) return;
  Group& group = groups_.find(member.group)->second;
  if (group.layout != core_.layout) Rebalance(group);
}

void GroupCoordinator::NotePoll(Member& member, os::Instant now) {
  member.deadline = os::After(now, member.max_poll_interval);
  if (member.standing == Member::Standing::kActive)
    core_.alarm(Job::kTimers).WakeBy(member.deadline);
}

os::Instant GroupCoordinator::Evict(os::Instant now) {
  std::vector<Member*> overdue;
  os::Instant next = os::kNever;
  for (const auto& [name, group] : groups_) {
    for (Member* member : group.members) {
      if (member->deadline <= now) {
        overdue.push_back(member);
      } else {
        next = std::min(next, member->deadline);
      }
    }
  }
  for (Member* member : overdue) {
    core_.Tell(Severity::kWarning,
               absl::StrFormat("a member of group %s lost its partitions: it did not poll in time",
                               Quoted(member->group)));
    Remove(*member, Member::Standing::kEvicted);
  }
  return next;
}

std::vector<std::string> GroupCoordinator::names() const {
  std::vector<std::string> names;
  names.reserve(groups_.size());
  for (const auto& [name, group] : groups_) names.push_back(name);
  return names;
}

void GroupCoordinator::Rebalance(Group& group) {
  group.layout = core_.layout;
  std::map<std::string_view, Sharing> topics;
  std::vector<std::size_t> load(group.members.size());
  for (std::size_t i = 0; i < group.members.size(); ++i) {
    for (const std::string& name : group.members[i]->topics) {
      const state::Topic* topic = core_.state->topics().Find(name);
      if (topic == nullptr) continue;
      Sharing& sharing = topics[name];
      sharing.topic = topic;
      sharing.subscribers.push_back(i);
      sharing.owners.resize(topic->partitions.size(), Sharing::kNobody);
      for (std::size_t number = 0; number < topic->partitions.size(); ++number) {
        if (!group.members[i]->leases.contains(topic->partitions[number].stream)) continue;
        sharing.owners[number] = i;
        ++load[i];
      }
    }
  }
  Balance(topics, load);
  std::vector<Leases> leases(group.members.size());
  for (const auto& [name, sharing] : topics) {
    for (std::size_t number = 0; number < sharing.owners.size(); ++number) {
      const StreamId stream = sharing.topic->partitions[number].stream;
      const Leases& old = group.members[sharing.owners[number]]->leases;
      const auto kept = old.find(stream);
      leases[sharing.owners[number]][stream] = kept != old.end() ? kept->second : ++last_lease_;
    }
  }
  for (std::size_t i = 0; i < group.members.size(); ++i) {
    if (group.members[i]->leases != leases[i]) ++group.members[i]->version;
    group.members[i]->leases = std::move(leases[i]);
  }
  core_.visibility.WakeAll();
}

}  // namespace oncelog::engine
