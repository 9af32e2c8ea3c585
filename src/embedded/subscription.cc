#include "embedded/subscription.h"

#include <algorithm>
#include <utility>

#include "base/refusals.h"

namespace oncelog::embedded {
namespace {

using Standing = engine::Member::Standing;

template <typename T>
std::vector<T> SortedOnce(std::vector<T> list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
  return list;
}

absl::Status RequireAll(const engine::ReadAccess& log, const std::vector<TopicPartition>& all) {
  for (const TopicPartition& partition : all) {
    RETURN_IF_ERROR(log.topics().Require(partition).status());
  }
  return absl::OkStatus();
}

}  // namespace

bool Subscription::is_evicted(const engine::ReadAccess& /*log*/) const {
  return member_.standing == Standing::kEvicted;
}

absl::Status Subscription::Refresh(engine::ReadAccess& log) {
  if (member_.standing == Standing::kFenced) {
    return Fail(Error::kFenced,
                "a newer member of group %s took over instance id %s; stop this one, or give each "
                "its own id",
                Quoted(options_.group), Quoted(options_.instance_id));
  }
  WatchTopics(log);
  if (seen_version_ == member_.version) return absl::OkStatus();
  log.coordinator().Refresh(member_);
  engine::Leases leases = member_.leases;
  for (const TopicPartition& partition : assigned_.value_or(std::vector<TopicPartition>())) {
    const auto found = log.topics().Find(partition.topic, partition.partition);
    if (found) leases[found->stream] = 0;
  }
  unannounced |= places_.Update(log, leases);
  if (assigned_) places_.EndLostPauses();
  seen_version_ = member_.version;
  return absl::OkStatus();
}

void Subscription::WatchTopics(engine::ReadAccess& log) {
  engine::Watches& watches = log.visibility().watches();
  if (has_new_topics_) watches.Reset(topics_, member_.topics.size());
  has_new_topics_ = false;
  for (const std::size_t index : topics_.due) {
    seen_version_.reset();
    watches.Set(topics_, index, engine::Subject::Topic(member_.topics[index]));
    topics_.due.Erase(index);
  }
}

void Subscription::End(engine::ReadAccess& log) {
  log.coordinator().Leave(member_);
  if (assigned_) log.coordinator().RemoveOutsider(options_.group);
  log.visibility().watches().Drop(topics_);
  places_.StopWatching(log);
}

absl::Status Subscription::Subscribe(engine::ReadAccess& log, std::vector<std::string> topics) {
  if (options_.group.empty()) return NoGroup();
  for (const std::string& topic : topics) {
    if (log.topics().Find(topic) == nullptr) return log.topics().Unknown(topic);
  }
  const auto start = options_.reset == OffsetReset::kLatest
                         ? log.coordinator().starts().Of(options_.group)
                         : nullptr;
  std::vector<std::string> before = std::exchange(member_.topics, SortedOnce(std::move(topics)));
  if (!HadMemoryFor([&] { log.coordinator().Join(member_); })) {
    member_.topics = std::move(before);
    return OutOfMemory();
  }
  if (assigned_) log.coordinator().RemoveOutsider(options_.group);
  assigned_.reset();
  places_.set_group_start(start);
  Restart();
  return absl::OkStatus();
}

absl::Status Subscription::Assign(engine::ReadAccess& log, std::vector<TopicPartition> partitions) {
  RETURN_IF_ERROR(RequireAll(log, partitions));
  partitions = SortedOnce(std::move(partitions));
  std::vector<std::string> topics;
  for (const TopicPartition& partition : partitions) {
    if (topics.empty() || topics.back() != partition.topic) topics.push_back(partition.topic);
  }
  if (!assigned_) log.coordinator().AddOutsider(options_.group);
  log.coordinator().Leave(member_);
  member_.topics = std::move(topics);
  assigned_ = std::move(partitions);
  places_.set_group_start(nullptr);
  Restart();
  return absl::OkStatus();
}

void Subscription::Restart() {
  unannounced |= !std::exchange(started_, true);
  has_new_topics_ = true;
  seen_version_.reset();
}

absl::Status Subscription::NotePoll(engine::ReadAccess& log) {
  RETURN_IF_ERROR(Refresh(log));
  if (!started_) return NothingToRead();
  if (is_evicted(log)) {
    log.coordinator().Join(member_);
    RETURN_IF_ERROR(Refresh(log));
  }
  if (is_member()) RestartDeadline(log);
  places_.NotePoll();
  return absl::OkStatus();
}

absl::Status Subscription::CheckAssigned(const engine::ReadAccess& log) const {
  const bool lacks_one = assigned_ && assigned_->size() != places_.all().size();
  return lacks_one ? RequireAll(log, *assigned_) : absl::OkStatus();
}

void Subscription::RestartDeadline(engine::ReadAccess& log) {
  log.coordinator().NotePoll(member_, log.context().clock().Now());
}

}  // namespace oncelog::embedded
