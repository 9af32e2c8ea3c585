#include "engine/group_coordinator.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "engine/read_access.h"

namespace oncelog::engine {
namespace {

// Topics that are equally wide and have the same subscribers. One member holds partition N of them
// all, so that it sees every record with a given key. Members are indexes into their group's list.
struct Bundle {
  static constexpr std::size_t kNobody = SIZE_MAX;

  std::vector<const state::Topic*> topics = {};
  std::vector<std::size_t> subscribers = {};
  std::vector<std::size_t> owners = {};  // By partition number.
};

// The bundles that `members` read, each number with a member that holds such a partition already.
std::vector<Bundle> BundlesOf(const std::vector<Member*>& members, const state::Topics& topics) {
  std::map<std::string_view, std::vector<std::size_t>> readers;
  for (std::size_t i = 0; i < members.size(); ++i) {
    for (const std::string& name : members[i]->topics) readers[name].push_back(i);
  }
  std::vector<Bundle> bundles;
  std::map<std::pair<std::size_t, std::vector<std::size_t>>, std::size_t> index;
  for (const auto& [name, subscribers] : readers) {
    const state::Topic* topic = topics.Find(name);
    if (topic == nullptr) continue;
    const std::size_t width = topic->partitions.size();
    const auto [entry, is_new] = index.try_emplace({width, subscribers}, bundles.size());
    if (is_new) bundles.push_back({{}, subscribers, std::vector(width, Bundle::kNobody)});
    Bundle& bundle = bundles[entry->second];
    bundle.topics.push_back(topic);
    for (std::size_t number = 0; number < width; ++number) {
      if (bundle.owners[number] != Bundle::kNobody) continue;
      const auto holder = std::ranges::find_if(subscribers, [&](std::size_t i) {
        return members[i]->leases.contains(topic->partitions[number].stream);
      });
      if (holder != subscribers.end()) bundle.owners[number] = *holder;
    }
  }
  return bundles;
}

// Gives out the bundle's free numbers. It moves another only if that evens the members' shares of
// this bundle, or leaves them as even and evens `load`, their partitions in all. Returns whether
// anything changed.
bool BalanceOnce(Bundle& bundle, std::vector<std::size_t>& load) {
  std::vector<std::size_t> share(load.size());
  for (const std::size_t owner : bundle.owners) {
    if (owner != Bundle::kNobody) ++share[owner];
  }
  const std::size_t weight = bundle.topics.size();
  const auto burden = [&](std::size_t member) { return std::pair(share[member], load[member]); };
  bool changed = false;
  for (const bool free_ones : {true, false}) {
    for (std::size_t& owner : bundle.owners) {
      if ((owner == Bundle::kNobody) != free_ones) continue;
      const std::size_t least = *std::ranges::min_element(bundle.subscribers, {}, burden);
      if (!free_ones) {
        if (burden(owner) <= std::pair(share[least] + 1, load[least] + weight)) continue;
        --share[owner];
        load[owner] -= weight;
      }
      owner = least;
      ++share[owner];
      load[owner] += weight;
      changed = true;
    }
  }
  return changed;
}

void Balance(std::vector<Bundle>& bundles, std::size_t members) {
  std::vector<std::size_t> load(members);
  for (const Bundle& bundle : bundles) {
    for (const std::size_t owner : bundle.owners) {
      if (owner != Bundle::kNobody) load[owner] += bundle.topics.size();
    }
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (Bundle& bundle : bundles) changed |= BalanceOnce(bundle, load);
  }
}

}  // namespace

void GroupCoordinator::Join(Member& member) {
  Member** const instance =
      member.instance_id.empty() ? nullptr : &instances_[{member.group, member.instance_id}];
  Group& group = groups_.try_emplace(member.group, Group{{&member}}).first->second;
  if (std::ranges::count(group.members, &member) == 0) group.members.push_back(&member);
  // Nothing from here on fails for lack of memory.
  member.standing = Member::Standing::kActive;
  NotePoll(member, log_.context().clock().Now());
  Member* const other = instance != nullptr ? std::exchange(*instance, &member) : nullptr;
  if (other != nullptr && other != &member) Remove(*other, Member::Standing::kFenced);
  TryToRebalance(group);
}

void GroupCoordinator::Leave(Member& member) {
  if (member.standing == Member::Standing::kFenced || member.standing == Member::Standing::kOutside)
    return;
  const auto instance = instances_.find(ByViews::Views(member.group, member.instance_id));
  if (instance != instances_.end()) instances_.erase(instance);
  Remove(member, Member::Standing::kOutside);
}

void GroupCoordinator::Remove(Member& member, Member::Standing standing) {
  if (std::exchange(member.standing, standing) != Member::Standing::kActive) return;
  member.leases.clear();
  ++member.version;
  const auto group = groups_.find(member.group);
  std::erase(group->second.members, &member);
  TryToRebalance(group->second);
  if (group->second.members.empty()) groups_.erase(group);
}

void GroupCoordinator::Refresh(Member& member) {
  if (member.standing != Member::Standing::kActive) return;
  Group& group = groups_.find(member.group)->second;
  if (group.layout != log_.context().layout) Rebalance(group);
}

void GroupCoordinator::NotePoll(Member& member, os::Instant now) {
  member.deadline = os::After(now, member.max_poll_interval);
  if (member.standing == Member::Standing::kActive)
    log_.context().alarm(Job::kTimers).WakeBy(member.deadline);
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
    log_.Report(Severity::kWarning,
                "a member of group %s lost its partitions: it did not poll in time",
                Quoted(member->group));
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

// Without memory for it, the members keep what they hold, and the next call of any tries again.
void GroupCoordinator::TryToRebalance(Group& group) {
  group.layout = 0;
  if (!HadMemoryFor([&] { Rebalance(group); })) log_.visibility().WakeAll();
}

void GroupCoordinator::Rebalance(Group& group) {
  std::vector<Bundle> bundles = BundlesOf(group.members, log_.topics());
  Balance(bundles, group.members.size());
  std::vector<Leases> leases(group.members.size());
  for (const Bundle& bundle : bundles) {
    for (const state::Topic* topic : bundle.topics) {
      for (std::size_t number = 0; number < bundle.owners.size(); ++number) {
        const StreamId stream = topic->partitions[number].stream;
        const Leases& old = group.members[bundle.owners[number]]->leases;
        const auto kept = old.find(stream);
        leases[bundle.owners[number]][stream] = kept != old.end() ? kept->second : ++last_lease_;
      }
    }
  }
  for (std::size_t i = 0; i < group.members.size(); ++i) {
    if (group.members[i]->leases != leases[i]) ++group.members[i]->version;
    group.members[i]->leases = std::move(leases[i]);
  }
  group.layout = log_.context().layout;
  log_.visibility().WakeAll();
}

}  // namespace oncelog::engine
