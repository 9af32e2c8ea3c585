// Where a processor's state is stored: an input's partition N in partition N, under "INPUT/KEY".
#ifndef ONCELOG_STREAM_STATE_TOPIC_H_
#define ONCELOG_STREAM_STATE_TOPIC_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/backend.h"
#include "stream/effects.h"
#include "stream/runner.h"

namespace oncelog::stream {

class StateTopic {
 public:
  StateTopic(Backend& backend, std::string name) : backend_(backend), name_(std::move(name)) {}

  // Creates or widens the topic, so that it has as many partitions as any of `inputs`.
  absl::Status Provide(absl::Span<const std::string> inputs);

  // The committed state, or none if `runner` stops first. Call it outside a transaction, and only
  // once the input's offset is no longer pending.
  absl::StatusOr<std::optional<State>> Restore(const TopicPartition& input, const Runner& runner);

  // Sends one record for each key that changed.
  absl::Status Save(const Effects& effects, Producer& producer);

 private:
  absl::StatusOr<std::optional<State>> ReadThrough(const TopicPartition& input,
                                                   const Runner& runner);

  Backend& backend_;
  const std::string name_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_STATE_TOPIC_H_
