// Mistakes from public reports on sources and sinks, and what their apps have in common.
//
// The apps never retry: after an error they return, and are started again. Each access to a store
// outside the log is atomic up to the next call of the log or CrashPoint().
#ifndef ONCELOG_TESTS_FIELD_CONNECTOR_BUGS_H_
#define ONCELOG_TESTS_FIELD_CONNECTOR_BUGS_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "field/case.h"
#include "oncelog/oncelog.h"

namespace oncelog::field::connectors {

// In connector_sources.cc.
Case CursorPassesUncommittedRow(bool mended);
Case SkipCountOutlivesItsPosition(bool mended);
Case LaterAckCoversFailedLine(bool mended);

// In connector_table_sinks.cc.
Case RereadLowersWatermark(bool mended);
Case BatchGoesOnAfterChannelReset(bool mended);

// In connector_two_phase_sinks.cc.
Case CleanupDeletesPublishedSegments(bool mended);
Case CloseAbortsCheckpointedTransaction(bool mended);

using Values = std::vector<std::string>;

// Stores the values, without keys, in a new topic of one partition.
absl::Status FeedValues(Log& log, std::string_view topic, const Values& values);

// Gives `handle` the records of each poll that has any, until the consumer is at the end.
absl::Status PollToEnd(Consumer& consumer,
                       const std::function<absl::Status(const Records&)>& handle);

// For `verify`: an error that shows both lists, unless they are equal.
absl::Status ExpectValues(std::string_view place, const Values& actual, const Values& expected);
absl::Status ExpectTopic(Log& log, std::string_view topic, const Values& expected);

}  // namespace oncelog::field::connectors

#endif  // ONCELOG_TESTS_FIELD_CONNECTOR_BUGS_H_
