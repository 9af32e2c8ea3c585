// Backend's history calls on Kafka. A token holds the cluster's id and, from librdkafka 2.3 on, the
// topic's, which is new each time that the topic is created. Beside them, an end that has fallen
// below the offset shows that the partition was replaced or lost records.
#ifndef ONCELOG_KAFKA_ADMIN_HISTORY_H_
#define ONCELOG_KAFKA_ADMIN_HISTORY_H_

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kafka/cluster/cluster.h"
#include "oncelog/backend.h"

namespace oncelog::kafka {

// Whether the librdkafka that this was compiled with can ask for a topic's id.
inline constexpr bool kHasTopicIds = RD_KAFKA_VERSION >= 0x02030000;

// A topic from its creation to its deletion. An id that is not known is empty.
struct Incarnation {
  std::string cluster_id = {};
  std::string topic_id = {};
  int partitions = 0;
  bool operator==(const Incarnation&) const = default;
};

// Thread-safe. A call takes two requests, or one at offset 0. Only an answer that is news, such as
// another id than the last time or an end that is too low, takes more to be confirmed.
class Histories {
 public:
  explicit Histories(Cluster& cluster) : cluster_(cluster) {}  // It must outlive this.

  absl::StatusOr<std::string> TokenAt(const TopicPartition& partition, Offset offset);

  struct Verdict {
    Continuity continuity = Continuity::kUnknown;
    std::optional<Offset> diverged_at = {};
  };
  absl::StatusOr<Verdict> Check(const TopicPartition& partition, Offset offset,
                                std::string_view token);

 private:
  absl::StatusOr<Incarnation> IncarnationOf(const std::string& topic, Deadline deadline);
  absl::StatusOr<Incarnation> ConfirmedIncarnationOf(const std::string& topic, Deadline part);

  Cluster& cluster_;
  std::mutex mutex_;
  std::map<std::string, Incarnation> confirmed_;  // By topic.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_ADMIN_HISTORY_H_
