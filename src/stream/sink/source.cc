#include "stream/sink/source.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/status.h"
#include "stream/sink/landmarks.h"

namespace oncelog::stream {
namespace {

SinkRefusal WentBack(Offset next, std::optional<Offset> fork) {
  return {
      Error::kInvalidState,
      Formatted("it was replaced or went back since the database was filled to offset %d", next),
      fork};
}

absl::Status ChangedWhileRead(const TopicPartition& id) {
  return Fail(Error::kOffsetOutOfRange, "topic %s changed while it was read", Quoted(id.topic));
}

}  // namespace

absl::Status ErrorFor(const SinkRefusals& refusals) {
  if (refusals.empty()) return absl::OkStatus();
  constexpr int kShown = 256;
  std::string ways;
  int shown = 0;
  for (const auto& [id, refusal] : refusals) {
    if (shown++ == kShown) {
      ways += Formatted(" and %d more", refusals.size() - kShown);
      break;
    }
    ways += Formatted("%s%s/%d: %s", ways.empty() ? "" : ", ", id.topic, id.partition,
                      refusal.way_on ? std::to_string(*refusal.way_on) : "not known");
  }
  const auto& [id, first] = *refusals.begin();
  return Fail(
      first.error,
      "the sink cannot go on with %s partition %d: %s. %s with an empty database, or call "
      "Realign() with the offsets from which the records are new to the sink (%s)",
      Quoted(id.topic), id.partition, first.cause,
      first.error == Error::kInvalidState ? "Put the right log back, start again" : "Start again",
      ways);
}

absl::Status RetryIfTopicChanged(const absl::Status& status) {
  const Error error = ErrorOf(status);
  if (error != Error::kOffsetOutOfRange && error != Error::kUnknownTopic) return status;
  return Fail(Error::kTransactionAborted, "a topic changed: %s", MessageOf(status));
}

absl::StatusOr<SinkRefusals> SinkSource::Survey(SinkProgress& progress) {
  surveyed_.clear();
  read_since_survey_.clear();
  SinkRefusals refusals;
  for (const std::string& name : topics_) RETURN_IF_ERROR(SurveyTopic(name, progress, refusals));
  RETURN_IF_ERROR(SeekLandmarks(progress, refusals));
  return refusals;
}

absl::Status SinkSource::SeekLandmarks(const SinkProgress& progress, SinkRefusals& refusals) {
  Landmarks kept;
  for (const TopicPartition& id : Partitions()) {
    const std::optional<Landmark>& landmark = progress.partitions.at(id).landmark;
    if (!landmark || refusals.contains(id)) continue;
    ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(id));
    if (landmark->offset >= marks.start) kept[id] = *landmark;
  }
  const absl::StatusOr<Landmarks> found = ReadAgain(backend_, kept);
  if (!found.ok()) return RetryIfTopicChanged(found.status());
  for (const auto& [id, landmark] : kept) {
    const auto now = found->find(id);
    const bool is_gone = now == found->end() || now->second.offset != landmark.offset;
    if (is_gone ? surveyed_[id.topic].options.compact : now->second == landmark) continue;
    refusals[id] = WentBack(progress.partitions.at(id).copied.next, std::nullopt);
  }
  return absl::OkStatus();
}

absl::Status SinkSource::SurveyTopic(const std::string& name, SinkProgress& progress,
                                     SinkRefusals& refusals) {
  Topic& topic = surveyed_[name];
  ASSIGN_OR_RETURN(topic.options, backend_.OptionsOf(name));
  ASSIGN_OR_RETURN(topic.identity, backend_.IdentityOf(name));
  auto& partitions = progress.partitions;
  const bool is_new = !partitions.contains({name, 0});
  for (TopicPartition id = {name, 0}; id.partition < topic.options.partitions; ++id.partition) {
    if (!partitions.contains(id)) {
      // What was deleted before the sink began is no gap. In a partition that came later, it is.
      ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(id));
      ASSIGN_OR_RETURN(partitions[id], StartAt(id, is_new ? marks.start : 0, marks));
    }
    ASSIGN_OR_RETURN(const std::optional<SinkRefusal> refusal, Examine(id, partitions[id]));
    if (refusal) refusals[id] = *refusal;
  }
  // The source no longer has these. One that gave the database nothing is no loss.
  auto gone = partitions.lower_bound({name, topic.options.partitions});
  while (gone != partitions.end() && gone->first.topic == name) {
    auto& [id, partition] = *gone;
    if (partition.copied.untouched) {
      gone = partitions.erase(gone);
      continue;
    }
    partition.fell_short |=
        !backend_.HistoryCoversRecords() && partition.identity == topic.identity;
    refusals[id] = WentBack(partition.copied.next, 0);
    ++gone;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SinkRefusal>> SinkSource::Examine(const TopicPartition& id,
                                                               SinkProgress::Partition& partition) {
  const Offset next = partition.copied.next;
  if (partition.fell_short) return WentBack(next, std::nullopt);
  const std::string& identity = surveyed_[id.topic].identity;
  const absl::StatusOr<Continuity> continuity = backend_.CheckHistory(id, next, partition.history);
  // It is the token of another kind of backend.
  if (ErrorOf(continuity.status()) == Error::kInvalidArgument) return WentBack(next, std::nullopt);
  RETURN_IF_ERROR(continuity.status());
  if (*continuity == Continuity::kDiffers) {
    ASSIGN_OR_RETURN(const auto fork, backend_.DivergedAt(id, next, partition.history));
    partition.fell_short = !fork && !backend_.HistoryCoversRecords();
    return WentBack(next, fork);
  }
  // A restored copy has a new identity, and will do only if its history shows that it has it all.
  if (*continuity == Continuity::kUnknown && identity != partition.identity) {
    return WentBack(next, std::nullopt);
  }
  ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(id));
  partition.fell_short = partition.history.empty() && next > marks.end;
  if (partition.fell_short) return WentBack(next, std::nullopt);
  if (const std::optional<std::string> gap = GapBetween(partition.copied, marks)) {
    return SinkRefusal{Error::kOffsetOutOfRange, *gap + " before the sink reached them",
                       std::max(next, marks.start)};
  }
  partition.identity = identity;
  partition.copied.horizon = marks.tombstone_horizon;
  return std::nullopt;
}

