#include "stream/processor/state_topic.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "stream/runner.h"

namespace oncelog::stream {
namespace {

// No topic's name has it, so no two inputs share a key.
constexpr char kAfterInput = '/';

// A record without it is any group's, so that a program can seed state or hand it over.
constexpr std::string_view kGroupHeader = "oncelog.group";

// The keys whose newest record is another group's, with that group. Older records do not count,
// or else the verdict would depend on compaction.
using ForeignKeys = std::map<std::string, std::string>;

void ApplyStored(const Records& records, std::string_view group, State& state,
                 ForeignKeys& foreign) {
  const std::string prefix = state.input.topic + kAfterInput;
  for (const StoredRecord& record : records) {
    if (!record.key || !record.key->starts_with(prefix)) continue;
    const std::string key(record.key->substr(prefix.size()));
    foreign.erase(key);
    for (const Header& header : record.headers) {
      if (header.name == kGroupHeader && header.value != group) {
        foreign[key] = header.value.value_or("");
      }
    }
    if (record.value) {
      state.entries.FindOrAdd(key).value = *record.value;
    } else {
      state.entries.Erase(key);
    }
  }
}

absl::StatusOr<Widths> WidthsOf(const std::vector<std::string>& inputs, Backend& backend) {
  Widths widths;
  for (const std::string& input : inputs) {
    ASSIGN_OR_RETURN(const TopicOptions options, backend.OptionsOf(input));
    widths[input] = options.partitions;
  }
  return widths;
}

int Widest(const Widths& widths) {
  return std::ranges::max_element(widths, {}, &Widths::value_type::second)->second;
}

absl::Status CheckKeepsState(std::string_view topic, const TopicOptions& options) {
  if (options.compact && !options.retention && !options.retention_bytes) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "the state topic %s must be compacted and have no retention; name another, which "
              "the processor will create",
              Quoted(topic));
}

absl::Status Outgrown(std::string_view topic, int partitions, std::string_view input, int width) {
  return Fail(Error::kInvalidState,
              "the input %s has grown to %d partitions, so its keys have moved away from their "
              "state in the %d of %s; if the state is not kept by key, give that topic %d "
              "partitions too, and otherwise see \"More partitions\" in docs/stream-apps.md",
              Quoted(input), width, partitions, Quoted(topic), width);
}

}  // namespace

absl::Status StateTopic::Provide() {
  ASSIGN_OR_RETURN(const Widths widths, WidthsOf(options_.inputs, backend_));
  const absl::StatusOr<TopicOptions> existing = backend_.OptionsOf(name_);
  if (ErrorOf(existing.status()) == Error::kUnknownTopic) {
    return backend_.CreateTopic(name_, {.partitions = Widest(widths), .compact = true});
  }
  RETURN_IF_ERROR(existing.status());
  return CheckKeepsState(name_, *existing);
}

absl::StatusOr<std::optional<Widths>> StateTopic::Fit(GoOn go_on) {
  ASSIGN_OR_RETURN(const Widths widths, WidthsOf(options_.inputs, backend_));
  const absl::StatusOr<TopicOptions> existing = backend_.OptionsOf(name_);
  if (ErrorOf(existing.status()) == Error::kUnknownTopic) {
    return Fail(Error::kUnknownTopic,
                "the state topic %s was deleted; restore it, or create the processor again to go "
                "on without its state",
                Quoted(name_));
  }
  RETURN_IF_ERROR(existing.status());
  TopicOptions stored = *existing;
  RETURN_IF_ERROR(CheckKeepsState(name_, stored));
  if (Widest(widths) <= stored.partitions) return widths;
  for (const auto& [input, width] : widths) {
    if (width <= stored.partitions) continue;
    for (int partition = 0; partition < stored.partitions; ++partition) {
      ASSIGN_OR_RETURN(const std::optional<RestoredState> restored,
                       Restore({input, partition}, go_on));
      if (!restored) return std::nullopt;
      if (restored->state.entries.empty()) continue;
      // Another instance may have widened the topic meanwhile, and then written this state.
      ASSIGN_OR_RETURN(const TopicOptions now, backend_.OptionsOf(name_));
      if (now != stored) return Fit(go_on);
      return Outgrown(name_, stored.partitions, input, width);
    }
  }
  stored.partitions = Widest(widths);
  RETURN_IF_ERROR(backend_.AlterTopic(name_, stored));
  return widths;
}

absl::StatusOr<std::optional<RestoredState>> StateTopic::Restore(const TopicPartition& input,
                                                                 GoOn go_on) {
  while (true) {
    absl::StatusOr<std::optional<RestoredState>> state = ReadThrough(input, go_on);
    // Compaction removed a tombstone ahead of us, perhaps for a key that we have read.
    if (ErrorOf(state.status()) != Error::kOffsetOutOfRange) return state;
  }
}

absl::StatusOr<std::optional<RestoredState>> StateTopic::ReadThrough(const TopicPartition& input,
                                                                     GoOn go_on) {
  const TopicPartition stored = {name_, input.partition};
  // To the end, not to the last stable offset: the last owner's commit may lie behind another's
  // open transaction, or on Kafka still lack its marker.
  ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(stored));
  RestoredState restored = {.state = {.input = input}, .end = marks.start};
  if (marks.start == marks.end) return restored;

  ASSIGN_OR_RETURN(restored.identity, backend_.IdentityOf(name_));
  ASSIGN_OR_RETURN(const auto consumer, backend_.NewConsumer({.max_poll_records = 10'000}));
  RETURN_IF_ERROR(consumer->Assign({stored}));
  Records records;
  ForeignKeys foreign;
  while (restored.end < marks.end) {
    RETURN_IF_ERROR(consumer->Poll(kPollWait, records));
    ApplyStored(records, options_.group, restored.state, foreign);
    ASSIGN_OR_RETURN(Offsets positions, consumer->Positions());
    restored.end = positions[stored];
    ASSIGN_OR_RETURN(const bool wanted, go_on());
    if (!wanted) return std::nullopt;
  }
  if (foreign.empty()) return restored;
  return Fail(Error::kInvalidState,
              "the state topic %s holds state that group %s wrote for the input %s, which group %s "
              "would mix with its own; give each group its own state_topic",
              Quoted(name_), Quoted(foreign.begin()->second), Quoted(input.topic),
              Quoted(options_.group));
}

absl::StatusOr<bool> StateTopic::IsCurrent(const RestoredState& restored) {
  ASSIGN_OR_RETURN(const Watermarks marks,
                   backend_.WatermarksOf({name_, restored.state.input.partition}));
  if (marks.end != restored.end) return false;
  ASSIGN_OR_RETURN(const std::string identity, backend_.IdentityOf(name_));
  return identity == restored.identity;
}

absl::Status StateTopic::Save(const Effects& effects, Producer& producer) {
  const Header group = {kGroupHeader, options_.group};
  std::string stored_key;
  return effects.ForEachChange([&](const State& state, std::string_view key, MaybeBytes value) {
    stored_key.assign(state.input.topic).append(1, kAfterInput).append(key);
    return producer.Send(name_, state.input.partition,
                         {.key = stored_key, .value = value, .headers = {&group, 1}});
  });
}

}  // namespace oncelog::stream
