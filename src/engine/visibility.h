// How much of each partition readers may see, and telling those who watch it. Under kPowerLoss
// the state runs ahead of the disk, so this remembers what it was before the unsynced changes.
#ifndef ONCELOG_ENGINE_VISIBILITY_H_
#define ONCELOG_ENGINE_VISIBILITY_H_

#include <array>
#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "engine/watches.h"
#include "state/state.h"

namespace oncelog::engine {

struct Extent {
  Offset stable = 0;
  Offset end = 0;
  Offset start = 0;
};

// Needs the store's lock.
class Visibility {
 public:
  explicit Visibility(bool awaits_sync) : awaits_sync_(awaits_sync) {}

  Extent Of(const state::Partition& partition) const;

  // Call it before each change to the partition's start or end.
  void BeforeChange(const state::Partition& partition) {
    if (awaits_sync_) {
      Remember(partition);
    } else {
      watches_.Fire(Subject::Visible(partition.stream));
    }
  }
  // Call it before each event is applied. It does no harm if the event then is not.
  void BeforeEvent(const format::Event& event, const state::State& state);
  // The same for a read-only log, and any frame that it replays.
  void BeforeReplay(const format::Event& event, const state::State& state) {
    BeforeEvent(event, state);
  }
  void BeforeReplay(const format::BatchHead& batch, const state::State& /*state*/) {
    watches_.Fire(Subject::Visible(batch.stream));
  }

  // A flush takes all changes so far; they are visible once it has succeeded.
  void BeginFlush() { ++open_round_; }
  void EndFlush();

  Watches& watches() { return watches_; }
  // What fires as Subject::Visible() does, and also at the first append after a flush has begun.
  Subject WrittenOf(StreamId stream) const {
    return awaits_sync_ ? Subject::Written(stream) : Subject::Visible(stream);
  }
  void WakeAll() { watches_.FireAll(); }

 private:
  struct Before {
    std::uint64_t round = 0;
    Extent extent = {};
  };
  void Remember(const state::Partition& partition);
  void ForgetDeleted(const state::Topics& topics);

  const bool awaits_sync_;
  // Changes are grouped in rounds, of which at most two are not durable: one being flushed, and the
  // open one. The arrays are indexed by a round's parity.
  std::uint64_t open_round_ = 1;
  std::uint64_t durable_round_ = 0;
  HashMap<StreamId, std::array<Before, 2>, internal::IdHash> before_;
  std::array<std::vector<StreamId>, 2> changed_;

  Watches watches_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_VISIBILITY_H_
