#include "harness/findings/output.h"

#include <algorithm>

#include "base/status.h"
#include "harness/messages.h"

namespace oncelog::harness {

absl::StatusOr<Output> ReadOutput(Log& log, const std::vector<std::string>& ignore_topics,
                                  const std::vector<std::string>& ignore_headers) {
  const auto is_ignored = [&](const auto& header) {
    return std::ranges::count(ignore_headers, header.first) > 0;
  };
  Output all;
  ASSIGN_OR_RETURN(const auto topics, log.ListTopics());
  for (const auto& [topic, options] : topics) {
    TopicOutput& output = all[topic] = {options};
    if (std::ranges::count(ignore_topics, topic) > 0) continue;
    ASSIGN_OR_RETURN(output.messages, ReadPartitions(log, topic, options.partitions));
    for (Message& message : output.messages) std::erase_if(message.headers, is_ignored);
  }
  return all;
}

}  // namespace oncelog::harness
