// A topic's options under Kafka's names.
#ifndef ONCELOG_BASE_TOPIC_CONFIG_H_
#define ONCELOG_BASE_TOPIC_CONFIG_H_

#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog {

// Sets every option, since Kafka's defaults would delete records after a week.
ONCELOG_API Properties ToTopicConfig(const TopicOptions& options);

}  // namespace oncelog

#endif  // ONCELOG_BASE_TOPIC_CONFIG_H_
