// Creating, describing, changing and deleting a cluster's topics, as Backend describes it.
#ifndef ONCELOG_KAFKA_ADMIN_TOPICS_H_
#define ONCELOG_KAFKA_ADMIN_TOPICS_H_

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/cluster.h"
#include "oncelog/backend.h"

namespace oncelog::kafka {

// Made for one call, whose requests share the deadline. A change returns once the brokers know it.
class TopicAdmin {
 public:
  TopicAdmin(Cluster& cluster, Deadline deadline)
      : cluster_(cluster), client_(cluster.admin()), deadline_(deadline) {}

  // Creates the topic, with `extra` among its settings, unless it exists. Returns its options.
  absl::StatusOr<TopicOptions> CreateIfMissing(const std::string& name, const TopicOptions& options,
                                               const Properties& extra = {});

  // Keeps the settings that TopicOptions does not express.
  absl::Status Alter(const std::string& name, const TopicOptions& options);
  absl::Status Delete(const std::string& name);
  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset);

  absl::StatusOr<TopicOptions> OptionsOf(const std::string& name);

  // Leaves out Kafka's own topics and that of the bookmarks.
  absl::StatusOr<std::map<std::string, TopicOptions>> List();

 private:
  struct TopicConfig {
    Properties effective = {};
    Properties own = {};  // Set on the topic, and not inherited from the broker.
  };
  using Configs = std::map<std::string, TopicConfig>;

  // One attempt, at any broker or a given one. It leaves out topics that are not known there.
  absl::StatusOr<Configs> ConfigsOf(const std::vector<std::string>& names, Deadline part,
                                    std::optional<int> broker = {});
  absl::StatusOr<TopicConfig> ConfigOf(const std::string& name);

  // Retries an admin request, and has `check` read the answer.
  absl::Status Change(rd_kafka_admin_op_t operation, const std::string& what, Client::Request send,
                      absl::FunctionRef<absl::Status(rd_kafka_event_t*)> check);
  // The same where `results` lists the answer's topics. `done` is the error that a repeated request
  // gets if the first took effect.
  using TopicResults = const rd_kafka_topic_result_t** (*)(const rd_kafka_event_t*, std::size_t*);
  absl::Status Change(rd_kafka_admin_op_t operation, const std::string& what, Client::Request send,
                      TopicResults results, Code done);
  absl::Status SetConfig(const std::string& name, const Properties& config);
  absl::Status AddPartitions(const std::string& name, int count);

  // `knows` is given a broker's view of the topic: its settings, or null.
  void AwaitBrokers(const std::string& name, absl::FunctionRef<bool(const TopicConfig*)> knows);
  absl::Status AwaitLeaders(const std::string& name, int partitions);

  Cluster& cluster_;
  const Client& client_;
  const Deadline deadline_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_ADMIN_TOPICS_H_
