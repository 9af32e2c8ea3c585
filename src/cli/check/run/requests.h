// Kafka's requests and answers, as far as a check must tell them apart. No I/O.

#ifndef ONCELOG_CLI_CHECK_RUN_REQUESTS_H_
#define ONCELOG_CLI_CHECK_RUN_REQUESTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "broker/director.h"

namespace oncelog::cli::check {

struct Summary {
  enum class Kind : std::uint8_t {
    kRecords,  // Produce and Fetch.
    kOffsets,  // It commits some.
    kQuestion,
    kJoin,  // Of a producer or a group's member.
    kAddToTransaction,
    kEndTransaction,
  };
  Kind kind = Kind::kQuestion;
  std::string text = {};                   // What follows its name in a timeline.
  std::vector<std::string> topics = {""};  // Only Produce names any.
  std::vector<TopicPartition> committed = {};
  std::string api = {};
  bool is_transactional = false;
  bool can_be_rejected = false;
};
Summary Summarize(const broker::Sighting& sighting);

// For a request that has been carried out: its first error, if it has one.
broker::Code ErrorIn(const broker::Sighting& sighting);
// That error, or the offsets that it asked for, for a timeline. It may be empty.
std::string DescribeAnswer(const broker::Sighting& sighting);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_REQUESTS_H_
