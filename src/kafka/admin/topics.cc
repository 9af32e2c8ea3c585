#include "kafka/admin/topics.h"

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/checks.h"
#include "base/formatted.h"
#include "base/status.h"
#include "base/topic_config.h"
#include "kafka/config/property_values.h"

namespace oncelog::kafka {
namespace {

using Resource = Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

// A broker that has just died is still listed, and must not fail a change that was made.
constexpr Duration kWaitForBroker = std::chrono::seconds(3);
// One that answers may be slow to hear of the change, or another client may have undone it.
constexpr Duration kWaitForNews = std::chrono::seconds(15);

bool IsKafkasOwn(std::string_view topic) {
  return topic == "__consumer_offsets" || topic == "__transaction_state" ||
         topic == "__share_group_state";
}

// A codec that oncelog lacks counts as none.
TopicOptions FromTopicConfig(const Properties& config, int partitions) {
  const auto amount = [&](const char* name) {
    std::int64_t number = 0;
    return absl::SimpleAtoi(ValueOf(config, name), &number) && number >= 0 ? std::optional(number)
                                                                           : std::nullopt;
  };
  TopicOptions options = {
      .partitions = partitions,
      .compact = absl::StrContains(ValueOf(config, "cleanup.policy"), "compact")};
  if (absl::StrContains(ValueOf(config, "cleanup.policy"), "delete")) {
    if (const auto time = amount("retention.ms")) options.retention = Duration(*time);
    options.retention_bytes = amount("retention.bytes");
  }
  if (ValueOf(config, "compression.type") == "lz4") options.compression = Compression::kLz4;
  if (ValueOf(config, "compression.type") == "zstd") options.compression = Compression::kZstd;
  if (const auto time = amount("delete.retention.ms")) {
    options.tombstone_retention = Duration(*time);
  }
  return options;
}

absl::Status CheckResource(const Client& client, const rd_kafka_ConfigResource_t* resource,
                           const std::string& what) {
  return client.Check(rd_kafka_ConfigResource_error(resource), what,
                      rd_kafka_ConfigResource_error_string(resource));
}

}  // namespace

absl::StatusOr<TopicAdmin::Configs> TopicAdmin::ConfigsOf(const std::vector<std::string>& names,
                                                          Deadline part,
                                                          std::optional<int> broker) {
  Configs configs;
  if (names.empty()) return configs;
  std::vector<Resource> owners;
  std::vector<rd_kafka_ConfigResource_t*> resources;
  resources.reserve(names.size());
  for (const std::string& name : names) {
    resources.push_back(
        owners.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str()))
            .get());
  }
  const auto send = [&](rd_kafka_t* handle, auto* options, auto* queue) {
    rd_kafka_DescribeConfigs(handle, resources.data(), resources.size(), options, queue);
  };
  ASSIGN_OR_RETURN(const Event answer, client_.Ask(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS,
                                                   "read topics' settings", part, send, broker));
  for (const auto* resource : ArrayOf(rd_kafka_DescribeConfigs_result_resources, answer.get())) {
    if (rd_kafka_ConfigResource_error(resource) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      continue;
    }
    const std::string name = rd_kafka_ConfigResource_name(resource);
    RETURN_IF_ERROR(CheckResource(client_, resource, "read the settings of topic " + Quoted(name)));
    TopicConfig& config = configs[name];
    for (const auto* entry : ArrayOf(rd_kafka_ConfigResource_configs, resource)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (value == nullptr) continue;
      config.effective[rd_kafka_ConfigEntry_name(entry)] = value;
      if (rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG) {
        config.own[rd_kafka_ConfigEntry_name(entry)] = value;
      }
    }
  }
  return configs;
}

absl::StatusOr<TopicAdmin::TopicConfig> TopicAdmin::ConfigOf(const std::string& name) {
  return Retry(deadline_, [&](Deadline part) -> absl::StatusOr<TopicConfig> {
    RETURN_IF_ERROR(cluster_.LookUp(client_, {name, 0}, part).status());
    ASSIGN_OR_RETURN(Configs configs, ConfigsOf({name}, part));
    if (configs.contains(name)) return std::move(configs[name]);
    return client_.Check(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, "find topic " + Quoted(name));
  });
}

absl::StatusOr<TopicOptions> TopicAdmin::OptionsOf(const std::string& name) {
  ASSIGN_OR_RETURN(const TopicConfig config, ConfigOf(name));
  ASSIGN_OR_RETURN(const int partitions, cluster_.PartitionCount(name, deadline_));
  return FromTopicConfig(config.effective, partitions);
}

