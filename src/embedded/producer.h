// The Producer of a Log.
#ifndef ONCELOG_EMBEDDED_PRODUCER_H_
#define ONCELOG_EMBEDDED_PRODUCER_H_

#include <memory>

#include "engine/open/engine.h"
#include "oncelog/producer.h"

namespace oncelog::embedded {

absl::StatusOr<std::unique_ptr<Producer>> NewProducer(std::shared_ptr<engine::Engine> engine,
                                                      ProducerOptions options);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_PRODUCER_H_
