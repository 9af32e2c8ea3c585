// Which partitions have changed, so that upkeep looks at those and not at all that exist.
#ifndef ONCELOG_ENGINE_CHANGED_PARTITIONS_H_
#define ONCELOG_ENGINE_CHANGED_PARTITIONS_H_

#include <cstdint>
#include <vector>

#include "format/events.h"
#include "state/topics.h"

namespace oncelog::engine {

// Needs the store's lock. Noting may need memory, so it comes before the change.
class ChangedPartitions {
 public:
  void Note(const state::Partition& partition) {
    if (partition.noted_in == round_) [[likely]]
      return;
    streams_.push_back(partition.stream);
    partition.noted_in = round_;
  }
  // Those of its partitions that were ever written.
  void Note(const state::Topic& topic);
  // Those whose offsets or options the event will change, or that it will delete.
  void Note(const format::Event& event, const state::Topics& topics);

  // Adds each partition that was noted since the last call to `streams`. It may be deleted by now.
  void MoveTo(std::vector<format::StreamId>& streams);

 private:
  std::uint64_t round_ = 1;
  std::vector<format::StreamId> streams_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CHANGED_PARTITIONS_H_