absl::StatusOr<SinkProgress::Partition> SinkSource::StartAt(const TopicPartition& id, Offset offset,
                                                            const Watermarks& marks) {
  SinkProgress::Partition partition = {.copied = {offset, marks.tombstone_horizon},
                                       .identity = surveyed_[id.topic].identity};
  ASSIGN_OR_RETURN(partition.history, backend_.HistoryAt(id, offset));
  return partition;
}

std::vector<TopicPartition> SinkSource::Partitions() const {
  std::vector<TopicPartition> all;
  for (const auto& [name, topic] : surveyed_) {
    for (int number = 0; number < topic.options.partitions; ++number) all.push_back({name, number});
  }
  return all;
}

absl::StatusOr<bool> SinkSource::HasChanged() {
  for (const auto& [name, topic] : surveyed_) {
    ASSIGN_OR_RETURN(const TopicOptions now, backend_.OptionsOf(name));
    if (now.partitions != topic.options.partitions) return true;
  }
  return false;
}

absl::Status SinkSource::Restart(const TopicPartition& id, Offset offset, SinkProgress& progress) {
  const bool is_gone = id.partition >= surveyed_[id.topic].options.partitions;
  ASSIGN_OR_RETURN(const Watermarks marks, is_gone ? Watermarks() : backend_.WatermarksOf(id));
  if (offset != 0 && (offset < marks.start || offset > marks.last_stable)) {
    return Fail(Error::kOffsetOutOfRange,
                "%s partition %d cannot go on from offset %d; choose 0, or one from %d to %d",
                Quoted(id.topic), id.partition, offset, marks.start, marks.last_stable);
  }
  if (is_gone) {
    progress.partitions.erase(id);
    return absl::OkStatus();
  }
  SinkProgress::Partition& partition = progress.partitions[id];
  ASSIGN_OR_RETURN(partition, StartAt(id, std::max(offset, marks.start), marks));
  partition.copied.untouched = false;  // The database has keys that later tombstones must reach.
  return absl::OkStatus();
}

absl::StatusOr<bool> SinkSource::Advance(const Records& records, const Offsets& positions,
                                         SinkProgress& progress) {
  bool has_moved = false;
  for (const auto& [id, position] : positions) {
    SinkProgress::Partition& partition = progress.partitions[id];
    if (position == partition.copied.next) continue;
    // The consumer reports removed tombstones itself, but only from its first read on.
    bool has_gap = false;
    if (surveyed_[id.topic].options.compact && read_since_survey_.insert(id).second) {
      ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(id));
      has_gap = GapBetween(partition.copied, marks).has_value();
    }
    // In this order: if the old token holds last, the records and the new token are of its history.
    ASSIGN_OR_RETURN(std::string token, backend_.HistoryAt(id, position));
    ASSIGN_OR_RETURN(const Continuity continuity,
                     backend_.CheckHistory(id, partition.copied.next, partition.history));
    if (has_gap || continuity == Continuity::kDiffers) return ChangedWhileRead(id);
    partition.copied.next = position;
    partition.copied.untouched = false;
    partition.history = std::move(token);
    has_moved = true;
  }
  for (const auto& [id, last] : LastOfEach(records)) {
    SinkProgress::Partition& partition = progress.partitions[id];
    // A topic that was deleted since the poll has no position.
    if (partition.copied.next <= last.offset) return ChangedWhileRead(id);
    if (!backend_.HistoryCoversRecords()) partition.landmark = last;
  }
  return has_moved;
}

}  // namespace oncelog::stream
