#include "kafka/consumer/consumer.h"

#include <algorithm>
#include <cstdint>

#include "base/checks.h"
#include "base/intervals.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/config/text.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kPendingOffsetsPause(20);
constexpr Duration kLongestWait(500);  // Then a poll sees to its other duties.

// Kafka does not tell a topic's incarnation, and a rebalance takes every partition before it gives
// any, so one generation serves for all.
constexpr client::Lease kFromGroup = {.generation = 1};
constexpr client::Lease kFromAssign = {};

// A partition that does not come straight back may belong to a new topic by the time that it does.
bool AnyIncarnation(std::uint64_t /*incarnation*/) { return true; }

Watermark LatestWatermark(const ConsumerOptions& options) {
  return options.isolation == Isolation::kReadCommitted ? Watermark::kLastStable : Watermark::kEnd;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> KafkaConsumer::Create(std::shared_ptr<Cluster> cluster,
                                                                ConsumerOptions options) {
  RETURN_IF_ERROR(CheckConsumerOptions(options));
  if (options.isolation == Isolation::kCommitOrder) {
    return Fail(Error::kUnsupported,
                "Kafka cannot read in Isolation::kCommitOrder; use kReadCommitted, or a Log");
  }
  if (!options.group.empty()) RETURN_IF_ERROR(CheckId(options.group, "group"));
  if (!options.instance_id.empty()) RETURN_IF_ERROR(CheckId(options.instance_id, "instance id"));
  return std::make_unique<KafkaConsumer>(std::move(cluster), std::move(options));
}

KafkaConsumer::~KafkaConsumer() { CommitIfAutomatic(); }

absl::Status KafkaConsumer::CheckUsable() const {
  RETURN_IF_ERROR(cluster_->CheckOpen());
  return session_ == nullptr ? absl::OkStatus() : session_->client().CheckAlive();
}

absl::Status KafkaConsumer::CheckGroup() const {
  RETURN_IF_ERROR(CheckUsable());
  if (!options_.group.empty()) return absl::OkStatus();
  return NoGroup();
}

void KafkaConsumer::CommitIfAutomatic() {
  next_auto_commit_ = Deadline(kAutoCommitInterval);
  if (options_.auto_commit) Commit().IgnoreError();
}

void KafkaConsumer::Reassign(absl::Span<const TopicPartition> partitions, client::Lease lease) {
  CommitIfAutomatic();
  client::Leases leases;
  for (const TopicPartition& partition : partitions) leases[partition] = lease;
  places_.Reassign(std::move(leases));
  if (options_.auto_commit) places_.AcceptLoss();
  must_refetch_ = false;
  next_placing_ = Deadline();
  assigned_ = unannounced_ = true;
}

void KafkaConsumer::Release() {
  Reassign({}, {});
  assigned_ = unannounced_ = false;
}

absl::Status KafkaConsumer::Restart(const std::vector<std::string>& topics) {
  session_.reset();
  next_ping_ = Deadline(PingInterval());
  auto session = ConsumerSession::Open(*cluster_, options_, topics);
  if (!session.ok()) {
    places_.Reassign({});
    return session.status();
  }
  session_ = *std::move(session);
  assigned_ = topics.empty();
  return absl::OkStatus();
}

absl::Status KafkaConsumer::Subscribe(std::vector<std::string> topics) {
  RETURN_IF_ERROR(CheckGroup());
  const Deadline deadline = cluster_->NewDeadline();
  for (const std::string& topic : topics) {
    RETURN_IF_ERROR(cluster_->PartitionCount(topic, deadline).status());
  }
  Release();
  if (options_.reset == OffsetReset::kLatest) {
    const std::lock_guard lock(cluster_->group_starts_mutex());
    group_start_ = cluster_->group_starts().Of(options_.group);
  }
  return Restart(topics);
}

absl::Status KafkaConsumer::Assign(std::vector<TopicPartition> partitions) {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(cluster_->CheckExist(partitions, cluster_->NewDeadline()));
  if (session_ != nullptr && session_->subscribed()) Release();
  group_start_.reset();
  Reassign(partitions, kFromAssign);
  places_.ForgetLostOrigins(AnyIncarnation);
  must_refetch_ = true;
  return Restart({});
}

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

absl::Status KafkaConsumer::Poll(Duration timeout, Records& records) {
  records.Clear();
  RETURN_IF_ERROR(CheckUsable());
  if (session_ == nullptr) return NothingToRead();
  const Deadline deadline(timeout);
  do {
    RETURN_IF_ERROR(PollOnce(deadline, records));
  } while (records.empty() && !deadline.passed());
  return absl::OkStatus();
}

absl::Status KafkaConsumer::PollOnce(Deadline deadline, Records& records) {
  RETURN_IF_ERROR(CheckUsable());
  if (next_auto_commit_.passed()) CommitIfAutomatic();
  Announce();
  RETURN_IF_ERROR(FindPositions());
  for (const Place& place : places_.all()) {
    if (!places_.IsPaused(place)) RETURN_IF_ERROR(place.refusal);
  }
  if (must_refetch_) {
    RETURN_IF_ERROR(NoteReading());  // Seek() may have placed every partition.
    Offsets wanted = places_.Positions();
    std::erase_if(wanted,
                  [&](const auto& one) { return places_.IsPaused(*places_.Find(one.first)); });
    RETURN_IF_ERROR(session_->FetchFrom(wanted));
    must_refetch_ = false;
  }

  const Duration wait = places_.AllPositioned() ? kLongestWait : kPendingOffsetsPause;
  const auto read = session_->Read(deadline.Within(wait), options_.max_poll_records, records);
  if (!read) return CheckReachable();
  next_ping_ = Deadline(PingInterval());
  for (const auto& [partition, next] : read->after_records) {
    if (Place* place = places_.Find(partition)) {
      place->cursor = {next};
      place->NoteDelivered();
    }
  }
  for (const auto& [partition, next] : read->after_markers) {
    Place* place = places_.Find(partition);
    if (place != nullptr && place->cursor) place->cursor = {std::max(place->cursor->next, next)};
  }
  must_refetch_ = !read->damage.ok();  // To meet that record again, never to skip it.
  if (!records.empty()) return absl::OkStatus();
  if (read->other == nullptr) return read->damage;
  if (rd_kafka_event_type(read->other.get()) != RD_KAFKA_EVENT_REBALANCE) {
    return OnError(*read->other);
  }
  OnRebalance(*read->other);
  return absl::OkStatus();
}

// librdkafka waits in silence for a dead cluster, or a group's coordinator, as for a quiet topic.
absl::Status KafkaConsumer::CheckReachable() {
  if (!next_ping_.passed()) return absl::OkStatus();
  absl::Status status = cluster_->Ping(Deadline(PingInterval()));
  if (status.ok() && !assigned_) {
    status = GroupAdmin(*cluster_, Deadline(PingInterval())).CheckHasCoordinator(options_.group);
  }
  next_ping_ = Deadline(PingInterval());
  return status;
}

void KafkaConsumer::Announce() {
  places_.NotePoll();
  if (unannounced_) places_.NoteAnnounced();
  if (std::exchange(unannounced_, false) && options_.on_assignment) {
    options_.on_assignment(places_.Partitions());
  }
}

// The protocol is the eager one: all partitions are taken before any is given.
void KafkaConsumer::OnRebalance(rd_kafka_event_t& event) {
  Release();
  if (rd_kafka_event_error(&event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    session_->ReleaseAssignment();
    return;
  }
  std::vector<TopicPartition> partitions;
  for (const auto& entry : Entries(rd_kafka_event_topic_partition_list(&event))) {
    partitions.push_back({entry.topic, entry.partition});
  }
  session_->AcceptAssignment();
  Reassign(partitions, kFromGroup);
  places_.ForgetLostOrigins(AnyIncarnation);
  Announce();
}

absl::Status KafkaConsumer::OnError(rd_kafka_event_t& event) {
  const auto about = SubjectOf(event);
  Place* const place = about ? places_.Find(about->first) : nullptr;
  if (about && place == nullptr) return absl::OkStatus();
  absl::Status status = session_->StatusOf(event, options_);
  if (status.ok()) return status;
  const Error error = ErrorOf(status);
  // librdkafka has stopped fetching the partition, or has skipped a damaged batch.
  if (place) must_refetch_ = true;
  if (place && error == Error::kOffsetOutOfRange) return OnOutOfRange(*place);
  return error == Error::kUnknownTopic
             ? cluster_->CheckExist(places_.Partitions(), cluster_->NewDeadline())
             : status;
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

absl::Status KafkaConsumer::Seek(const TopicPartition& partition, Offset offset) {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(places_.Seek(partition, offset));
  places_.Find(partition)->refusal = {};
  must_refetch_ = true;
  return absl::OkStatus();
}

absl::Status KafkaConsumer::SetPaused(absl::Span<const TopicPartition> partitions, bool paused) {
  RETURN_IF_ERROR(CheckUsable());
  ASSIGN_OR_RETURN(const bool changed, places_.SetPaused(partitions, paused));
  must_refetch_ |= changed;
  return absl::OkStatus();
}

absl::Status KafkaConsumer::Rewind() {
  RETURN_IF_ERROR(CheckUsable());
  places_.Rewind();
  for (Place& place : places_.all()) place.refusal = {};
  must_refetch_ = !places_.all().empty();
  next_placing_ = Deadline();
  return absl::OkStatus();
}

absl::StatusOr<Offsets> KafkaConsumer::Positions() {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(FindPositions());
  return places_.Positions();
}

absl::StatusOr<bool> KafkaConsumer::AtEnd() {
  ASSIGN_OR_RETURN(const Offsets positions, Positions());
  if (session_ == nullptr) return NothingToRead();
  if (!assigned_ || !places_.AllPositioned()) return false;
  ASSIGN_OR_RETURN(const Offsets ends, cluster_->OffsetsAt(places_.Partitions(), Watermark::kEnd,
                                                           cluster_->NewDeadline()));
  return positions == ends;
}

absl::Status KafkaConsumer::Commit() {
  RETURN_IF_ERROR(CheckGroup());
  const absl::Status allowed = places_.CheckCommit(options_.group, nullptr);
  places_.AcceptLoss();  // Commit() reports it only once.
  RETURN_IF_ERROR(allowed);
  const Offsets positions = places_.Positions();
  if (positions.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(session_->Commit(positions, cluster_->NewDeadline()));
  NoteCommitted(nullptr);
  return absl::OkStatus();
}

void KafkaConsumer::NoteCommitted(const Offsets* offsets) {
  places_.NoteCommitted(offsets);
  // The new offset may equal the one that a detour stood in for, so no stamp would end that.
  places_.ForEachOffset(offsets, [](Place& place, Offset) { place.rewinds.EndDetour(); });
}

absl::Status KafkaConsumer::CommitThrough(SendOffsets send, const Offsets* offsets) {
  RETURN_IF_ERROR(CheckGroup());
  RETURN_IF_ERROR(CheckTransactable(options_));
  RETURN_IF_ERROR(places_.CheckCommit(options_.group, offsets));
  const Offsets chosen = offsets != nullptr ? *offsets : places_.Positions();
  if (chosen.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(session_->CheckStillMember());
  if (session_->client().met_broker_without_fencing()) {
    return Fail(Error::kUnsupported,
                "a broker is too old to refuse the offsets of a member that has lost its "
                "partitions, so records could be processed twice; use Kafka 2.5 or later");
  }
  // Or else Rewind() could not tell the offset that lay past the end from an equal one of ours.
  Offsets detours;
  for (const Place& place : places_.all()) {
    if (const auto detour = place.rewinds.detour()) detours[place.id] = *detour;
  }
  if (!detours.empty()) {
    const absl::Status status = session_->Commit(detours, cluster_->NewDeadline());
    if (ErrorOf(status) == Error::kOutcomeUnknown) {
      return MakeError(Error::kTransactionAborted, MessageOf(status));
    }
    RETURN_IF_ERROR(status);
    NoteCommitted(&detours);
  }
  RETURN_IF_ERROR(send(chosen, session_->group_metadata()));
  NoteCommitted(offsets);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
