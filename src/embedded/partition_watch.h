// Lets an event loop sleep until partitions change, without being a consumer of them.
#ifndef ONCELOG_EMBEDDED_PARTITION_WATCH_H_
#define ONCELOG_EMBEDDED_PARTITION_WATCH_H_

#include <vector>

#include "engine/watches.h"
#include "oncelog/export.h"
#include "oncelog/log.h"
#include "os/readiness.h"

namespace oncelog::engine {
class Store;
}

namespace oncelog::embedded {

// For one thread. The log and `readiness` must outlive it.
class ONCELOG_API PartitionWatch {
 public:
  PartitionWatch(Log& log, std::vector<TopicPartition> partitions, const os::Readiness& readiness);
  ~PartitionWatch();
  PartitionWatch(const PartitionWatch&) = delete;
  PartitionWatch& operator=(const PartitionWatch&) = delete;

  // Whether any may have been written to, created or deleted since the last call; at the first,
  // they may. To miss nothing, look at them after this call. The next change raises `readiness`.
  bool TakeChange();

 private:
  engine::Store& store_;
  const std::vector<TopicPartition> partitions_;
  const os::Readiness& readiness_;
  engine::Watcher watcher_;
  engine::Watchlist list_{&watcher_};
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_PARTITION_WATCH_H_
