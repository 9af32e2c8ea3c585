#include "harness/messages.h"

#include <ostream>

#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::harness {
namespace {

// Valid while `message` and `headers` are.
Record ViewOf(const Message& message, std::vector<Header>& headers) {
  headers.clear();
  for (const auto& [name, value] : message.headers) headers.push_back({name, value});
  return {message.key, message.value, headers, message.timestamp};
}

}  // namespace

Message CopyOf(const Record& record) {
  Message message;
  message.key = record.key;
  message.value = record.value;
  for (const Header& header : record.headers) {
    message.headers.emplace_back(header.name, header.value);
  }
  message.timestamp = record.timestamp;
  return message;
}

absl::Status Feed(Backend& backend, std::string_view topic, const std::vector<Message>& messages,
                  const TopicOptions& options) {
  ASSIGN_OR_RETURN(const auto topics, backend.ListTopics());
  if (!topics.contains(std::string(topic))) RETURN_IF_ERROR(backend.CreateTopic(topic, options));
  ASSIGN_OR_RETURN(const auto producer, backend.NewProducer());
  std::vector<Header> headers;
  for (const Message& message : messages) {
    const Record record = ViewOf(message, headers);
    RETURN_IF_ERROR(message.partition ? producer->Send(topic, *message.partition, record)
                                      : producer->Send(topic, record));
  }
  return producer->Flush();
}

absl::StatusOr<std::vector<Message>> ReadPartitions(Backend& backend, const std::string& topic,
                                                    int partitions) {
  ASSIGN_OR_RETURN(const auto consumer, backend.NewConsumer());
  std::vector<Message> messages;
  Records records;
  for (TopicPartition partition = {topic, 0}; partition.partition < partitions;
       ++partition.partition) {
    ASSIGN_OR_RETURN(const Watermarks marks, backend.WatermarksOf(partition));
    Offsets positions = {{partition, marks.start}};
    RETURN_IF_ERROR(consumer->Assign({partition}));
    while (positions[partition] < marks.last_stable) {
      RETURN_IF_ERROR(consumer->Poll(Duration(10), records));
      for (const StoredRecord& record : records) {
        Message& message = messages.emplace_back(CopyOf(record));
        message.partition = record.partition;
        message.offset = record.offset;
      }
      ASSIGN_OR_RETURN(positions, consumer->Positions());
    }
  }
  return messages;
}

absl::StatusOr<std::vector<Message>> ReadAll(Backend& backend, std::string_view topic) {
  ASSIGN_OR_RETURN(const auto topics, backend.ListTopics());
  const auto found = topics.find(std::string(topic));
  if (found == topics.end()) return UnknownTopic(topic);
  return ReadPartitions(backend, found->first, found->second.partitions);
}

absl::StatusOr<std::map<std::string, std::string>> ReadTable(Backend& backend,
                                                             std::string_view topic) {
  ASSIGN_OR_RETURN(const std::vector<Message> messages, ReadAll(backend, topic));
  std::map<std::string, std::string> table;
  for (const Message& message : messages) {
    if (message.key && message.value) table[*message.key] = *message.value;
    if (message.key && !message.value) table.erase(*message.key);
  }
  return table;
}

std::ostream& operator<<(std::ostream& out, const Message& message) {
  std::vector<Header> headers;
  Record record = ViewOf(message, headers);
  record.timestamp.reset();
  return out << record;
}

}  // namespace oncelog::harness
