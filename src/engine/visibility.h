// How much of each partition readers may see, and waking those who wait for more. Under kPowerLoss
// the state runs ahead of the disk, so this remembers what it was before the unsynced changes.
#ifndef ONCELOG_ENGINE_VISIBILITY_H_
#define ONCELOG_ENGINE_VISIBILITY_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/ids.h"
#include "os/sync.h"
#include "state/topics.h"

namespace oncelog::engine {

using format::StreamId;

struct Extent {
  Offset stable = 0;
  Offset end = 0;
  Offset start = 0;
};

// A poll that waits.
struct Watcher {
  // As a stream: the end of any transaction, which may release pending offsets.
  static constexpr StreamId kAnyEnd = 0;

  std::vector<StreamId> streams = {};
  bool eager = false;  // It syncs appends by itself, so it wants to hear of them at once.
  os::Signal signal = {};
  bool woken = false;

  void Wake() {
    if (!std::exchange(woken, true)) signal.Notify();
  }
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
    } else if (!watchers_.empty()) {
      Wake(partition.stream);
    }
  }

  // A flush takes all changes so far; they are visible once it has succeeded.
  void BeginFlush() { ++open_round_; }
  void EndFlush();

  void Watch(Watcher& watcher);
  void Unwatch(Watcher& watcher);
  void Wake(StreamId stream, bool only_eager = false);
  void WakeAll();

  void ForgetDeleted(const state::Topics& topics);

 private:
  struct Before {
    std::uint64_t round = 0;
    Extent extent = {};
  };
  void Remember(const state::Partition& partition);

  const bool awaits_sync_;
  // Changes are grouped in rounds, of which at most two are not durable: one being flushed, and the
  // open one. The arrays are indexed by a round's parity.
  std::uint64_t open_round_ = 1;
  std::uint64_t durable_round_ = 0;
  HashMap<StreamId, std::array<Before, 2>, internal::IdHash> before_;
  std::array<std::vector<StreamId>, 2> changed_;

  HashMap<StreamId, std::vector<Watcher*>, internal::IdHash> watchers_;
  std::vector<Watcher*> all_watchers_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_VISIBILITY_H_
