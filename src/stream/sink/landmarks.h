// For a source whose history does not cover its records, such as Kafka: the last record that a sink
// copied from each partition must still be where it was.
#ifndef ONCELOG_STREAM_SINK_LANDMARKS_H_
#define ONCELOG_STREAM_SINK_LANDMARKS_H_

#include <map>

#include "oncelog/backend.h"
#include "stream/keyed/mark.h"

namespace oncelog::stream {

using Landmarks = std::map<TopicPartition, Landmark>;

// The last of the records from each partition.
Landmarks LastOfEach(const Records& records);

// For each, the first record at its offset or after, if there is one. Each partition must have that
// offset. Errors: kUnavailable.
absl::StatusOr<Landmarks> ReadAgain(Backend& source, const Landmarks& landmarks);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_SINK_LANDMARKS_H_
