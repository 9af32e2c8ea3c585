#include "broker/services/topics.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/checks.h"
#include "base/status.h"
#include "broker/services/transactions.h"

namespace oncelog::broker {
namespace {

Properties AsProperties(const std::vector<Setting>& settings) {
  Properties properties;
  for (const Setting& each : settings) {
    if (each.value) properties[each.name] = *each.value;
  }
  return properties;
}

// `list` and `items` have commas between their items.
std::string ListAfter(SettingChange::Operation operation, const std::string& list,
                      const std::string& items) {
  std::vector<std::string> result = absl::StrSplit(list, ',', absl::SkipEmpty());
  for (const auto item : absl::StrSplit(items, ',')) {
    std::erase(result, std::string(item));
    if (operation == SettingChange::Operation::kAppend) result.emplace_back(item);
  }
  return absl::StrJoin(result, ",");
}

absl::Status NotATopic() {
  return MakeError(Error::kUnsupported, "only topics have such settings in the test broker");
}

}  // namespace

TopicService::Outcome TopicService::OutcomeOf(const absl::Status& status, Code if_invalid) const {
  if (status.ok()) return {};
  const bool is_invalid = RemedyFor(status) == Remedy::kFixInput &&
                          ErrorOf(status) != Error::kUnknownTopic &&
                          ErrorOf(status) != Error::kInvalidState;
  return {is_invalid ? if_invalid : cluster_.CodeOf(status, Cluster::Role::kLeader),
          std::string(MessageOf(status))};
}

absl::StatusOr<MetadataResponse> TopicService::Handle(const MetadataRequest& request,
                                                      const Arrival& arrival) {
  std::set<std::string> names;
  const bool wants_all = !request.topics || (request.topics->empty() && arrival.version == 0);
  if (wants_all) {
    ASSIGN_OR_RETURN(const auto topics, log_.ListTopics());
    for (const auto& [name, options] : topics) names.insert(name);
  } else {
    names.insert(request.topics->begin(), request.topics->end());
  }
  const bool may_create =
      !wants_all && request.allow_creation && cluster_.options.auto_create_topics;
  MetadataResponse response = {.brokers = {{.port = cluster_.options.port}}};
  for (const std::string& name : names) response.topics.push_back(Describe(name, may_create));
  return response;
}

MetadataResponse::Topic TopicService::Describe(const std::string& name, bool may_create) {
  if (!CheckTopicName(name).ok()) return {Code::kInvalidTopic, name};
  absl::StatusOr<TopicOptions> options = log_.OptionsOf(name);
  if (may_create && ErrorOf(options.status()) == Error::kUnknownTopic) {
    const absl::Status created = log_.CreateTopic(name);
    if (!created.ok()) cluster_.Tell(Severity::kWarning, MessageOf(created));
    options = log_.OptionsOf(name);
  }
  if (!options.ok() && missed_.size() < kMostMissed) missed_.insert(name);
  MetadataResponse::Topic topic = {cluster_.CodeOf(options.status(), Cluster::Role::kLeader), name};
  for (int index = 0; options.ok() && index < options->partitions; ++index) {
    topic.partitions.push_back({.index = index, .replicas = {kNodeId}, .in_sync = {kNodeId}});
  }
  return topic;
}

FindCoordinatorResponse TopicService::Handle(const FindCoordinatorRequest& /*request*/) const {
  return {.node = {.port = cluster_.options.port}};
}

TopicResults TopicService::Handle(const CreateTopicsRequest& request) {
  TopicResults response;
  for (const CreateTopicsRequest::Topic& topic : request.topics) {
    const auto [error, message] = Create(topic, request.validate_only);
    response.topics.push_back({topic.name, error, message});
  }
  return response;
}

// Any replication factor passes, so that an app needs no other settings here than in production.
TopicService::Outcome TopicService::Create(const CreateTopicsRequest::Topic& topic,
                                           bool validate_only) {
  Properties own = AsProperties(topic.settings);
  const int assigned = std::max(static_cast<int>(topic.assignments.size()), 1);
  const TopicOptions options = {.partitions = topic.partitions == -1 ? assigned : topic.partitions,
                                .compact = TopicSettings::AsksForCompaction(own)};
  if (log_.OptionsOf(topic.name).ok()) {
    return {Code::kTopicAlreadyExists, Formatted("topic %s already exists", Quoted(topic.name))};
  }
  for (const auto& [status, code] : {std::pair(CheckTopicName(topic.name), Code::kInvalidTopic),
                                     {CheckTopicOptions(options), Code::kInvalidPartitions},
                                     {TopicSettings::Check(own), Code::kInvalidConfig}}) {
    if (!status.ok()) return OutcomeOf(status, code);
  }
  if (validate_only) return {};
  absl::Status status = log_.CreateTopic(topic.name, options);
  if (status.ok()) status = settings_.Replace(topic.name, std::move(own));
  return OutcomeOf(status, Code::kInvalidPartitions);
}

TopicResults TopicService::Handle(const CreatePartitionsRequest& request) {
  TopicResults response;
  for (const CreatePartitionsRequest::Topic& topic : request.topics) {
    const auto [error, message] =
        OutcomeOf(Widen(topic, request.validate_only), Code::kInvalidPartitions);
    response.topics.push_back({topic.name, error, message});
  }
  return response;
}

absl::Status TopicService::Widen(const CreatePartitionsRequest::Topic& topic, bool validate_only) {
  ASSIGN_OR_RETURN(TopicOptions options, log_.OptionsOf(topic.name));
  if (topic.partitions <= options.partitions) {
    return Fail(Error::kInvalidArgument, "topic %s has %d partitions already; ask for more",
                Quoted(topic.name), options.partitions);
  }
  options.partitions = topic.partitions;
  return validate_only ? CheckTopicOptions(options) : log_.AlterTopic(topic.name, options);
}

DeleteTopicsResponse TopicService::Handle(const DeleteTopicsRequest& request) {
  DeleteTopicsResponse response;
  for (const std::string& name : request.topics) {
    absl::Status status = log_.DeleteTopic(name);
    if (status.ok()) status = offsets_.ForgetTopic(name);
    response.topics.push_back({name, OutcomeOf(status, Code::kInvalidTopic).error});
  }
  return response;
}

DescribeConfigsResponse TopicService::Handle(const DescribeConfigsRequest& request) {
  DescribeConfigsResponse response;
  std::set<std::pair<ResourceType, std::string_view>> seen;
  for (const DescribeConfigsRequest::Resource& resource : request.resources) {
    if (!seen.emplace(resource.type, resource.name).second) continue;
    std::vector<DescribeConfigsResponse::Entry> entries;
    const auto [error, message] = OutcomeOf(ListSettings(resource, entries), Code::kInvalidRequest);
    response.results.push_back({error, message, resource.type, resource.name, std::move(entries)});
  }
  return response;
}

absl::Status TopicService::ListSettings(const DescribeConfigsRequest::Resource& resource,
                                        std::vector<DescribeConfigsResponse::Entry>& entries) {
  Properties all;
  Properties own;
  if (resource.type == ResourceType::kTopic) {
    ASSIGN_OR_RETURN(all, settings_.Effective(resource.name));
    ASSIGN_OR_RETURN(const TopicSettings::Settings* settings, settings_.Of(resource.name));
    own = settings->own;
  } else if (resource.type == ResourceType::kBroker) {
    all = {{"auto.create.topics.enable", cluster_.options.auto_create_topics ? "true" : "false"},
           {"num.partitions", "1"},
           {"socket.request.max.bytes", std::to_string(cluster_.options.max_request_bytes)},
           {"transaction.max.timeout.ms", std::to_string(kLongestTransaction.count())}};
  } else {
    return NotATopic();
  }
  for (const auto& [name, value] : all) {
    if (!resource.keys.empty() && std::ranges::count(resource.keys, name) == 0) continue;
    using enum DescribeConfigsResponse::Source;
    entries.push_back({.setting = {name, value}, .source = own.contains(name) ? kTopic : kDefault});
  }
  return absl::OkStatus();
}

absl::StatusOr<Properties> TopicService::OwnAfter(const std::string& topic,
                                                  const std::vector<SettingChange>& changes) {
  ASSIGN_OR_RETURN(Properties effective, settings_.Effective(topic));
  ASSIGN_OR_RETURN(const TopicSettings::Settings* settings, settings_.Of(topic));
  Properties own = settings->own;
  for (const auto& [name, operation, value] : changes) {
    if (operation == SettingChange::Operation::kDelete) {
      own.erase(name);
    } else if (operation == SettingChange::Operation::kSet) {
      own[name] = value.value_or("");
    } else {
      own[name] = ListAfter(operation, effective[name], value.value_or(""));
    }
  }
  return own;
}

template <typename Change>
AlterConfigsResponse TopicService::AlterAll(const ConfigChanges<Change>& request) {
  const auto alter = [&](const auto& resource) -> absl::Status {
    if (resource.type != ResourceType::kTopic) return NotATopic();
    ASSIGN_OR_RETURN(const TopicOptions options, log_.OptionsOf(resource.name));
    Properties own;
    if constexpr (std::is_same_v<Change, Setting>) {
      own = AsProperties(resource.changes);
    } else {
      ASSIGN_OR_RETURN(own, OwnAfter(resource.name, resource.changes));
    }
    RETURN_IF_ERROR(TopicSettings::Check(own));
    if (own.contains("cleanup.policy") &&
        TopicSettings::AsksForCompaction(own) != options.compact) {
      return MakeError(Error::kUnsupported,
                       "a log cannot turn compaction on or off; create the topic as it should be");
    }
    return request.validate_only ? absl::OkStatus() : settings_.Replace(resource.name, own);
  };
  AlterConfigsResponse response;
  for (const auto& resource : request.resources) {
    const auto [error, message] = OutcomeOf(alter(resource), Code::kInvalidConfig);
    response.results.push_back({error, message, resource.type, resource.name});
  }
  return response;
}

AlterConfigsResponse TopicService::Handle(const AlterConfigsRequest& request) {
  return AlterAll(request);
}

AlterConfigsResponse TopicService::Handle(const IncrementalAlterConfigsRequest& request) {
  return AlterAll(request);
}

}  // namespace oncelog::broker
