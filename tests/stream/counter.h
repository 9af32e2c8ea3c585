// The stateful app that the Processor's tests run.
#ifndef ONCELOG_TESTS_STREAM_COUNTER_H_
#define ONCELOG_TESTS_STREAM_COUNTER_H_

#include <string>

#include "base/status.h"
#include "oncelog/processor.h"

namespace oncelog::test {

inline ProcessorOptions CounterOptions() {
  return {.group = "counters", .transactional_id = "one", .inputs = {"in"}, .state_topic = "state"};
}

// Sends "a2" for the second "a". "!a" forgets the a's. "bad" fails, and "keyless" is also sent
// without a key to a compacted topic, both after they were counted as an "a".
inline absl::Status Count(const StoredRecord& record, Context& context) {
  const std::string value(record.value.value_or(""));
  if (value.starts_with('!')) return context.Erase(value.substr(1));
  const std::string word = value == "bad" || value == "keyless" ? "a" : value;
  const std::string count = std::to_string(std::stoi(context.Get(word).value_or("0")) + 1);
  RETURN_IF_ERROR(context.Put(word, count));
  RETURN_IF_ERROR(context.Send("out", {.key = word, .value = word + count}));
  if (value == "keyless") RETURN_IF_ERROR(context.Send("state", {}));
  return value == "bad" ? absl::DataLossError("a bad record") : absl::OkStatus();
}

inline absl::Status DeadLetter(const StoredRecord& record, const absl::Status& /*why*/,
                               Context& context) {
  return context.Send("dead", record);
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_STREAM_COUNTER_H_
