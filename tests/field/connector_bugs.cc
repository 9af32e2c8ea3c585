#include "field/connector_bugs.h"

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "field/case.h"
#include "oncelog/harness.h"

namespace oncelog::field {
namespace connectors {

absl::Status FeedValues(Log& log, std::string_view topic, const Values& values) {
  return harness::Feed(log, topic, std::vector<harness::Message>(values.begin(), values.end()));
}

absl::Status PollToEnd(Consumer& consumer,
                       const std::function<absl::Status(const Records&)>& handle) {
  Records records;
  while (true) {
    RETURN_IF_ERROR(consumer.Poll(Duration(100), records));
    if (records.empty()) {
      ASSIGN_OR_RETURN(const bool at_end, consumer.AtEnd());
      if (at_end) return absl::OkStatus();
    } else {
      RETURN_IF_ERROR(handle(records));
    }
  }
}

absl::Status ExpectValues(std::string_view place, const Values& actual, const Values& expected) {
  if (actual == expected) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(Quoted(place), " holds [", absl::StrJoin(actual, ", "),
                                          "], not [", absl::StrJoin(expected, ", "), "]"));
}

absl::Status ExpectTopic(Log& log, std::string_view topic, const Values& expected) {
  ASSIGN_OR_RETURN(const auto messages, harness::ReadAll(log, topic));
  Values actual;
  for (const harness::Message& message : messages) actual.push_back(message.value.value_or(""));
  return ExpectValues(topic, actual, expected);
}

}  // namespace connectors

std::vector<Bug> BugsOfConnectors() {
  return {
      {"CursorPassesUncommittedRow", connectors::CursorPassesUncommittedRow},
      {"SkipCountOutlivesItsPosition", connectors::SkipCountOutlivesItsPosition},
      {"LaterAckCoversFailedLine", connectors::LaterAckCoversFailedLine},
      {"RereadLowersWatermark", connectors::RereadLowersWatermark},
      {"BatchGoesOnAfterChannelReset", connectors::BatchGoesOnAfterChannelReset},
      {"CleanupDeletesPublishedSegments", connectors::CleanupDeletesPublishedSegments},
      {"CloseAbortsCheckpointedTransaction", connectors::CloseAbortsCheckpointedTransaction},
  };
}

}  // namespace oncelog::field
