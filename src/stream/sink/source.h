// Ties a sink's progress to the records that its source has now.
#ifndef ONCELOG_STREAM_SINK_SOURCE_H_
#define ONCELOG_STREAM_SINK_SOURCE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "oncelog/backend.h"
#include "stream/sink/progress.h"

namespace oncelog::stream {

// Why a partition cannot go on from its progress.
struct SinkRefusal {
  Error error = Error::kInvalidState;
  std::string cause = {};
  std::optional<Offset> way_on = {};  // Where the source's records are new to the sink, if known.
};
using SinkRefusals = std::map<TopicPartition, SinkRefusal>;

// OK for none.
absl::Status ErrorFor(const SinkRefusals& refusals);

// Makes a read that failed for a changed topic an abort, which a run retries: the next survey says
// what became of the topic, or gets past it. Any other status stays as it is.
absl::Status RetryIfTopicChanged(const absl::Status& status);

// It only reads the source, and changes only the progress that it is given.
class SinkSource {
 public:
  // Both must outlive it.
  SinkSource(Backend& backend, const std::vector<std::string>& topics)
      : backend_(backend), topics_(topics) {}

  // Checks each partition of `progress`, and adds those that are new.
  absl::StatusOr<SinkRefusals> Survey(SinkProgress& progress);

  // The rest are for after a survey.

  std::vector<TopicPartition> Partitions() const;
  // Whether a topic has other partitions by now.
  absl::StatusOr<bool> HasChanged();
  // For a partition that was refused. Errors: kOffsetOutOfRange.
  absl::Status Restart(const TopicPartition& id, Offset offset, SinkProgress& progress);
  // Moves `progress` to where a consumer is that has just polled `records`, and returns whether
  // that is anywhere new.
  // Errors: kOffsetOutOfRange if the source has changed under it; the next survey says how.
  absl::StatusOr<bool> Advance(const Records& records, const Offsets& positions,
                               SinkProgress& progress);

 private:
  struct Topic {
    TopicOptions options = {};
    std::string identity = {};
  };

  absl::Status SurveyTopic(const std::string& name, SinkProgress& progress, SinkRefusals& refusals);
  absl::StatusOr<std::optional<SinkRefusal>> Examine(const TopicPartition& id,
                                                     SinkProgress::Partition& partition);
  absl::Status SeekLandmarks(const SinkProgress& progress, SinkRefusals& refusals);
  absl::StatusOr<SinkProgress::Partition> StartAt(const TopicPartition& id, Offset offset,
                                                  const Watermarks& marks);

  Backend& backend_;
  const std::vector<std::string>& topics_;
  std::map<std::string, Topic> surveyed_;
  std::set<TopicPartition> read_since_survey_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_SINK_SOURCE_H_
