// What repairs, the harness and the tests may do to a Log that users may not.
#ifndef ONCELOG_EMBEDDED_LOG_ACCESS_H_
#define ONCELOG_EMBEDDED_LOG_ACCESS_H_

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/environment.h"
#include "oncelog/export.h"
#include "oncelog/log.h"

namespace oncelog::engine {
class Store;
}

namespace oncelog::internal {

class ONCELOG_API LogAccess {
 public:
  static absl::StatusOr<std::unique_ptr<Log>> Open(const engine::Environment& environment,
                                                   const std::string& directory,
                                                   const LogOptions& options);

  static engine::Store& StoreOf(Log& log);

  // As if the process had died: nothing more is written, the lock is released, and every call on
  // the log and its producers and consumers gives kClosed. Allowed inside Interceptor::Around(),
  // but not inside a file operation.
  static void Kill(Log& log);

  // Kills `log` and puts `fresh`'s engine behind it. No call on `log` may be under way, and
  // `fresh` must have no admin socket.
  static void Replace(Log& log, std::unique_ptr<Log> fresh);

  // Aborts every open transaction that is not prepared, as its timeout would.
  static absl::Status TimeOutTransactions(Log& log);

  // Takes every group member's partitions away, as max_poll_interval would.
  static void EvictMembers(Log& log);

  // Sends the batches that producers hold back, as their linger time would.
  static void SendLingering(Log& log);

  // Has every background job run at the next Maintain(), also one that was refused and so did not
  // set its alarm.
  static void WakeJobs(Log& log);

  // Whether the log is open, and no failure has stopped its writes.
  static bool IsWritable(Log& log);

  // Where the partition's next record would go, durable or not. 0 if there is no such partition.
  static Offset EndOf(Log& log, std::string_view topic, int partition);

  // The partitions in which an open or prepared transaction has an offset for the group.
  static std::set<TopicPartition> PendingOffsets(Log& log, std::string_view group);

  // Whether it is a Simulation's or a check's.
  static bool IsSimulated(Log& log);

  static absl::Status Checkpoint(Log& log);

  // All that a checkpoint would hold. Equal states give equal bytes.
  static std::string StateBytes(Log& log);
};

}  // namespace oncelog::internal

#endif  // ONCELOG_EMBEDDED_LOG_ACCESS_H_
