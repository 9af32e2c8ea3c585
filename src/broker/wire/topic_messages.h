// The messages that create, change and delete topics.
#ifndef ONCELOG_BROKER_WIRE_TOPIC_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_TOPIC_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/wire/api.h"

namespace oncelog::broker {

struct TopicResults {
  struct Result {
    std::string name = {};
    Code error = Code::kNone;
    NullableString message = {};
    void Fields(auto& io) { io(name, error, message); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<Result> topics = {};
  void Fields(auto& io) { io(throttle_ms, topics); }
};

struct Setting {
  std::string name = {};
  NullableString value = {};
  void Fields(auto& io) { io(name, value); }
};

struct CreateTopicsRequest {
  static constexpr Api kApi = {"CreateTopics", 19, 2, 4};
  using Response = TopicResults;
  struct Assignment {
    std::int32_t index = 0;
    std::vector<std::int32_t> brokers = {};
    void Fields(auto& io) { io(index, brokers); }
  };
  struct Topic {
    std::string name = {};
    std::int32_t partitions = -1;  // -1: as many as there are assignments, or else the default.
    std::int16_t replication_factor = -1;
    std::vector<Assignment> assignments = {};
    std::vector<Setting> settings = {};
    void Fields(auto& io) { io(name, partitions, replication_factor, assignments, settings); }
  };
  std::vector<Topic> topics = {};
  std::int32_t timeout_ms = 0;
  bool validate_only = false;
  void Fields(auto& io) { io(topics, timeout_ms, validate_only); }
};

struct CreatePartitionsRequest {
  static constexpr Api kApi = {"CreatePartitions", 37, 0, 1};
  using Response = TopicResults;
  struct Assignment {
    std::vector<std::int32_t> brokers = {};
    void Fields(auto& io) { io(brokers); }
  };
  struct Topic {
    std::string name = {};
    std::int32_t partitions = 0;
    std::vector<Assignment> assignments = {};
    void Fields(auto& io) { io(name, partitions, assignments); }
  };
  std::vector<Topic> topics = {};
  std::int32_t timeout_ms = 0;
  bool validate_only = false;
  void Fields(auto& io) { io(topics, timeout_ms, validate_only); }
};

struct DeleteTopicsResponse {
  std::int32_t throttle_ms = 0;
  std::vector<NamedResult> topics = {};
  void Fields(auto& io) { io(throttle_ms, topics); }
};

struct DeleteTopicsRequest {
  static constexpr Api kApi = {"DeleteTopics", 20, 1, 3};
  using Response = DeleteTopicsResponse;
  std::vector<std::string> topics = {};
  std::int32_t timeout_ms = 0;
  void Fields(auto& io) { io(topics, timeout_ms); }
};

enum class ResourceType : std::int8_t { kTopic = 2, kBroker = 4 };

struct DescribeConfigsResponse {
  enum class Source : std::int8_t { kTopic = 1, kDefault = 5 };
  struct Synonym {
    Setting setting = {};
    Source source = Source::kDefault;
    void Fields(auto& io) { io(setting.name, setting.value, source); }
  };
  struct Entry {
    Setting setting = {};
    bool read_only = false;
    Source source = Source::kDefault;
    bool is_sensitive = false;
    std::vector<Synonym> synonyms = {};
    void Fields(auto& io) {
      io(setting.name, setting.value, read_only, source, is_sensitive, synonyms);
    }
  };
  struct Result {
    Code error = Code::kNone;
    NullableString message = {};
    ResourceType type = ResourceType::kTopic;
    std::string name = {};
    std::vector<Entry> entries = {};
    void Fields(auto& io) { io(error, message, type, name, entries); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<Result> results = {};
  void Fields(auto& io) { io(throttle_ms, results); }
};

struct DescribeConfigsRequest {
  static constexpr Api kApi = {"DescribeConfigs", 32, 1, 2};
  using Response = DescribeConfigsResponse;
  struct Resource {
    ResourceType type = ResourceType::kTopic;
    std::string name = {};
    std::vector<std::string> keys = {};  // Empty: all.
    void Fields(auto& io) { io(type, name, keys); }
  };
  std::vector<Resource> resources = {};
  bool include_synonyms = false;
  void Fields(auto& io) { io(resources, include_synonyms); }
};

struct AlterConfigsResponse {
  struct Result {
    Code error = Code::kNone;
    NullableString message = {};
    ResourceType type = ResourceType::kTopic;
    std::string name = {};
    void Fields(auto& io) { io(error, message, type, name); }
  };
  std::int32_t throttle_ms = 0;
  std::vector<Result> results = {};
  void Fields(auto& io) { io(throttle_ms, results); }
};

template <typename Change>
struct ConfigChanges {
  using Response = AlterConfigsResponse;
  struct Resource {
    ResourceType type = ResourceType::kTopic;
    std::string name = {};
    std::vector<Change> changes = {};
    void Fields(auto& io) { io(type, name, changes); }
  };
  std::vector<Resource> resources = {};
  bool validate_only = false;
  void Fields(auto& io) { io(resources, validate_only); }
};

// It replaces all of a topic's own settings.
struct AlterConfigsRequest : ConfigChanges<Setting> {
  static constexpr Api kApi = {"AlterConfigs", 33, 0, 1};
};

struct SettingChange {
  enum class Operation : std::int8_t { kSet, kDelete, kAppend, kSubtract };
  std::string name = {};
  Operation operation = Operation::kSet;
  NullableString value = {};
  void Fields(auto& io) { io(name, operation, value); }
};

struct IncrementalAlterConfigsRequest : ConfigChanges<SettingChange> {
  static constexpr Api kApi = {"IncrementalAlterConfigs", 44, 0, 0};
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_TOPIC_MESSAGES_H_
