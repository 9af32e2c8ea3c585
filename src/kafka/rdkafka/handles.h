// Owners for librdkafka's objects, and its partition lists as our types.
#ifndef ONCELOG_KAFKA_RDKAFKA_HANDLES_H_
#define ONCELOG_KAFKA_RDKAFKA_HANDLES_H_

#include <librdkafka/rdkafka.h>

#include <cstddef>
#include <memory>

#include "absl/types/span.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};

template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Code = rd_kafka_resp_err_t;
using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using OwnedError = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using GroupMetadata =
    Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;

inline PartitionList ToList(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [where, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), where.topic.c_str(), where.partition)->offset =
        offset;
  }
  return list;
}

inline PartitionList ToList(absl::Span<const TopicPartition> partitions, Offset offset) {
  Offsets offsets;
  for (const TopicPartition& partition : partitions) offsets[partition] = offset;
  return ToList(offsets);
}

inline absl::Span<const rd_kafka_topic_partition_t> Entries(
    const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

inline Code FirstError(const rd_kafka_topic_partition_list_t* list) {
  for (const auto& entry : Entries(list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return entry.err;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// The array that `get(owner, &count)` returns.
template <typename Get, typename Owner>
auto ArrayOf(Get get, Owner owner) {
  std::size_t count = 0;
  const auto* items = get(owner, &count);
  return absl::MakeConstSpan(items, count);
}

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_RDKAFKA_HANDLES_H_
