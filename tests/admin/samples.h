// A request of each kind, for the tests and the fuzzer to start from.
#ifndef ONCELOG_TESTS_ADMIN_SAMPLES_H_
#define ONCELOG_TESTS_ADMIN_SAMPLES_H_

#include <string>
#include <utility>
#include <vector>

#include "admin/requests.h"

namespace oncelog::test {

// With how the logger is told of each.
inline std::vector<std::pair<admin::Request, std::string>> SampleRequests() {
  const admin::TopicChanges changes = {.partitions = 3,
                                       .retention = Duration(5),
                                       .retention_bytes = std::optional<std::int64_t>(),
                                       .compression = Compression::kNone,
                                       .tombstone_retention = Duration(7)};
  return {
      {admin::ReadCounters(), "read the counters"},
      {admin::CreateTopic{"new", {.partitions = 2}}, "create topic 'new' {partitions 2}"},
      {admin::AlterTopic{"t", changes},
       "alter topic 't', partitions 3, retention 5 ms, retention_bytes none, compression kNone, "
       "tombstone_retention 7 ms"},
      {admin::DeleteTopic{"t"}, "delete topic 't'"},
      {admin::ResetGroup{"g", "t", 0, {.offset = 1}},
       "reset group 'g' in topic 't' partition 0 to offset 1"},
      {admin::ResetGroup{.group = "g", .to = {.offset = admin::Place::kEnd}},
       "reset group 'g' to the end"},
      {admin::ResetGroup{.group = "g", .to = {.time = Timestamp(Duration(9))}},
       "reset group 'g' to the time 9"},
      {admin::DeleteGroup{"g\n\x1b"}, "delete group 'g\\n\\x1b'"},
      {admin::EndTransaction{TransactionId{12}, admin::Ending::kCommit}, "commit transaction 12"},
      {admin::EndTransaction{TransactionId{12}}, "abort transaction 12"},
      {admin::EndTransaction{TransactionId{12}, admin::Ending::kAbortIfOpen},
       "abort transaction 12 unless it is prepared"},
      {admin::Clean(), "clean the log"},
  };
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_ADMIN_SAMPLES_H_
