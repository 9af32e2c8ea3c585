#include "kafka/harvest.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr std::size_t kPollBytes = 8 << 20;

std::optional<std::string_view> ViewOf(const void* bytes, std::size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

// False if its headers are malformed.
bool AddMessage(const rd_kafka_message_t& message, std::vector<Header>& headers, Records& records) {
  headers.clear();
  rd_kafka_headers_t* stored = nullptr;
  const Code code = rd_kafka_message_headers(&message, &stored);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT) return false;
  for (std::size_t i = 0; stored != nullptr && i < rd_kafka_header_cnt(stored); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_all(stored, i, &name, &value, &size);
    headers.push_back({name, ViewOf(value, size)});
  }
  records.Add({.topic = rd_kafka_topic_name(message.rkt),
               .partition = message.partition,
               .offset = message.offset,
               .timestamp = Timestamp(Duration(rd_kafka_message_timestamp(&message, nullptr))),
               .key = ViewOf(message.key, message.key_len),
               .value = ViewOf(message.payload, message.len),
               .headers = headers});
  return true;
}

void AddTrailingMarkers(const ConsumerSession& session, Harvest& harvest) {
  std::vector<TopicPartition> read;
  for (const auto& [partition, next] : harvest.after_records) read.push_back(partition);
  for (const auto& [partition, passed] : session.Passed(read)) {
    harvest.after_markers[partition] = std::max(harvest.after_markers[partition], passed);
  }
}

}  // namespace

Harvest Gather(ConsumerSession& session, Event first, int max_records, Records& records) {
  Harvest harvest;
  std::vector<Header> headers;
  TopicPartition source;
  std::size_t bytes = 0;
  for (Event event = std::move(first); event != nullptr; event = session.Next(0)) {
    if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (const auto end = PlaceOf(*event)) harvest.after_markers[end->first] = end->second;
      continue;
    }
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_FETCH) {
      harvest.other = std::move(event);
      break;
    }
    const rd_kafka_message_t& message = *rd_kafka_event_message_next(event.get());
    source.topic = rd_kafka_topic_name(message.rkt);
    source.partition = message.partition;
    if (!AddMessage(message, headers, records)) {
      harvest.damage =
          Fail(Error::kCorrupt,
               "the headers at offset %d of %s partition %d are malformed; Seek() past that record",
               message.offset, Quoted(source.topic), source.partition);
      return harvest;
    }
    harvest.after_records[source] = message.offset + 1;
    bytes += message.key_len + message.len;
    if (std::cmp_greater_equal(records.size(), max_records) || bytes >= kPollBytes) break;
  }
  AddTrailingMarkers(session, harvest);
  return harvest;
}

std::optional<std::pair<TopicPartition, Offset>> PlaceOf(rd_kafka_event_t& event) {
  const Owned<rd_kafka_topic_partition_t, rd_kafka_topic_partition_destroy> place(
      rd_kafka_event_topic_partition(&event));
  if (place == nullptr) return std::nullopt;
  return {{{place->topic, place->partition}, place->offset}};
}

}  // namespace oncelog::kafka
