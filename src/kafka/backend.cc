// Connect(), and the Backend that it returns.
#include <memory>
#include <string>
#include <utility>

#include "base/refusals.h"
#include "base/status.h"
#include "kafka/admin/groups.h"
#include "kafka/admin/history.h"
#include "kafka/admin/topics.h"
#include "kafka/cluster/cluster.h"
#include "kafka/consumer/consumer.h"
#include "kafka/producer/bookmarks.h"
#include "kafka/producer/producer.h"
#include "oncelog/kafka.h"

namespace oncelog::kafka {
namespace {

class KafkaBackend final : public Backend {
 public:
  explicit KafkaBackend(std::shared_ptr<Cluster> cluster) : cluster_(std::move(cluster)) {}
  ~KafkaBackend() override { cluster_->Close(); }

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return KafkaProducer::Create(cluster_, std::move(options));
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return KafkaConsumer::Create(cluster_, std::move(options));
  }

  absl::Status CreateTopic(std::string_view name, const TopicOptions& options) override {
    ASSIGN_OR_RETURN(const TopicOptions found,
                     topics().CreateIfMissing(std::string(name), options));
    if (found == options) return absl::OkStatus();
    return TopicExists(name, found);
  }
  absl::Status AlterTopic(std::string_view name, const TopicOptions& options) override {
    return topics().Alter(std::string(name), options);
  }
  absl::Status DeleteTopic(std::string_view name) override {
    return topics().Delete(std::string(name));
  }
  absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() override {
    return topics().List();
  }
  absl::StatusOr<TopicOptions> OptionsOf(std::string_view topic) override {
    return topics().OptionsOf(std::string(topic));
  }
  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) override {
    return topics().DeleteBefore(partition, offset);
  }

  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) override {
    return cluster_->WatermarksOf(partition, cluster_->NewDeadline());
  }
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at) override {
    return cluster_->OffsetForTime(partition, at, cluster_->NewDeadline());
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override { return groups().List(); }
  absl::StatusOr<Offsets> CommittedOffsets(std::string_view group) override {
    return groups().CommittedOffsets(std::string(group));
  }
  absl::Status ResetOffsets(std::string_view group, const Offsets& offsets) override {
    return groups().Reset(std::string(group), offsets);
  }
  absl::Status DeleteGroup(std::string_view group) override {
    return groups().Delete(std::string(group));
  }

  absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view name) override {
    return ReadBookmark(cluster_, name);
  }

  // The cluster's id alone. librdkafka 2.0 cannot ask for a topic's, and the value must not change
  // when librdkafka is upgraded.
  absl::StatusOr<std::string> IdentityOf(std::string_view topic) override {
    RETURN_IF_ERROR(cluster_->PartitionCount(topic, cluster_->NewDeadline()).status());
    const std::string id = cluster_->admin().ClusterId();  // It came with that answer.
    return id.empty() ? id : "kafka/" + id;
  }

  absl::StatusOr<std::string> HistoryAt(const TopicPartition& partition, Offset offset) override {
    return histories_.TokenAt(partition, offset);
  }
  absl::StatusOr<Continuity> CheckHistory(const TopicPartition& partition, Offset offset,
                                          std::string_view token) override {
    ASSIGN_OR_RETURN(const Histories::Verdict verdict, histories_.Check(partition, offset, token));
    return verdict.continuity;
  }
  absl::StatusOr<std::optional<Offset>> DivergedAt(const TopicPartition& partition, Offset offset,
                                                   std::string_view token) override {
    ASSIGN_OR_RETURN(const Histories::Verdict verdict, histories_.Check(partition, offset, token));
    return verdict.diverged_at;
  }

 private:
  TopicAdmin topics() { return {*cluster_, cluster_->NewDeadline()}; }
  GroupAdmin groups() { return {*cluster_, cluster_->NewDeadline()}; }

  const std::shared_ptr<Cluster> cluster_;
  Histories histories_{*cluster_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> Connect(const Properties& properties) {
  ASSIGN_OR_RETURN(std::shared_ptr<Cluster> cluster, Cluster::Create(properties));
  return std::make_unique<KafkaBackend>(std::move(cluster));
}

}  // namespace oncelog::kafka
