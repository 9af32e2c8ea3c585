// Which partitions a Log's consumer reads: those that its group gives it, or those that it chose.
#ifndef ONCELOG_EMBEDDED_SUBSCRIPTION_H_
#define ONCELOG_EMBEDDED_SUBSCRIPTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "embedded/places.h"
#include "engine/read_access.h"

namespace oncelog::embedded {

// For one thread. Its coordinator changes `member_` from others, so only calls that are given the
// log, and so have the store's lock, may touch that.
class Subscription {
 public:
  explicit Subscription(const ConsumerOptions& options)
      : options_(options),
        member_{options.group, options.instance_id, options.max_poll_interval, {}, &watcher_} {}
  // Leaves the group. It must be called before the destructor, and needs no memory.
  void End(engine::ReadAccess& log);

  bool started() const { return started_; }
  bool is_member() const { return !assigned_; }
  bool is_evicted(const engine::ReadAccess& log) const;
  Places& places() { return places_; }
  // It is woken when there may be more to read, or other partitions to hold.
  engine::Watcher& watcher() { return watcher_; }

  // Learns of any rebalance. Each request begins with it. Errors: kFenced.
  absl::Status Refresh(engine::ReadAccess& log);

  // As Consumer's.
  absl::Status Subscribe(engine::ReadAccess& log, std::vector<std::string> topics);
  absl::Status Assign(engine::ReadAccess& log, std::vector<TopicPartition> partitions);

  // Refresh() for a poll, which also brings an evicted member back and restarts its deadline.
  absl::Status NotePoll(engine::ReadAccess& log);
  // Errors: kUnknownTopic if a partition that it chose is gone.
  absl::Status CheckAssigned(const engine::ReadAccess& log) const;

  // A member that waits for records, or is in on_assignment, is polling all the while.
  void SuspendDeadline(engine::ReadAccess& /*log*/) { member_.deadline = os::kNever; }
  void RestartDeadline(engine::ReadAccess& log);

  // Whether on_assignment has yet to hear of its partitions.
  bool unannounced = false;

 private:
  void Restart();
  void WatchTopics(engine::ReadAccess& log);

  const ConsumerOptions& options_;
  engine::Watcher watcher_;
  engine::Member member_;  // Under Assign() it is outside, and its topics are the partitions'.
  std::optional<std::vector<TopicPartition>> assigned_;
  engine::Watchlist topics_{&watcher_};  // One for each of the member's.
  bool has_new_topics_ = false;
  std::optional<std::uint64_t> seen_version_ = 0;  // The member's. None if a topic has changed.
  bool started_ = false;
  Places places_{watcher_};
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_SUBSCRIPTION_H_
