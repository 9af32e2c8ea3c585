// What a sink keeps in its database.
#ifndef ONCELOG_STREAM_SINK_PROGRESS_H_
#define ONCELOG_STREAM_SINK_PROGRESS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "oncelog/types.h"
#include "stream/keyed/mark.h"
#include "stream/mirror/copy_progress.h"

namespace oncelog::stream {

struct SinkProgress {
  struct Partition {
    CopyProgress::Partition copied = {};
    // The source was seen to end before `copied.next`, and nothing would show that once it has
    // grown again.
    bool fell_short = false;
    std::string identity = {};              // Of the topic.
    std::string history = {};               // The source's token at `copied.next`.
    std::optional<Landmark> landmark = {};  // Only where tokens do not cover the records.
  };

  std::int64_t instance = 0;  // The newest. Each takes the next number as it starts.
  std::map<TopicPartition, Partition> partitions = {};

  // As docs/format.md describes it.
  std::string ToText() const;
  // Empty text is no progress yet. Errors: kInvalidArgument.
  static absl::StatusOr<SinkProgress> Parse(std::string_view text);
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_SINK_PROGRESS_H_
