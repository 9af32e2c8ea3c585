// A Producer on librdkafka.
#ifndef ONCELOG_KAFKA_PRODUCER_H_
#define ONCELOG_KAFKA_PRODUCER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "kafka/cluster.h"
#include "oncelog/producer.h"

namespace oncelog::kafka {

absl::StatusOr<std::unique_ptr<Producer>> NewKafkaProducer(std::shared_ptr<Cluster> cluster,
                                                           ProducerOptions options);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_H_
