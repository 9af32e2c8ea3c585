// Where a KafkaConsumer reads: the group's offsets, the reset policy, and positions out of range.
#include <algorithm>
#include <cstdint>

#include "base/status.h"
#include "kafka/config/text.h"
#include "kafka/consumer/consumer.h"

namespace oncelog::kafka {
namespace {

Watermark LatestWatermark(const ConsumerOptions& options) {
  return options.isolation == Isolation::kReadCommitted ? Watermark::kLastStable : Watermark::kEnd;
}

}  // namespace

absl::Status KafkaConsumer::FindPositions() {
  std::vector<TopicPartition> unplaced;
  for (const Place& place : places_.all()) {
    if (!place.cursor && place.refusal.ok()) unplaced.push_back(place.id);
  }
  if (unplaced.empty() || !next_placing_.passed()) return absl::OkStatus();
  RETURN_IF_ERROR(NoteReading());
  ASSIGN_OR_RETURN(const GroupAdmin::Stored stored, StoredOffsets(unplaced));
  if (!stored.pending.empty()) next_placing_ = Deadline(kPendingOffsetsPause);
  std::vector<TopicPartition> by_policy;
  for (const TopicPartition& partition : unplaced) {
    if (std::ranges::count(stored.pending, partition) > 0) continue;
    Place& place = *places_.Find(partition);
    if (const auto found = stored.offsets.find(partition); found != stored.offsets.end()) {
      // Kafka does not number commits, so the offset is its own stamp.
      place.Resume(found->second, static_cast<std::uint64_t>(found->second));
    } else if (!place.ReturnToOrigin() && options_.reset == OffsetReset::kFail) {
      place.refusal = client::NoCommittedOffset(partition);
    } else if (!place.cursor) {
      by_policy.push_back(partition);
    }
    must_refetch_ |= place.cursor.has_value();
  }
  ASSIGN_OR_RETURN(const Offsets offsets, OffsetsByPolicy(by_policy));
  for (const auto& [partition, offset] : offsets) MoveTo(*places_.Find(partition), offset);
  return absl::OkStatus();
}

void KafkaConsumer::MoveTo(Place& place, Offset offset) {
  place.MoveTo(offset);
  must_refetch_ = true;
}

absl::StatusOr<GroupAdmin::Stored> KafkaConsumer::StoredOffsets(
    absl::Span<const TopicPartition> partitions) {
  if (options_.group.empty()) return GroupAdmin::Stored();
  return GroupAdmin(*cluster_, cluster_->NewDeadline()).Fetch(options_.group, partitions);
}

absl::Status KafkaConsumer::NoteReading() {
  if (group_start_ == nullptr) return absl::OkStatus();
  for (const Place& place : places_.all()) {
    const std::string& topic = place.id.topic;
    std::unique_lock lock(cluster_->group_starts_mutex());
    if (group_start_->HasBegun(topic)) continue;
    lock.unlock();
    const Deadline deadline = cluster_->NewDeadline();
    ASSIGN_OR_RETURN(const int width, cluster_->PartitionCount(topic, deadline));
    ASSIGN_OR_RETURN(const Offsets marks, cluster_->OffsetsAt(PartitionsOf(topic, width),
                                                              LatestWatermark(options_), deadline));
    std::vector<Offset> ends(width);
    for (const auto& [marked, end] : marks) ends[marked.partition] = end;
    lock.lock();
    group_start_->Begin(topic, std::move(ends));
  }
  return absl::OkStatus();
}

absl::StatusOr<Offsets> KafkaConsumer::OffsetsByPolicy(
    absl::Span<const TopicPartition> partitions) {
  const bool from_end = options_.reset == OffsetReset::kLatest && group_start_ == nullptr;
  const Watermark mark = from_end ? LatestWatermark(options_) : Watermark::kStart;
  ASSIGN_OR_RETURN(Offsets offsets, cluster_->OffsetsAt(partitions, mark, cluster_->NewDeadline()));
  if (group_start_ == nullptr) return offsets;
  const std::lock_guard lock(cluster_->group_starts_mutex());
  for (auto& [partition, offset] : offsets) offset = std::max(offset, group_start_->Of(partition));
  return offsets;
}

// The report may be about an earlier position, so the watermarks decide.
absl::Status KafkaConsumer::OnOutOfRange(Place& place) {
  if (!place.cursor) return absl::OkStatus();
  const Offset position = place.cursor->next;
  ASSIGN_OR_RETURN(const Watermarks marks,
                   cluster_->WatermarksOf(place.id, cluster_->NewDeadline()));
  if (position >= marks.start && position <= marks.end) return absl::OkStatus();
  if (options_.reset == OffsetReset::kFail) {
    return place.refusal =
               Fail(Error::kOffsetOutOfRange,
                    "%s partition %d has no offset %d; Seek() to one from %d to %d",
                    Quoted(place.id.topic), place.id.partition, position, marks.start, marks.end);
  }
  if (position > marks.end) return ResetUnwritten(place, marks);
  ASSIGN_OR_RETURN(Offsets by_policy, OffsetsByPolicy({place.id}));
  MoveTo(place,
         place.rewinds.ResetDeleted(marks.start, std::max(marks.start, by_policy[place.id])));
  return absl::OkStatus();
}

// A committed offset past the end is corrected before anything is read in its place. A consumer
// that is no member may only be looking at the group, so it leaves that to its first commit.
absl::Status KafkaConsumer::ResetUnwritten(Place& place, const Watermarks& marks) {
  const Offset latest =
      options_.isolation == Isolation::kReadCommitted ? marks.last_stable : marks.end;
  const Offset by_policy =
      options_.reset == OffsetReset::kLatest ? std::max(marks.start, latest) : marks.start;
  const Offset instead = place.rewinds.ResetUnwritten(place.cursor->next, marks.start, by_policy);
  ASSIGN_OR_RETURN(GroupAdmin::Stored stored, StoredOffsets({place.id}));
  const Offset committed = stored.offsets[place.id];
  if (committed > marks.end && !session_->subscribed()) {
    place.rewinds.NoteDetour(static_cast<std::uint64_t>(committed), instead);
  } else if (committed > marks.end) {
    const absl::Status status = session_->Commit({{place.id, instead}}, cluster_->NewDeadline());
    // After a rebalance or a lost answer, the next fetch leads here again.
    const Error error = ErrorOf(status);
    if (error == Error::kTransactionAborted || error == Error::kOutcomeUnknown) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(status);
  }
  MoveTo(place, instead);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
