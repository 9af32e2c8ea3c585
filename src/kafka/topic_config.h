// TopicOptions as Kafka's topic settings, and back.
#ifndef ONCELOG_KAFKA_TOPIC_CONFIG_H_
#define ONCELOG_KAFKA_TOPIC_CONFIG_H_

#include "oncelog/backend.h"

namespace oncelog::kafka {

// Sets every option, since Kafka's defaults would delete records after a week.
Properties ToTopicConfig(const TopicOptions& options);

// A codec that oncelog lacks counts as none.
TopicOptions FromTopicConfig(const Properties& config, int partitions);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_TOPIC_CONFIG_H_
