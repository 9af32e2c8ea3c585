// Step 3 of docs/tutorial.md: each account's balance, from its entries.
#ifndef ONCELOG_EXAMPLES_TUTORIAL_BALANCES_H_
#define ONCELOG_EXAMPLES_TUTORIAL_BALANCES_H_

#include <oncelog/oncelog.h>

#include <string>
#include <utility>

#include "../errors.h"

inline absl::Status Book(const oncelog::StoredRecord& entry, oncelog::Context& context) {
  const long long before = std::stoll(context.Get(*entry.key).value_or("0"));
  const std::string after = std::to_string(before + std::stoll(std::string(*entry.value)));
  TRY(context.Put(*entry.key, after));
  return context.Send("balances", {.key = entry.key, .value = after});
}

inline absl::Status BookAll(oncelog::Backend& backend, oncelog::Processor::Handler handler) {
  TRY(backend.EnsureTopic("balances"));
  const oncelog::ProcessorOptions options = {.group = "bookkeepers",
                                             .transactional_id = "bookkeeper-1",
                                             .inputs = {"entries"},
                                             .state_topic = "balances-state"};
  const auto processor = oncelog::Processor::Create(backend, options, std::move(handler));
  TRY(processor.status());
  return (*processor)->RunUntilIdle();
}

#endif  // ONCELOG_EXAMPLES_TUTORIAL_BALANCES_H_
