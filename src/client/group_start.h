// Where a group began to read. OffsetReset::kLatest skips what lies before that, and no more,
// whichever member comes to hold a partition and however late.
#ifndef ONCELOG_CLIENT_GROUP_START_H_
#define ONCELOG_CLIENT_GROUP_START_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "oncelog/types.h"

namespace oncelog::client {

// Not thread-safe. `incarnation` tells a topic from another that had its name; it is 0 where a
// backend cannot tell.
class GroupStart {
 public:
  bool HasBegun(const std::string& topic) const { return topics_.contains(topic); }

  // Takes the present end of each of the topic's partitions. Only the first call for a name counts.
  void Begin(const std::string& topic, std::vector<Offset> ends, std::uint64_t incarnation = 0) {
    topics_.try_emplace(topic, Topic{incarnation, std::move(ends)});
  }

  // After Begin() for its topic. A partition that was made since then is read from 0.
  Offset Of(const TopicPartition& partition, std::uint64_t incarnation = 0) const {
    const auto found = topics_.find(partition.topic);
    if (found == topics_.end() || found->second.incarnation != incarnation) return 0;
    const std::vector<Offset>& ends = found->second.ends;
    return partition.partition < std::ssize(ends) ? ends[partition.partition] : 0;
  }

 private:
  struct Topic {
    std::uint64_t incarnation;
    std::vector<Offset> ends;
  };

  std::map<std::string, Topic> topics_;
};

// Those of one backend, which guards this and each GroupStart with one lock. The members share
// their group's, and it is forgotten once the last of them has let go, which needs no lock. Being
// evicted does not make a member let go.
class GroupStarts {
 public:
  std::shared_ptr<GroupStart> Of(const std::string& group) {
    std::shared_ptr<GroupStart> start = groups_[group].lock();
    if (start != nullptr) return start;
    groups_[group] = start = std::make_shared<GroupStart>();
    if (groups_.size() >= sweep_at_) {
      std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * groups_.size();
    }
    return start;
  }

 private:
  std::map<std::string, std::weak_ptr<GroupStart>> groups_;
  std::size_t sweep_at_ = 0;
};

}  // namespace oncelog::client

#endif  // ONCELOG_CLIENT_GROUP_START_H_
