// Tells a quiet topic from a dead cluster: librdkafka waits in silence for both.
#ifndef ONCELOG_KAFKA_CONSUMER_PINGER_H_
#define ONCELOG_KAFKA_CONSUMER_PINGER_H_

#include <atomic>
#include <memory>
#include <string>

#include "kafka/cluster/cluster.h"
#include "os/readiness.h"
#include "os/sync.h"

namespace oncelog::kafka {

// After a silence it asks the cluster, on a thread that lasts for that question, so that no poll
// waits for the answer. For one thread.
class Pinger {
 public:
  // Both must outlive it. `readiness` is raised when an answer is in.
  Pinger(Cluster& cluster, const os::Readiness& readiness)
      : cluster_(cluster), readiness_(readiness) {}

  // The silence starts anew, and a ping that is under way no longer counts.
  void NoteHeard();
  // Starts a ping if one is due, and gives the result of one that has ended. Unless it is empty,
  // `awaited_group` must have a coordinator too. Errors: kUnavailable.
  absl::Status Check(const std::string& awaited_group);
  // Until Check() has something to do.
  Duration left() const;

 private:
  // A silence of this length, and a ping that takes as long, together make the API's timeout.
  Duration Interval() const { return cluster_.settings().api_timeout / 2; }
  absl::Status Ping(const std::string& awaited_group) const;

  Cluster& cluster_;
  const os::Readiness& readiness_;
  Deadline due_;
  bool counts_ = false;
  absl::Status result_;  // The thread's, until `has_ended_`.
  std::atomic<bool> has_ended_ = false;
  std::unique_ptr<os::Thread> thread_;  // Last, so that it is joined first.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONSUMER_PINGER_H_
