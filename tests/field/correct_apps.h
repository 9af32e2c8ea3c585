// Apps that are exactly-once, so that any finding against one of them is a false accusation.
#ifndef ONCELOG_TESTS_FIELD_CORRECT_APPS_H_
#define ONCELOG_TESTS_FIELD_CORRECT_APPS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "field/case.h"

namespace oncelog::field::correct {

// correct_streams.cc: from topic to topic.
Case ClickEnricher();
Case OpenTabs();

// correct_stores.cc: between the log and a database.
Case OutboxRelay();
Case LedgerSink();
Case TwoPhaseBoxOffice();

// correct_threads.cc: with several threads.
Case StagedPipeline();
Case PaymentWorkers();

// correct_callbacks.cc: with asynchronous calls.
Case MeterUploader();

// A record's key and value as text. Null gives the empty string.
std::string KeyText(const StoredRecord& record);
std::string ValueText(const StoredRecord& record);

// Whether the consumer has passed all that the partition holds now.
absl::StatusOr<bool> CaughtUp(Log& log, Consumer& consumer, const TopicPartition& partition);

// For `verify`: an error that shows both sides if they differ.
using Amounts = std::map<std::string, int>;
absl::Status ExpectAmounts(const Amounts& actual, const Amounts& expected);
absl::Status ExpectValues(Log& log, std::string_view topic,
                          const std::vector<std::string>& expected);

}  // namespace oncelog::field::correct

#endif  // ONCELOG_TESTS_FIELD_CORRECT_APPS_H_
