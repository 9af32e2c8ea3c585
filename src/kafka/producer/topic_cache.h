// A producer's cache of the topics that it sends to: their handles, widths and cleanup policies.
#ifndef ONCELOG_KAFKA_PRODUCER_TOPIC_CACHE_H_
#define ONCELOG_KAFKA_PRODUCER_TOPIC_CACHE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kafka/cluster/client.h"
#include "kafka/cluster/cluster.h"
#include "oncelog/record.h"

namespace oncelog::kafka {

// Thread-safe.
class TopicCache {
 public:
  // `cluster` and `client` must outlive it. `timeout` bounds each question to the cluster.
  TopicCache(Cluster& cluster, const Client& client, Duration timeout)
      : cluster_(cluster), client_(client), timeout_(timeout) {}

  // The topic's handle, which lives as long as this object, if the record may go there. It asks the
  // cluster only if what it knows may be out of date, or if told to `look_up`.
  // Errors: kUnknownTopic; kInvalidArgument for a null key in a compacted topic; kUnavailable.
  absl::StatusOr<rd_kafka_topic_t*> For(std::string_view topic, std::optional<int> partition,
                                        const Record& record, bool look_up);

 private:
  struct Entry {
    TopicHandle handle;
    int partitions = 0;
    std::uint64_t topic_changes = 0;
    std::optional<bool> compact = {};  // Asked only once a record lacks a key.
  };

  Cluster& cluster_;
  const Client& client_;
  const Duration timeout_;
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> topics_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_TOPIC_CACHE_H_
