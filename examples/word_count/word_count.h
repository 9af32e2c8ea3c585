// A stateful stream app: for each word that it reads, how often it has been seen.
#ifndef ONCELOG_EXAMPLES_WORD_COUNT_WORD_COUNT_H_
#define ONCELOG_EXAMPLES_WORD_COUNT_WORD_COUNT_H_

#include <oncelog/oncelog.h>

#include <string>

#include "../errors.h"

namespace word_count {

// The word is the key, so that all its records come to one partition and its state.
inline absl::Status Count(const oncelog::StoredRecord& record, oncelog::Context& context) {
  if (!record.key) return absl::InvalidArgumentError("the record has no word");
  const std::string count = std::to_string(std::stoll(context.Get(*record.key).value_or("0")) + 1);
  TRY(context.Put(*record.key, count));
  return context.Send("counts", {.key = record.key, .value = count});
}

inline absl::Status SetAside(const oncelog::StoredRecord& record, const absl::Status& why,
                             oncelog::Context& context) {
  const std::string reason(why.message());
  return context.Send("rejects", {record.key, record.value, {{"reason", reason}}});
}

inline absl::Status Run(oncelog::Backend& backend) {
  TRY(backend.EnsureTopic("counts"));
  TRY(backend.EnsureTopic("rejects"));
  const oncelog::ProcessorOptions options = {.group = "word-count",
                                             .transactional_id = "word-count-1",
                                             .inputs = {"words"},
                                             .state_topic = "word-count-state",
                                             .on_error = SetAside};
  const auto processor = oncelog::Processor::Create(backend, options, Count);
  TRY(processor.status());
  return (*processor)->RunUntilIdle();
}

}  // namespace word_count

#endif  // ONCELOG_EXAMPLES_WORD_COUNT_WORD_COUNT_H_
