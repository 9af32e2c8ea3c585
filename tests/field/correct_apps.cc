// The list of the correct apps, and the little that they share.
#include "field/correct_apps.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"

namespace oncelog::field {
namespace correct {

std::string KeyText(const StoredRecord& record) { return std::string(record.key.value_or("")); }
std::string ValueText(const StoredRecord& record) { return std::string(record.value.value_or("")); }

absl::StatusOr<bool> CaughtUp(Log& log, Consumer& consumer, const TopicPartition& partition) {
  ASSIGN_OR_RETURN(const Watermarks watermarks, log.WatermarksOf(partition));
  ASSIGN_OR_RETURN(const Offsets positions, consumer.Positions());
  return positions.contains(partition) && positions.at(partition) >= watermarks.end;
}

absl::Status ExpectAmounts(const Amounts& actual, const Amounts& expected) {
  if (actual == expected) return absl::OkStatus();
  const auto text = [](const Amounts& amounts) {
    return absl::StrJoin(amounts, ", ", absl::PairFormatter("="));
  };
  return absl::InternalError("the store has {" + text(actual) + "}, not {" + text(expected) + "}");
}

absl::Status ExpectValues(Log& log, std::string_view topic,
                          const std::vector<std::string>& expected) {
  ASSIGN_OR_RETURN(const auto messages, harness::ReadAll(log, topic));
  std::vector<std::string> actual;
  for (const harness::Message& message : messages) actual.push_back(message.value.value_or(""));
  if (actual == expected) return absl::OkStatus();
  return absl::InternalError(std::string(topic) + " has {" + absl::StrJoin(actual, ", ") +
                             "}, not {" + absl::StrJoin(expected, ", ") + "}");
}

}  // namespace correct

std::vector<CorrectApp> CorrectApps() {
  return {
      {"ClickEnricher", correct::ClickEnricher},
      {"OpenTabs", correct::OpenTabs},
      {"OutboxRelay", correct::OutboxRelay},
      {"LedgerSink", correct::LedgerSink},
      {"TwoPhaseBoxOffice", correct::TwoPhaseBoxOffice},
      {"StagedPipeline", correct::StagedPipeline},
      {"PaymentWorkers", correct::PaymentWorkers},
      {"MeterUploader", correct::MeterUploader},
  };
}

}  // namespace oncelog::field
