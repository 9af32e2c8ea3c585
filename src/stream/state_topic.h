// Where a processor's state is stored: an input's partition N in partition N, under "INPUT/KEY",
// with its group in the header "oncelog.group".
#ifndef ONCELOG_STREAM_STATE_TOPIC_H_
#define ONCELOG_STREAM_STATE_TOPIC_H_

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/processor.h"
#include "stream/effects.h"
#include "stream/runner.h"

namespace oncelog::stream {

// The number of partitions of each input.
using Widths = std::map<std::string, int, std::less<>>;

class StateTopic {
 public:
  // Both must outlive it.
  StateTopic(Backend& backend, const ProcessorOptions& options)
      : backend_(backend), options_(options), name_(options.state_topic) {}

  // Creates the topic if it is missing, and refuses one that would lose state.
  absl::Status Provide();

  // Widens the topic to the widest input. It refuses if an input that has state has outgrown the
  // topic: keys have moved away from their state, and whoever sees to that widens the topic too.
  // None if `runner` stops first. Call it outside a transaction.
  absl::StatusOr<std::optional<Widths>> Fit(const Runner& runner);

  // The committed state, or none if `runner` stops first. Call it outside a transaction, and only
  // once the input's offset is no longer pending. It refuses state that another group wrote last.
  absl::StatusOr<std::optional<State>> Restore(const TopicPartition& input, const Runner& runner);

  // Sends one record for each key that changed.
  absl::Status Save(const Effects& effects, Producer& producer);

 private:
  absl::StatusOr<std::optional<State>> ReadThrough(const TopicPartition& input,
                                                   const Runner& runner);

  Backend& backend_;
  const ProcessorOptions& options_;
  const std::string& name_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_STATE_TOPIC_H_
