#include "engine/sharing.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace oncelog::engine {

Sharing::Sharing(const Members& members, const state::Topics& topics) {
  for (const auto& [serial, member] : members) cohorts_.try_emplace(member->topics);
  FormBundles(topics);
  for (const auto& [serial, member] : members) {
    NoteLeases(*member, topics);
    AddSeat(*member, cohorts_[member->topics]);
  }
  for (Bundle& bundle : bundles_) KeepHolders(bundle);
}

void Sharing::FormBundles(const state::Topics& topics) {
  std::vector<Cohort*> cohorts;
  std::map<std::string_view, std::vector<std::size_t>> readers;  // As indexes into `cohorts`.
  for (auto& [names, cohort] : cohorts_) {
    for (const std::string& name : names) readers[name].push_back(cohorts.size());
    cohorts.push_back(&cohort);
  }
  std::map<std::pair<std::size_t, std::vector<std::size_t>>, Bundle*> alike;
  for (const auto& [name, subscribers] : readers) {
    Topic& topic = topics_[std::string(name)];
    const state::Topic* stored = topics.Find(name);
    if (stored == nullptr) continue;
    const std::size_t width = stored->partitions.size();
    topic.streams.reserve(width);
    for (const state::Partition& partition : stored->partitions) {
      topic.streams.push_back(partition.stream);
    }
    topic.holders.resize(width);
    Bundle*& bundle = alike[{width, subscribers}];
    if (bundle == nullptr) {
      bundle = &bundles_.emplace_back();
      bundle->owners.resize(width);
      for (const std::size_t i : subscribers) cohorts[i]->bundles.push_back(bundle);
    }
    bundle->topics.push_back(&topic);
  }
}

void Sharing::NoteLeases(Member& member, const state::Topics& topics) {
  for (auto next = member.leases.begin(); next != member.leases.end();) {
    const auto lease = next++;
    const state::PartitionRef partition = topics.Find(lease->first);
    if (partition && std::ranges::binary_search(member.topics, *partition.name)) {
      topics_[*partition.name].holders[partition.number] = &member;
    } else {
      member.leases.erase(lease);
      member.NoteChange();
    }
  }
}

void Sharing::AddSeat(Member& member, Cohort& cohort) {
  Seat& seat = seats_[member.serial] = {&member, &cohort};
  ++cohort.size;
  for (Bundle* bundle : cohort.bundles) seat.shares.push_back({&seat, bundle});
  for (Share& share : seat.shares) share.bundle->shares[BurdenOf(share)] = &share;
}

// Each number goes to a member that holds such a partition already.
void Sharing::KeepHolders(Bundle& bundle) {
  std::map<const Member*, Share*> shares;
  for (const auto& [burden, share] : bundle.shares) shares[share->seat->member] = share;
  for (std::size_t number = 0; number < bundle.owners.size(); ++number) {
    const auto held = std::ranges::find_if(
        bundle.topics, [&](const Topic* topic) { return topic->holders[number] != nullptr; });
    if (held != bundle.topics.end()) {
      Give(*shares[(*held)->holders[number]], number);
    } else {
      bundle.free.push_back(number);
    }
  }
}

// Streams are never reused, so a topic's last one tells both which topic it is and how wide.
bool Sharing::IsCurrent(const state::Topics& topics) const {
  return std::ranges::all_of(topics_, [&](const auto& entry) {
    const state::Topic* stored = topics.Find(entry.first);
    const std::vector<StreamId>& known = entry.second.streams;
    if (stored == nullptr) return known.empty();
    return !known.empty() && known.back() == stored->partitions.back().stream;
  });
}

bool Sharing::Add(Member& member) {
  const auto cohort = cohorts_.find(member.topics);
  if (cohort == cohorts_.end() || seats_.contains(member.serial)) return false;
  AddSeat(member, cohort->second);
  return true;
}

bool Sharing::Remove(const Member& member) {
  auto entry = seats_.extract(member.serial);
  if (--entry.mapped().cohort->size == 0) return false;
  for (Share& share : entry.mapped().shares) {
    Bundle& bundle = *share.bundle;
    bundle.shares.erase(BurdenOf(share));
    for (; !share.numbers.empty(); share.numbers.pop()) {
      bundle.free.push_back(share.numbers.top());
      for (Topic* topic : bundle.topics) topic->holders[share.numbers.top()] = nullptr;
    }
  }
  return true;
}

void Sharing::Settle(std::uint64_t& last_lease) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (Bundle& bundle : bundles_) changed |= Balance(bundle);
  }
  for (Bundle& bundle : bundles_) HandOver(bundle, last_lease);
}

Sharing::Burden Sharing::BurdenOf(const Share& share) {
  return {share.numbers.size(), share.seat->load, share.seat->member->serial};
}

template <typename Change>
void Sharing::Reweigh(Seat& seat, const Change& change) {
  for (Share& share : seat.shares) share.bundle->shares.erase(BurdenOf(share));
  change();
  for (Share& share : seat.shares) share.bundle->shares[BurdenOf(share)] = &share;
}

void Sharing::Give(Share& share, std::size_t number) {
  Reweigh(*share.seat, [&] {
    share.numbers.push(number);
    share.seat->load += share.bundle->topics.size();
  });
  share.bundle->owners[number] = share.seat->member;
  share.bundle->moved.push_back(number);
}

// Gives out the bundle's free numbers. It moves another only if that evens the members' shares of
// this bundle, or leaves them as even and evens their loads. Returns whether anything changed.
bool Sharing::Balance(Bundle& bundle) {
  const std::size_t moves = bundle.moved.size();
  const std::size_t weight = bundle.topics.size();
  for (const std::size_t number : std::exchange(bundle.free, {})) {
    Give(*bundle.shares.begin()->second, number);
  }
  for (;;) {
    Share& least = *bundle.shares.begin()->second;
    Share& most = *bundle.shares.rbegin()->second;
    if (std::pair(most.numbers.size(), most.seat->load) <=
        std::pair(least.numbers.size() + 1, least.seat->load + weight)) {
      return bundle.moved.size() != moves;
    }
    const std::size_t number = most.numbers.top();
    Reweigh(*most.seat, [&] {
      most.numbers.pop();
      most.seat->load -= weight;
    });
    Give(least, number);
  }
}

void Sharing::HandOver(Bundle& bundle, std::uint64_t& last_lease) {
  for (const std::size_t number : std::exchange(bundle.moved, {})) {
    Member* const owner = bundle.owners[number];
    for (Topic* topic : bundle.topics) {
      Member* const holder = std::exchange(topic->holders[number], owner);
      if (holder == owner) continue;
      owner->leases[topic->streams[number]] = ++last_lease;
      owner->NoteChange();
      if (holder == nullptr) continue;
      holder->leases.erase(topic->streams[number]);
      holder->NoteChange();
    }
  }
}

}  // namespace oncelog::engine
