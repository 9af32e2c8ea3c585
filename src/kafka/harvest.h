// Turning the events that librdkafka has ready into one poll's records.
#ifndef ONCELOG_KAFKA_HARVEST_H_
#define ONCELOG_KAFKA_HARVEST_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "kafka/consumer_session.h"
#include "oncelog/records.h"

namespace oncelog::kafka {

struct Harvest {
  Offsets after_records = {};
  Offsets after_markers = {};
  // Why it stopped early, if it did: an error or a rebalance, or a record that cannot be decoded.
  Event other = nullptr;
  absl::Status damage = {};
};

// Adds the records of `first` and of the events after it, without waiting for more.
Harvest Gather(ConsumerSession& session, Event first, int max_records, Records& records);

// The partition and offset that an error is about, if it is about one.
std::optional<std::pair<TopicPartition, Offset>> PlaceOf(rd_kafka_event_t& event);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_HARVEST_H_
