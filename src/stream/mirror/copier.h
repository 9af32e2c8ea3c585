// A mirror's transactions at its destination.
#ifndef ONCELOG_STREAM_MIRROR_COPIER_H_
#define ONCELOG_STREAM_MIRROR_COPIER_H_

#include <chrono>
#include <cstddef>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/records.h"
#include "os/sync.h"
#include "stream/keyed/effects.h"
#include "stream/mirror/mirrored_topics.h"
#include "stream/mirror/route.h"
#include "stream/runner.h"
#include "stream/transactor.h"

namespace oncelog::stream {

// One poll is one transaction. A record that is refused dooms its transaction, and may be reported
// at a later one's send; so transactions then shrink until it is refused in one of its own.
//
// Not thread-safe.
class Copier {
 public:
  // A record that the destination refuses and that was not set aside.
  struct Stuck {
    TopicPartition partition;
    absl::Status why;
  };

  struct Copied {
    bool all = false;  // If not, the consumer is ahead of the progress.
    std::optional<Stuck> stuck = {};
  };

  // All three must outlive it.
  Copier(const Route& route, MirroredTopics& topics, Runner& runner);

  // Ends any transaction, and fences earlier mirrors of this name unless it has.
  absl::Status Connect();

  // Commits `records` with the progress that they make, which ends at `positions`; or as many as
  // come before one that is stuck, or before the run is stopped.
  absl::StatusOr<Copied> Copy(const Records& records, const Offsets& positions);

  // Ends the transaction if it can, and returns the failure as the runner should see it.
  absl::Status Recover(const absl::Status& failure);

 private:
  absl::Status Begin();
  absl::Status Abort();
  absl::Status Send(Records::Iterator record, std::size_t count);
  absl::Status Flush(absl::Status sent);
  absl::StatusOr<std::optional<Stuck>> SetAside(const StoredRecord& record,
                                                const absl::Status& why);
  absl::Status Commit(const ProgressUpdate& update);
  void NoteDelivery(const TopicPartition& partition, const absl::StatusOr<Offset>& offset);

  const MirrorOptions& options_;
  MirroredTopics& topics_;
  const Runner& runner_;
  Effects effects_;
  std::size_t limit_;  // Records in the next transaction.
  std::optional<os::Instant> open_since_;

  os::Mutex landings_mutex_;  // Deliveries may come on the backend's threads.
  Landings landings_ ABSL_GUARDED_BY(landings_mutex_);
  Landings::value_type* last_landing_ ABSL_GUARDED_BY(landings_mutex_) = nullptr;

  Transactor transactor_;  // Last, because its producer's callback uses the others.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_MIRROR_COPIER_H_
