#include "stream/state_topic.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog::stream {
namespace {

// No topic's name has it, so no two inputs share a key.
constexpr char kAfterInput = '/';

void ApplyStored(const Records& records, State& state) {
  const std::string prefix = state.input.topic + kAfterInput;
  for (const StoredRecord& record : records) {
    if (!record.key || !record.key->starts_with(prefix)) continue;
    std::string key(record.key->substr(prefix.size()));
    if (record.value) {
      state.entries[std::move(key)].value = *record.value;
    } else {
      state.entries.erase(key);
    }
  }
}

}  // namespace

absl::Status StateTopic::Provide(absl::Span<const std::string> inputs) {
  ASSIGN_OR_RETURN(const auto topics, backend_.ListTopics());
  int partitions = 1;
  for (const std::string& input : inputs) {
    const auto found = topics.find(input);
    if (found == topics.end()) {
      return Fail(Error::kUnknownTopic, "the input topic %s does not exist; create it first",
                  Quoted(input));
    }
    partitions = std::max(partitions, found->second.partitions);
  }
  const auto existing = topics.find(name_);
  if (existing == topics.end()) {
    return backend_.CreateTopic(name_, {.partitions = partitions, .compact = true});
  }
  TopicOptions options = existing->second;
  if (!options.compact || options.retention || options.retention_bytes) {
    return Fail(Error::kInvalidArgument,
                "the state topic %s must be compacted and have no retention; name another, which "
                "the processor will create",
                Quoted(name_));
  }
  if (options.partitions >= partitions) return absl::OkStatus();
  options.partitions = partitions;
  return backend_.AlterTopic(name_, options);
}

absl::StatusOr<std::optional<State>> StateTopic::Restore(const TopicPartition& input,
                                                         const Runner& runner) {
  while (true) {
    absl::StatusOr<std::optional<State>> state = ReadThrough(input, runner);
    // Compaction removed a tombstone ahead of us, perhaps for a key that we have read.
    if (ErrorOf(state.status()) != Error::kOffsetOutOfRange) return state;
  }
}

absl::StatusOr<std::optional<State>> StateTopic::ReadThrough(const TopicPartition& input,
                                                             const Runner& runner) {
  const TopicPartition stored = {name_, input.partition};
  // To the end, not to the last stable offset: the last owner's commit may lie behind another's
  // open transaction, or on Kafka still lack its marker.
  ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(stored));
  State state = {.input = input};
  if (marks.start == marks.end) return state;

  ASSIGN_OR_RETURN(const auto consumer, backend_.NewConsumer({.max_poll_records = 10'000}));
  RETURN_IF_ERROR(consumer->Assign({stored}));
  Records records;
  while (!runner.stopping()) {
    RETURN_IF_ERROR(consumer->Poll(kPollWait, records));
    ApplyStored(records, state);
    ASSIGN_OR_RETURN(Offsets positions, consumer->Positions());
    if (positions[stored] >= marks.end) return state;
  }
  return std::nullopt;
}

absl::Status StateTopic::Save(const Effects& effects, Producer& producer) {
  std::string stored_key;
  return effects.ForEachChange([&](const State& state, std::string_view key, MaybeBytes value) {
    stored_key.assign(state.input.topic).append(1, kAfterInput).append(key);
    return producer.Send(name_, state.input.partition, {.key = stored_key, .value = value});
  });
}

}  // namespace oncelog::stream
