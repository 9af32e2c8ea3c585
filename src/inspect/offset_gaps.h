// Works out which offsets went with a journal's holes, from the frames on either side of them.
#ifndef ONCELOG_INSPECT_OFFSET_GAPS_H_
#define ONCELOG_INSPECT_OFFSET_GAPS_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "inspect/walk.h"
#include "state/state.h"

namespace oncelog::inspect {

class OffsetGaps {
 public:
  void Add(const Hole& hole) { holes_.push_back(hole); }
  absl::Span<const Hole> holes() const { return holes_; }

  // Notes the partition's next batch or marker. False if it repeats earlier offsets.
  bool Pass(const state::Partition& partition, Offset first, Offset end);

  // Whether any offset of the stream from `first` to `end` is lost.
  bool AnyLost(StreamId stream, Offset first, Offset end) const;

  // At the end of the journal: raises each partition's end past the offsets that it is known to
  // have lost there, and lists all that are lost.
  std::vector<Loss> Finish(const state::State& state);

 private:
  struct Stream {
    Offset next = 0;
    std::size_t holes_before = 0;  // So many precede its last frame.
    std::vector<std::pair<Offset, Offset>> lost = {};
  };

  // True if offsets past the partition's end may be lost too.
  bool FinishPartition(state::Partition& partition, Offset read_by_groups);

  std::vector<Hole> holes_;
  HashMap<StreamId, Stream, internal::IdHash> streams_;
};

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_OFFSET_GAPS_H_
