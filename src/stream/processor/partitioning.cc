#include "stream/processor/partitioning.h"

#include <algorithm>

#include "base/status.h"
#include "stream/keyed/changelog.h"

namespace oncelog::stream {
namespace {

int Widest(const auto& widths) {
  return std::ranges::max_element(widths, {}, [](const auto& one) { return one.second; })->second;
}

absl::Status Outgrown(std::string_view topic, int partitions, std::string_view input, int width) {
  return Fail(Error::kInvalidState,
              "the input %s has grown to %d partitions, so its keys have moved away from their "
              "state in the %d of %s; if the state is not kept by key, give that topic %d "
              "partitions too, and otherwise see \"More partitions\" in docs/stream-apps.md",
              Quoted(input), width, partitions, Quoted(topic), width);
}

}  // namespace

absl::StatusOr<Partitioning::Widths> Partitioning::InputWidths() {
  Widths widths;
  for (const std::string& input : options_.inputs) {
    ASSIGN_OR_RETURN(const TopicOptions options, backend_.OptionsOf(input));
    widths[input] = options.partitions;
    const auto& [other, width] = *widths.find(options_.inputs.front());
    if (!options_.share_state || width == options.partitions) continue;
    return Fail(Error::kInvalidArgument,
                "share_state needs inputs with equal numbers of partitions, but %s has %d and %s "
                "has %d; if the narrower is still empty, give it as many (AlterTopic), and else "
                "have its source send to a new topic that has",
                Quoted(other), width, Quoted(input), options.partitions);
  }
  return widths;
}

absl::Status Partitioning::Provide() {
  ASSIGN_OR_RETURN(const Widths widths, InputWidths());
  return ProvideStateTopic(backend_, topic_, {.partitions = Widest(widths), .compact = true});
}

void Partitioning::Forget() {
  widths_.reset();
  not_by_key_.clear();
}

// A key may move into a partition that is held here before any rebalance tells of new partitions,
// or without one. So the first record that is not where its key belongs calls for a look too.
absl::StatusOr<bool> Partitioning::Fit(const Records& records, HasState has_state) {
  if (widths_ && !InputWithStrayKey(records)) return true;
  ASSIGN_OR_RETURN(widths_, Widen(has_state));
  if (!widths_) return false;
  while (const auto input = InputWithStrayKey(records)) not_by_key_.emplace(*input);
  return true;
}

absl::StatusOr<std::optional<Partitioning::Widths>> Partitioning::Widen(HasState has_state) {
  ASSIGN_OR_RETURN(const Widths widths, InputWidths());
  const absl::StatusOr<TopicOptions> existing = backend_.OptionsOf(topic_);
  if (ErrorOf(existing.status()) == Error::kUnknownTopic) {
    return Fail(Error::kUnknownTopic,
                "the state topic %s was deleted; restore it, or create the processor again to go "
                "on without its state",
                Quoted(topic_));
  }
  RETURN_IF_ERROR(existing.status());
  TopicOptions stored = *existing;
  RETURN_IF_ERROR(CheckKeepsState(topic_, stored));
  if (Widest(widths) <= stored.partitions) return widths;
  for (const auto& [input, width] : widths) {
    if (width <= stored.partitions) continue;
    for (int partition = 0; partition < stored.partitions; ++partition) {
      ASSIGN_OR_RETURN(const std::optional<bool> has_some, has_state({input, partition}));
      if (!has_some) return std::nullopt;
      if (!*has_some) continue;
      // Another instance may have widened the topic meanwhile, and then written this state.
      ASSIGN_OR_RETURN(const TopicOptions now, backend_.OptionsOf(topic_));
      if (now != stored) return Widen(has_state);
      return Outgrown(topic_, stored.partitions, input, width);
    }
  }
  stored.partitions = Widest(widths);
  RETURN_IF_ERROR(backend_.AlterTopic(topic_, stored));
  return widths;
}

std::optional<std::string_view> Partitioning::InputWithStrayKey(const Records& records) const {
  const auto may_stray = [&](Widths::const_iterator input) {
    return input != widths_->end() && input->second > 1 && !not_by_key_.contains(input->first);
  };
  if (widths_->size() == 1 && !may_stray(widths_->begin())) return std::nullopt;
  std::string_view topic;
  auto input = widths_->end();
  for (const StoredRecord& record : records) {
    if (record.topic != topic) {
      input = widths_->find(topic = record.topic);
      if (!may_stray(input)) input = widths_->end();
    }
    if (input != widths_->end() && record.key &&
        PartitionFor(*record.key, input->second) != record.partition) {
      return input->first;
    }
  }
  return std::nullopt;
}

}  // namespace oncelog::stream
