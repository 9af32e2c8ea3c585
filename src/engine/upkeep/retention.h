// Deletes what each topic's retention, by time and by size, no longer covers. It looks at a
// partition only when that has changed, or when its oldest batch falls due.
#ifndef ONCELOG_ENGINE_UPKEEP_RETENTION_H_
#define ONCELOG_ENGINE_UPKEEP_RETENTION_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "base/hash_map.h"
#include "engine/store.h"
#include "storage/cleaning/retention.h"

namespace oncelog::engine {

// For the cleaner's thread.
class Retention {
 public:
  explicit Retention(Store& store) : store_(store) {}

  void NoteChanged(absl::Span<const StreamId> streams);
  // Call it before a segment that holds the partition is replaced or dropped.
  void NoteReplacing(StreamId stream, Position base);

  // What fails is tried again by the next call.
  absl::Status Apply();

 private:
  struct Task {
    storage::Deletable range = {};
    TopicOptions options = {};
  };
  struct Known {
    // While the start and the retention are these, no batch is too old before `due`.
    Offset start = 0;
    Duration retention = {};
    std::optional<Timestamp> due = {};
    storage::ByteTally tally = {};
  };

  // Adds the partitions that need another look to `again`.
  absl::StatusOr<storage::View> ListTasks(absl::Span<const StreamId> streams,
                                          std::vector<Task>& tasks, std::vector<StreamId>& again);
  absl::StatusOr<Offset> RetainedStart(const storage::View& view, Task task, Timestamp now);
  void Unschedule(StreamId stream, Known& known);

  Store& store_;
  std::vector<StreamId> pending_;
  HashMap<StreamId, Known, internal::IdHash> known_;
  absl::btree_set<std::pair<Timestamp, StreamId>> schedule_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_RETENTION_H_
