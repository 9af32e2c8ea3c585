// Metadata, and the admin calls for topics.
#ifndef ONCELOG_BROKER_SERVICES_TOPICS_H_
#define ONCELOG_BROKER_SERVICES_TOPICS_H_

#include <cstddef>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/offsets.h"
#include "broker/services/topic_settings.h"
#include "broker/wire/cluster_messages.h"
#include "broker/wire/topic_messages.h"

namespace oncelog::broker {

class TopicService {
 public:
  TopicService(const Cluster& cluster, TopicSettings& settings, OffsetService& offsets)
      : cluster_(cluster), log_(cluster.log), settings_(settings), offsets_(offsets) {}

  absl::StatusOr<MetadataResponse> Handle(const MetadataRequest& request, const Arrival& arrival);
  FindCoordinatorResponse Handle(const FindCoordinatorRequest& request) const;
  TopicResults Handle(const CreateTopicsRequest& request);
  TopicResults Handle(const CreatePartitionsRequest& request);
  DeleteTopicsResponse Handle(const DeleteTopicsRequest& request);
  DescribeConfigsResponse Handle(const DescribeConfigsRequest& request);
  AlterConfigsResponse Handle(const AlterConfigsRequest& request);
  AlterConfigsResponse Handle(const IncrementalAlterConfigsRequest& request);

  // The first few topics that clients have asked for and not got.
  const std::set<std::string>& missed() const { return missed_; }

 private:
  static constexpr std::size_t kMostMissed = 16;

  // An error with its message. A bad argument has the code `if_invalid`.
  struct Outcome {
    Code error = Code::kNone;
    NullableString message = {};
  };
  Outcome OutcomeOf(const absl::Status& status, Code if_invalid) const;

  MetadataResponse::Topic Describe(const std::string& name, bool may_create);
  Outcome Create(const CreateTopicsRequest::Topic& topic, bool validate_only);
  absl::Status Widen(const CreatePartitionsRequest::Topic& topic, bool validate_only);
  absl::Status ListSettings(const DescribeConfigsRequest::Resource& resource,
                            std::vector<DescribeConfigsResponse::Entry>& entries);
  template <typename Change>
  AlterConfigsResponse AlterAll(const ConfigChanges<Change>& request);
  absl::StatusOr<Properties> OwnAfter(const std::string& topic,
                                      const std::vector<SettingChange>& changes);

  const Cluster& cluster_;
  Log& log_;
  TopicSettings& settings_;
  OffsetService& offsets_;
  std::set<std::string> missed_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_TOPICS_H_
