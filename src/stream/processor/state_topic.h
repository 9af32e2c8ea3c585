// Where a processor's state is stored: an input's partition N in partition N, under "INPUT/KEY",
// with its group in the header "oncelog.group".
#ifndef ONCELOG_STREAM_PROCESSOR_STATE_TOPIC_H_
#define ONCELOG_STREAM_PROCESSOR_STATE_TOPIC_H_

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/processor.h"
#include "stream/effects.h"

namespace oncelog::stream {

// The number of partitions of each input.
using Widths = std::map<std::string, int, std::less<>>;

// Called after each step of reading the state topic, which may take long. False gives the read up.
using GoOn = absl::FunctionRef<absl::StatusOr<bool>()>;

// An input partition's state, and what had been read of the state topic when it was restored.
struct RestoredState {
  State state;
  std::string identity = {};  // Of the topic.
  Offset end = 0;
};

class StateTopic {
 public:
  // Both must outlive it.
  StateTopic(Backend& backend, const ProcessorOptions& options)
      : backend_(backend), options_(options), name_(options.state_topic) {}

  // Creates the topic if it is missing, and refuses one that would lose state.
  absl::Status Provide();

  // Widens the topic to the widest input. It refuses if an input that has state has outgrown the
  // topic: keys have moved away from their state, and whoever sees to that widens the topic too.
  // None if `go_on` gives up. Call it outside a transaction.
  absl::StatusOr<std::optional<Widths>> Fit(GoOn go_on);

  // The committed state, or none if `go_on` gives up. Call it outside a transaction, and only
  // once the input's offset is no longer pending. It refuses state that another group wrote last.
  absl::StatusOr<std::optional<RestoredState>> Restore(const TopicPartition& input, GoOn go_on);

  // Whether nothing was written to its partition of this topic since it was restored, by anyone, so
  // that Restore() would give the same again. Call it only when Restore() may be called.
  absl::StatusOr<bool> IsCurrent(const RestoredState& restored);

  // Sends one record for each key that changed.
  absl::Status Save(const Effects& effects, Producer& producer);

 private:
  absl::StatusOr<std::optional<RestoredState>> ReadThrough(const TopicPartition& input, GoOn go_on);

  Backend& backend_;
  const ProcessorOptions& options_;
  const std::string& name_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_STATE_TOPIC_H_
