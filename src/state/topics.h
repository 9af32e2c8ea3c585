// Topics and their partitions.
#ifndef ONCELOG_STATE_TOPICS_H_
#define ONCELOG_STATE_TOPICS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/status/statusor.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "format/events.h"
#include "oncelog/backend.h"
#include "oncelog/internal/sequence_window.h"

namespace oncelog::state {

using format::StreamId;

struct Partition {
  StreamId stream = 0;
  Offset end = 0;
  Timestamp max_time = {};
  absl::btree_set<Offset> open = {};  // Where each open transaction starts.
  Offset start = 0;
  Offset compacted_to = 0;
  Offset tombstone_horizon = 0;
  mutable std::uint64_t noted_in = 0;  // For engine::ChangedPartitions. Not stored.

  Offset stable() const { return open.empty() ? end : *open.begin(); }
  static auto Fields(auto& self) {
    return std::tie(self.stream, self.start, self.end, self.max_time, self.open, self.compacted_to,
                    self.tombstone_horizon);
  }
};

struct Topic {
  TopicOptions options = {};
  std::vector<Partition> partitions = {};
  static auto Fields(auto& self) { return std::tie(self.options, self.partitions); }
};

// A partition with its topic. Valid until a topic is created, altered or deleted.
struct PartitionRef {
  const std::string* name = nullptr;
  const TopicOptions* options = nullptr;
  Partition* partition = nullptr;
  int number = 0;

  explicit operator bool() const { return partition != nullptr; }
  Partition* operator->() const { return partition; }
  TopicPartition id() const { return {*name, number}; }
};

class Topics {
 public:
  using ByName = std::map<std::string, Topic, std::less<>>;

  const ByName& all() const { return topics_; }
  std::size_t partition_count() const { return by_stream_.size(); }
  StreamId next_stream() const { return next_stream_; }  // For the next partition to be made.

  // Null or false if there is none.
  const Topic* Find(std::string_view name) const;
  PartitionRef Find(StreamId stream) const;
  [[gnu::always_inline]] PartitionRef Find(std::string_view topic, int number) const {
    const bool is_last = last_ != nullptr && last_->first.size() == topic.size() &&
                         std::memcmp(last_->first.data(), topic.data(), topic.size()) == 0;
    return is_last || Remember(topic) ? Select(*last_, number) : PartitionRef();
  }

  // Errors: kUnknownTopic.
  absl::StatusOr<PartitionRef> Require(const TopicPartition& partition) const;

  // The error for a topic or partition that Find() did not find.
  absl::Status Unknown(std::string_view topic, int number = 0) const;

  // The event that gives the topic these options, whether or not it exists.
  absl::StatusOr<format::PutTopic> DecidePut(std::string_view name,
                                             const TopicOptions& options) const;

  void MakeRoomFor(const format::PutTopic& event) {
    by_name_.MakeRoom();
    by_stream_.MakeRoom(static_cast<std::size_t>(event.options.partitions));
    // Not the topic's own vector: others point into that until the event is applied.
    spare_partitions_.reserve(static_cast<std::size_t>(event.options.partitions));
  }
  bool Apply(const format::PutTopic& event);
  void Erase(const std::string& name);

  static auto Fields(auto& self) { return std::tie(self.next_stream_, self.topics_); }
  // After decoding: rebuilds the lookups. False if the parts contradict each other.
  bool Relink();

 private:
  // Makes it the last topic, if it exists.
  bool Remember(std::string_view topic) const;
  static PartitionRef Select(ByName::value_type& topic, int number) {
    std::vector<Partition>& partitions = topic.second.partitions;
    if (static_cast<std::size_t>(number) >= partitions.size()) return {};
    return {&topic.first, &topic.second.options, &partitions[number], number};
  }

  StreamId next_stream_ = 1;
  ByName topics_;
  HashMap<std::string_view, ByName::value_type*> by_name_;
  HashMap<StreamId, std::pair<ByName::value_type*, int>, internal::IdHash> by_stream_;
  std::vector<Partition> spare_partitions_;     // Empty, with the room that MakeRoomFor() took.
  mutable ByName::value_type* last_ = nullptr;  // Callers tend to stay with one topic.
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_TOPICS_H_
