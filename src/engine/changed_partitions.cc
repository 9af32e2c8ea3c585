#include "engine/changed_partitions.h"

#include <variant>

namespace oncelog::engine {

void ChangedPartitions::Note(const state::Topic& topic) {
  for (const state::Partition& partition : topic.partitions) {
    if (partition.end > 0) Note(partition);
  }
}

void ChangedPartitions::Note(const format::Event& event, const state::Topics& topics) {
  const auto note_stream = [&](format::StreamId stream) { Note(*topics.Find(stream).partition); };
  if (const auto* end = std::get_if<format::End>(&event)) {
    for (const format::Marker& marker : end->markers) note_stream(marker.stream);
  } else if (const auto* trim = std::get_if<format::Trim>(&event)) {
    note_stream(trim->stream);
  } else if (const auto* compacted = std::get_if<format::Compacted>(&event)) {
    note_stream(compacted->stream);
  } else if (const auto* deletion = std::get_if<format::DeleteTopic>(&event)) {
    Note(*topics.Find(deletion->name));
  } else if (const auto* put = std::get_if<format::PutTopic>(&event)) {
    if (const state::Topic* altered = topics.Find(put->name)) Note(*altered);
  }
}

void ChangedPartitions::MoveTo(std::vector<format::StreamId>& streams) {
  streams.insert(streams.end(), streams_.begin(), streams_.end());
  streams_.clear();
  ++round_;
}

}  // namespace oncelog::engine