absl::StatusOr<std::map<std::string, TopicOptions>> TopicAdmin::List() {
  using Topics = std::map<std::string, TopicOptions>;
  return Retry(deadline_, [&](Deadline part) -> absl::StatusOr<Topics> {
    ASSIGN_OR_RETURN(const Metadata metadata, client_.FetchMetadata(nullptr, part));
    std::vector<std::string> names;
    std::map<std::string, int> partitions;
    for (const auto& topic : absl::MakeConstSpan(metadata->topics, metadata->topic_cnt)) {
      if (IsKafkasOwn(topic.topic) || topic.topic == cluster_.settings().bookmark_topic) {
        continue;
      }
      if (topic.partition_cnt == 0) continue;  // Not there yet, or no longer.
      names.emplace_back(topic.topic);
      partitions[topic.topic] = topic.partition_cnt;
    }
    ASSIGN_OR_RETURN(const Configs configs, ConfigsOf(names, part));
    Topics topics;
    for (const auto& [name, config] : configs) {
      topics[name] = FromTopicConfig(config.effective, partitions[name]);
    }
    return topics;
  });
}

absl::Status TopicAdmin::Change(rd_kafka_admin_op_t operation, const std::string& what,
                                Client::Request send,
                                absl::FunctionRef<absl::Status(rd_kafka_event_t*)> check) {
  return Retry(deadline_, [&](Deadline part) -> absl::Status {
    RETURN_IF_ERROR(cluster_.Ping(part));  // The answer names a live broker to ask.
    ASSIGN_OR_RETURN(const Event answer, client_.Ask(operation, what, part, send));
    return check(answer.get());
  });
}

absl::Status TopicAdmin::Change(rd_kafka_admin_op_t operation, const std::string& what,
                                Client::Request send, TopicResults results, Code done) {
  return Change(operation, what, send, [&](rd_kafka_event_t* answer) {
    for (const rd_kafka_topic_result_t* result : ArrayOf(results, answer)) {
      const Code code = rd_kafka_topic_result_error(result);
      if (code != done)
        return client_.Check(code, what, rd_kafka_topic_result_error_string(result));
    }
    return absl::OkStatus();
  });
}

// The controller answers before the brokers have heard, and the next call may go to any of them.
void TopicAdmin::AwaitBrokers(const std::string& name,
                              absl::FunctionRef<bool(const TopicConfig*)> knows) {
  const TopicHandle topic(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
  const absl::StatusOr<Metadata> metadata = client_.FetchMetadata(topic.get(), deadline_);
  for (int i = 0; metadata.ok() && i < (*metadata)->broker_cnt; ++i) {
    for (const Deadline wait = deadline_.Within(kWaitForNews); !wait.passed();
         wait.SleepAtMost(Duration(5))) {
      const absl::StatusOr<Configs> view =
          ConfigsOf({name}, wait.Within(kWaitForBroker), (*metadata)->brokers[i].id);
      if (!view.ok() || knows(view->empty() ? nullptr : &view->begin()->second)) break;
    }
  }
  cluster_.NoteTopicChange();
}

absl::Status TopicAdmin::AwaitLeaders(const std::string& name, int partitions) {
  const std::vector<TopicPartition> all = PartitionsOf(name, partitions);
  for (const Deadline wait = deadline_.Within(kWaitForBroker);; wait.SleepAtMost(Duration(5))) {
    absl::Status status = cluster_.OffsetsAt(all, Watermark::kStart, deadline_).status();
    if (ErrorOf(status) != Error::kUnknownTopic || wait.passed()) return status;
  }
}

absl::StatusOr<TopicOptions> TopicAdmin::CreateIfMissing(const std::string& name,
                                                         const TopicOptions& options,
                                                         const Properties& extra) {
  RETURN_IF_ERROR(CheckTopicName(name));
  RETURN_IF_ERROR(CheckTopicOptions(options));
  // Looking first spares a client that may not create topics.
  absl::StatusOr<TopicOptions> existing = OptionsOf(name);
  if (ErrorOf(existing.status()) != Error::kUnknownTopic) return existing;

  const std::string what = "create topic " + Quoted(name);
  std::array<char, 512> why{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), options.partitions,
                            cluster_.settings().replication_factor, why.data(), why.size()));
  if (topic == nullptr) return client_.Check(RD_KAFKA_RESP_ERR__INVALID_ARG, what, why.data());
  Properties config = ToTopicConfig(options);
  config.insert(extra.begin(), extra.end());
  for (const auto& [key, value] : config) {
    rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  }
  RETURN_IF_ERROR(
      Change(RD_KAFKA_ADMIN_OP_CREATETOPICS, what, RequestFor<rd_kafka_CreateTopics>(topic),
             rd_kafka_CreateTopics_result_topics, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS));
  AwaitBrokers(name, [](const TopicConfig* view) { return view != nullptr; });
  ASSIGN_OR_RETURN(const TopicOptions created, OptionsOf(name));  // Perhaps by somebody else.
  RETURN_IF_ERROR(AwaitLeaders(name, created.partitions));
  return created;
}

