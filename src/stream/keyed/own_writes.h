// Which stretch at the end of each partition of a state topic is all one producer's.
#ifndef ONCELOG_STREAM_KEYED_OWN_WRITES_H_
#define ONCELOG_STREAM_KEYED_OWN_WRITES_H_

#include <map>
#include <optional>

#include "oncelog/types.h"
#include "os/sync.h"

namespace oncelog::stream {

// Thread-safe, since deliveries may come on the backend's threads.
class OwnWrites {
 public:
  // From `first` to `last` there are only its records, committed or aborted, and their markers.
  struct Stretch {
    Offset first = 0;
    Offset last = 0;
  };

  // Before a send to the partition, so that NoteDelivery() needs no memory.
  void Expect(int partition) {
    const os::Lock lock(mutex_);
    stretches_.try_emplace(partition);
  }

  void NoteDelivery(int partition, Offset offset) {
    const os::Lock lock(mutex_);
    const auto found = stretches_.find(partition);
    if (found == stretches_.end()) return;
    std::optional<Stretch>& stretch = found->second;
    const bool follows = stretch && offset > stretch->last && offset <= stretch->last + 2;
    stretch = Stretch{follows ? stretch->first : offset, offset};
    if (offset < 0) stretch.reset();  // Kafka may not know a repeated batch's offsets.
  }

  std::optional<Stretch> In(int partition) const {
    const os::Lock lock(mutex_);
    const auto found = stretches_.find(partition);
    return found != stretches_.end() ? found->second : std::nullopt;
  }

 private:
  mutable os::Mutex mutex_;
  std::map<int, std::optional<Stretch>> stretches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_OWN_WRITES_H_
