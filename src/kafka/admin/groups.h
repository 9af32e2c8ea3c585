// A cluster's consumer groups and their offsets, as Backend describes them.
#ifndef ONCELOG_KAFKA_ADMIN_GROUPS_H_
#define ONCELOG_KAFKA_ADMIN_GROUPS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kafka/cluster/cluster.h"

namespace oncelog::kafka {

// Made for one call, whose requests share the deadline.
class GroupAdmin {
 public:
  struct Stored {
    Offsets offsets = {};
    std::vector<TopicPartition> pending = {};  // In a transaction, and so not in `offsets`.
  };

  GroupAdmin(Cluster& cluster, Deadline deadline) : cluster_(cluster), deadline_(deadline) {}

  // For these partitions, or with none, for all in which the group has committed. Unless `stable`,
  // none is `pending`: each has the offset from before its transaction.
  absl::StatusOr<Stored> Fetch(const std::string& group,
                               absl::Span<const TopicPartition> partitions, bool stable = true);

  absl::StatusOr<Offsets> CommittedOffsets(const std::string& group);
  absl::StatusOr<std::vector<std::string>> List();
  absl::Status Reset(const std::string& group, const Offsets& offsets);
  absl::Status Delete(const std::string& group);
  absl::Status CheckHasCoordinator(const std::string& group);  // Errors: kUnavailable.

 private:
  // Fetch(), once a transaction that has just ended has had time to write its markers.
  absl::StatusOr<Stored> FetchAfterMarkers(const std::string& group,
                                           absl::Span<const TopicPartition> partitions);
  absl::Status RefusePending(const std::string& group, absl::Span<const TopicPartition> partitions);

  Cluster& cluster_;
  const Deadline deadline_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_ADMIN_GROUPS_H_