absl::Status TopicAdmin::SetConfig(const std::string& name, const Properties& config) {
  const std::string what = "change topic " + Quoted(name);
  const Resource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str()));
  for (const auto& [key, value] : config) {
    rd_kafka_ConfigResource_set_config(resource.get(), key.c_str(), value.c_str());
  }
  return Change(RD_KAFKA_ADMIN_OP_ALTERCONFIGS, what, RequestFor<rd_kafka_AlterConfigs>(resource),
                [&](auto* answer) {
                  const auto results = ArrayOf(rd_kafka_AlterConfigs_result_resources, answer);
                  return results.empty() ? absl::OkStatus()
                                         : CheckResource(client_, results[0], what);
                });
}

absl::Status TopicAdmin::AddPartitions(const std::string& name, int count) {
  const std::string what = "add partitions to topic " + Quoted(name);
  const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> partitions(
      rd_kafka_NewPartitions_new(name.c_str(), count, nullptr, 0));
  if (partitions == nullptr) return client_.Check(RD_KAFKA_RESP_ERR__INVALID_ARG, what);
  RETURN_IF_ERROR(Change(
      RD_KAFKA_ADMIN_OP_CREATEPARTITIONS, what, RequestFor<rd_kafka_CreatePartitions>(partitions),
      rd_kafka_CreatePartitions_result_topics, RD_KAFKA_RESP_ERR_INVALID_PARTITIONS));
  return AwaitLeaders(name, count);
}

absl::Status TopicAdmin::Alter(const std::string& name, const TopicOptions& options) {
  ASSIGN_OR_RETURN(const TopicConfig before, ConfigOf(name));
  ASSIGN_OR_RETURN(const int partitions, cluster_.PartitionCount(name, deadline_));
  RETURN_IF_ERROR(CheckTopicOptions(options));
  const TopicOptions old = FromTopicConfig(before.effective, partitions);
  if (options.partitions < partitions || options.compact != old.compact) {
    return Fail(Error::kInvalidArgument,
                "topic %s can neither go below its %d partitions nor change `compact`; copy it to "
                "a new topic instead",
                Quoted(name), partitions);
  }
  if (options.partitions > partitions) RETURN_IF_ERROR(AddPartitions(name, options.partitions));

  // The request replaces all the topic's own settings, so those that stay must be in it.
  Properties config = before.own;
  Properties wanted = ToTopicConfig(options);
  if (options.compression == old.compression) wanted.erase("compression.type");  // It may be gzip.
  for (const auto& [key, value] : wanted) config[key] = value;
  if (ToTopicConfig(options) == ToTopicConfig(old)) config = before.own;
  if (config != before.own) RETURN_IF_ERROR(SetConfig(name, config));
  AwaitBrokers(name,
               [&](const TopicConfig* view) { return view == nullptr || view->own == config; });
  return absl::OkStatus();
}

absl::Status TopicAdmin::Delete(const std::string& name) {
  RETURN_IF_ERROR(cluster_.PartitionCount(name, deadline_).status());
  const std::string what = "delete topic " + Quoted(name);
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> topic(
      rd_kafka_DeleteTopic_new(name.c_str()));
  RETURN_IF_ERROR(
      Change(RD_KAFKA_ADMIN_OP_DELETETOPICS, what, RequestFor<rd_kafka_DeleteTopics>(topic),
             rd_kafka_DeleteTopics_result_topics, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART));
  AwaitBrokers(name, [](const TopicConfig* view) { return view == nullptr; });
  return absl::OkStatus();
}

absl::Status TopicAdmin::DeleteBefore(const TopicPartition& partition, Offset offset) {
  ASSIGN_OR_RETURN(Offsets start, cluster_.OffsetsAt({partition}, Watermark::kStart, deadline_));
  if (offset >= 0 && offset <= start[partition]) return absl::OkStatus();
  const std::string what = Formatted("delete the records of %s partition %d before offset %d",
                                     Quoted(partition.topic), partition.partition, offset);
  // To Kafka, -1 would mean everything.
  if (offset < 0) return client_.Check(RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE, what);
  const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> records(
      rd_kafka_DeleteRecords_new(ToList({{partition, offset}}).get()));
  return Change(RD_KAFKA_ADMIN_OP_DELETERECORDS, what, RequestFor<rd_kafka_DeleteRecords>(records),
                [&](auto* answer) {
                  absl::Status status = client_.Check(
                      FirstError(rd_kafka_DeleteRecords_result_offsets(answer)), what);
                  if (ErrorOf(status) == Error::kUnavailable) {  // This finds the new leader.
                    client_.ViewOf(partition.topic, deadline_).IgnoreError();
                  }
                  return status;
                });
}

}  // namespace oncelog::kafka
