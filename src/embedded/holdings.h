// The partitions that one consumer holds, and its place in each.
#ifndef ONCELOG_EMBEDDED_HOLDINGS_H_
#define ONCELOG_EMBEDDED_HOLDINGS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/group_start.h"
#include "base/rewind_memory.h"
#include "engine/fetch.h"
#include "engine/group_coordinator.h"
#include "oncelog/consumer.h"

namespace oncelog::embedded {

struct Held {
  TopicPartition id = {};
  format::StreamId stream = 0;
  std::uint64_t lease = 0;
  std::optional<engine::Cursor> cursor = {};  // None until it knows where to read from.
  std::optional<Offset> origin = {};          // Where it started, for want of a committed offset.
  bool has_read = false;
  // The position after the last poll that returned records which no commit has covered yet.
  std::optional<Offset> uncommitted = {};
  RewindMemory rewinds = {};
};

// For one thread. Calls that are given the state need the log's lock.
class Holdings {
 public:
  std::vector<Held>& all() { return held_; }  // Sorted by partition.
  Held* Find(const TopicPartition& partition);

  // Null unless the consumer is a member under OffsetReset::kLatest.
  void set_group_start(std::shared_ptr<GroupStart> start) { group_start_ = std::move(start); }

  // Keeps its place where it keeps the lease. Returns whether anything changed.
  bool Update(const state::State& state, const engine::Leases& leases);

  // Gives a cursor to each partition that can have one: its offset must not be pending in a
  // transaction. Returns whether any still waits for that.
  // Errors: kInvalidState if the group's offsets are for another isolation.
  absl::StatusOr<bool> Position(const engine::Core& core, const ConsumerOptions& options);

  // Where a cursor goes that is out of its partition's range. Not for OffsetReset::kFail.
  Offset Reset(const engine::Core& core, Held& held, const ConsumerOptions& options) const;

  // Whether, since the last call, Position() took an offset whose commit may still await its sync.
  // Until that sync, the records that were committed with it cannot be read.
  bool TakeUnsynced() { return std::exchange(unsynced_, false); }

  // Whether it lost a partition with uncommitted records, which the new owner reads again.
  bool lost_uncommitted() const { return lost_uncommitted_; }
  void Forgive() { lost_uncommitted_ = false; }

  // Whether other members may have had the partition since the last poll or Rewind(), or its topic
  // was replaced. A position that the caller took before that may be behind what they have
  // committed, or past records of the new topic.
  bool CameBack(const Held& held) const { return lost_.contains(held.id); }
  void NotePoll() { lost_.clear(); }

  void Rewind();

 private:
  // Where the reset policy starts to read a partition.
  Offset StartByPolicy(const engine::Core& core, const Held& held,
                       const ConsumerOptions& options) const;

  std::vector<Held> held_;
  std::shared_ptr<GroupStart> group_start_;
  std::map<format::StreamId, Offset> lost_origins_;  // For partitions that a rebalance gives back.
  std::set<TopicPartition> lost_;
  bool all_positioned_ = true;
  bool unsynced_ = false;
  bool lost_uncommitted_ = false;
};

format::ReadOrder OrderOf(Isolation isolation);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_HOLDINGS_H_
