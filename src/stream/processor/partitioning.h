// Keeps the numbers of partitions of a processor's inputs and its state topic in agreement.
#ifndef ONCELOG_STREAM_PROCESSOR_PARTITIONING_H_
#define ONCELOG_STREAM_PROCESSOR_PARTITIONING_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/processor.h"

namespace oncelog::stream {

// Not thread-safe.
class Partitioning {
 public:
  // Whether an input's partition has state. None if the look was given up.
  using HasState = absl::FunctionRef<absl::StatusOr<std::optional<bool>>(const TopicPartition&)>;

  // Both must outlive it.
  Partitioning(Backend& backend, const ProcessorOptions& options)
      : backend_(backend), options_(options), topic_(options.state_topic) {}

  // Creates the state topic if it is missing, and refuses one that would lose state. Like Fit(), it
  // also refuses inputs that share state and differ in width.
  absl::Status Provide();

  // Widens the state topic to the widest input, unless that is known to be done and `records` give
  // no reason to doubt it. It refuses if an input that has state has outgrown the topic: keys have
  // moved away from their state, and whoever sees to that widens the topic too.
  // False if `has_state` gives up.
  absl::StatusOr<bool> Fit(const Records& records, HasState has_state);
  void Forget();

 private:
  using Widths = std::map<std::string, int, std::less<>>;  // Of each input.

  absl::StatusOr<Widths> InputWidths();
  absl::StatusOr<std::optional<Widths>> Widen(HasState has_state);
  std::optional<std::string_view> InputWithStrayKey(const Records& records) const;

  Backend& backend_;
  const ProcessorOptions& options_;
  const std::string& topic_;
  std::optional<Widths> widths_;      // As the state topic was last fitted to.
  std::set<std::string> not_by_key_;  // Inputs whose stray keys no new partitions explain.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_PARTITIONING_H_
