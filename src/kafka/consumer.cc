#include "kafka/consumer.h"

#include <algorithm>
#include <cstdint>

#include "base/checks.h"
#include "base/formatted.h"
#include "base/intervals.h"
#include "base/refusals.h"
#include "base/status.h"
#include "client/consumer_places.h"
#include "kafka/groups.h"
#include "kafka/harvest.h"
#include "kafka/text.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kPendingOffsetsPause(20);
constexpr Duration kLongestWait(500);  // Then a poll sees to its other duties.

Cluster::Mark LatestMark(const ConsumerOptions& options) {
  return options.isolation == Isolation::kReadCommitted ? Cluster::Mark::kLastStable
                                                        : Cluster::Mark::kEnd;
}

absl::Status LostRecords() {
  return Fail(Error::kTransactionAborted,
              "a rebalance took partitions with uncommitted records, which are read again; abort "
              "any transaction and rewind");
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
  if (options_.auto_commit && !lost_uncommitted_) Commit().IgnoreError();
}

void KafkaConsumer::Hold(absl::Span<const TopicPartition> partitions) {
  CommitIfAutomatic();
  lost_uncommitted_ |= holdings_.Hold(partitions) && !options_.auto_commit;
  next_placing_ = Deadline();
  assigned_ = unannounced_ = true;
}

void KafkaConsumer::Release() {
  if (session_ != nullptr && session_->subscribed()) released_origins_.merge(holdings_.Origins());
  Hold({});
  assigned_ = unannounced_ = false;
}

absl::Status KafkaConsumer::Restart(const std::vector<std::string>& topics) {
  session_.reset();
  next_ping_ = Deadline(PingInterval());
  auto session = ConsumerSession::Open(*cluster_, options_, topics);
  if (!session.ok()) {
    holdings_.Hold({});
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
  released_origins_.clear();
  group_start_.reset();
  Hold(partitions);
  holdings_.NoteJump();
  return Restart({});
}

absl::Status KafkaConsumer::Place() {
  std::vector<TopicPartition> unplaced = holdings_.Unplaced();
  if (unplaced.empty() || !next_placing_.passed()) return absl::OkStatus();
  RETURN_IF_ERROR(NoteReading(unplaced));
  if (!options_.group.empty()) {
    ASSIGN_OR_RETURN(
        const GroupAdmin::Stored stored,
        GroupAdmin(*cluster_, cluster_->NewDeadline()).StableOffsets(options_.group, unplaced));
    for (const auto& [partition, offset] : stored.offsets) holdings_.Resume(partition, offset);
    if (!stored.pending.empty()) next_placing_ = Deadline(kPendingOffsetsPause);
    std::erase_if(unplaced, [&](const TopicPartition& partition) {
      return stored.offsets.contains(partition) ||
             std::ranges::count(stored.pending, partition) > 0;
    });
  }
  std::erase_if(unplaced, [&](const TopicPartition& partition) {
    return holdings_.ReturnToOrigin(partition);
  });
  if (options_.reset != OffsetReset::kFail) {
    ASSIGN_OR_RETURN(const Offsets offsets, OffsetsByPolicy(unplaced));
    for (const auto& [partition, offset] : offsets) holdings_.Place(partition, offset);
    return absl::OkStatus();
  }
  for (const TopicPartition& partition : unplaced) {
    holdings_.Refuse(partition,
                     Fail(Error::kOffsetOutOfRange,
                          "%s partition %d has no committed offset; choose one with Seek()",
                          Quoted(partition.topic), partition.partition));
  }
  return absl::OkStatus();
}

absl::Status KafkaConsumer::NoteReading(absl::Span<const TopicPartition> partitions) {
  if (group_start_ == nullptr) return absl::OkStatus();
  for (const TopicPartition& partition : partitions) {
    if (const std::lock_guard lock(cluster_->group_starts_mutex());
        group_start_->HasBegun(partition.topic))
      continue;
    const Deadline deadline = cluster_->NewDeadline();
    ASSIGN_OR_RETURN(const int width, cluster_->PartitionCount(partition.topic, deadline));
    std::vector<TopicPartition> all(width, partition);
    for (int number = 0; number < width; ++number) all[number].partition = number;
    ASSIGN_OR_RETURN(const Offsets marks, cluster_->Marks(all, LatestMark(options_), deadline));
    std::vector<Offset> ends(width);
    for (const auto& [marked, end] : marks) ends[marked.partition] = end;
    const std::lock_guard lock(cluster_->group_starts_mutex());
    group_start_->Begin(partition.topic, std::move(ends));
  }
  return absl::OkStatus();
}

absl::StatusOr<Offsets> KafkaConsumer::OffsetsByPolicy(
    const std::vector<TopicPartition>& partitions) {
  const Deadline deadline = cluster_->NewDeadline();
  if (options_.reset == OffsetReset::kLatest && group_start_ == nullptr) {
    return cluster_->Marks(partitions, LatestMark(options_), deadline);
  }
  RETURN_IF_ERROR(NoteReading(partitions));
  ASSIGN_OR_RETURN(Offsets offsets, cluster_->Marks(partitions, Cluster::Mark::kStart, deadline));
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
  RETURN_IF_ERROR(Place());
  RETURN_IF_ERROR(holdings_.Refusal());
  if (holdings_.TakeJumped()) RETURN_IF_ERROR(session_->FetchFrom(holdings_.Positions()));

  const Duration wait = holdings_.Unplaced().empty() ? kLongestWait : kPendingOffsetsPause;
  Event first = session_->Next(deadline.Within(wait).ms());
  if (first == nullptr) return CheckReachable();
  next_ping_ = Deadline(PingInterval());
  Harvest harvest = Gather(*session_, std::move(first), options_.max_poll_records, records);
  for (const auto& [partition, next] : harvest.after_records) {
    holdings_.PassRecords(partition, next);
  }
  for (const auto& [partition, next] : harvest.after_markers) {
    holdings_.PassMarkers(partition, next);
  }
  if (!harvest.damage.ok()) holdings_.NoteJump();  // To meet that record again, never to skip it.
  if (!records.empty()) {  // The caller gets these, and may commit them, before anything else.
    session_->PutBack(std::move(harvest.other));
    return absl::OkStatus();
  }
  if (harvest.other == nullptr) return harvest.damage;
  if (rd_kafka_event_type(harvest.other.get()) != RD_KAFKA_EVENT_REBALANCE) {
    return OnError(*harvest.other);
  }
  OnRebalance(*harvest.other);
  return absl::OkStatus();
}

// librdkafka waits in silence for a dead cluster, or a group's coordinator, as for a quiet topic.
absl::Status KafkaConsumer::CheckReachable() {
  if (!next_ping_.passed()) return absl::OkStatus();
  absl::Status status = cluster_->Ping(Deadline(PingInterval()));
  if (status.ok() && !assigned_) {
    const absl::Status asked =
        GroupAdmin(*cluster_, Deadline(PingInterval())).CommittedOffsets(options_.group).status();
    if (ErrorOf(asked) == Error::kUnavailable) {
      status =
          Fail(Error::kUnavailable,
               "group %s has no coordinator; if that lasts, check that the cluster has as many "
               "brokers as 'offsets.topic.replication.factor' asks for. The cause: %s",
               Quoted(options_.group), MessageOf(asked));
    }
  }
  next_ping_ = Deadline(PingInterval());
  return status;
}

void KafkaConsumer::Announce() {
  if (std::exchange(unannounced_, false) && options_.on_assignment) {
    options_.on_assignment(holdings_.Held());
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
  Hold(partitions);
  holdings_.RestoreOrigins(std::exchange(released_origins_, {}));
  Announce();
}

absl::Status KafkaConsumer::OnError(rd_kafka_event_t& event) {
  const Code code = rd_kafka_event_error(&event);
  const auto place = PlaceOf(event);
  if (place && !holdings_.Holds(place->first)) return absl::OkStatus();
  if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED && options_.group.empty()) {
    return absl::OkStatus();
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT) {
    return Fail(
        Error::kInvalidArgument,
        "cannot join group %s (INVALID_SESSION_TIMEOUT); bring 'session.timeout.ms' between "
        "the brokers' 'group.min.session.timeout.ms' and 'group.max.session.timeout.ms', "
        "and make max_poll_interval no shorter than the first",
        Quoted(options_.group));
  }
  const std::string what =
      place ? Formatted("read %s partition %d", Quoted(place->first.topic), place->first.partition)
            : "poll";
  absl::Status status = session_->client().Check(code, what, rd_kafka_event_error_string(&event));
  const Error error = ErrorOf(status);
  // librdkafka recovers from these, and a group rebalances after a topic is deleted.
  if (error == Error::kUnavailable || error == Error::kTransactionAborted) return absl::OkStatus();
  if (error == Error::kUnknownTopic && session_->subscribed()) return absl::OkStatus();
  // librdkafka has stopped fetching the partition, or has skipped a damaged batch.
  if (place) holdings_.NoteJump();
  if (place && error == Error::kOffsetOutOfRange) return OnOutOfRange(place->first);
  return error == Error::kUnknownTopic
             ? cluster_->CheckExist(holdings_.Held(), cluster_->NewDeadline())
             : status;
}

// The report may be about an earlier position, so the watermarks decide.
absl::Status KafkaConsumer::OnOutOfRange(const TopicPartition& partition) {
  const Offsets positions = holdings_.Positions();
  const auto position = positions.find(partition);
  if (position == positions.end()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Watermarks marks,
                   cluster_->WatermarksOf(partition, cluster_->NewDeadline()));
  if (position->second >= marks.start && position->second <= marks.end) return absl::OkStatus();
  if (options_.reset == OffsetReset::kFail) {
    holdings_.Refuse(
        partition, Fail(Error::kOffsetOutOfRange,
                        "%s partition %d has no offset %d; Seek() to one from %d to %d",
                        Quoted(partition.topic), partition.partition, position->second, marks.start,
                        marks.end));
    return holdings_.Refusal();
  }
  if (position->second > marks.end) return ResetUnwritten(partition, position->second, marks);
  ASSIGN_OR_RETURN(Offsets by_policy, OffsetsByPolicy({partition}));
  holdings_.Place(partition, holdings_.rewinds(partition).ResetDeleted(
                                 marks.start, std::max(marks.start, by_policy[partition])));
  return absl::OkStatus();
}

// A committed offset past the end is corrected before anything is read in its place. A consumer
// that is no member may only be looking at the group, so it leaves that to its first commit.
absl::Status KafkaConsumer::ResetUnwritten(const TopicPartition& partition, Offset position,
                                           const Watermarks& marks) {
  const Offset latest =
      options_.isolation == Isolation::kReadCommitted ? marks.last_stable : marks.end;
  const Offset by_policy =
      options_.reset == OffsetReset::kLatest ? std::max(marks.start, latest) : marks.start;
  RewindMemory& rewinds = holdings_.rewinds(partition);
  const Offset instead = rewinds.ResetUnwritten(position, marks.start, by_policy);
  GroupAdmin::Stored stored;
  if (!options_.group.empty()) {
    ASSIGN_OR_RETURN(
        stored,
        GroupAdmin(*cluster_, cluster_->NewDeadline()).StableOffsets(options_.group, {partition}));
  }
  const Offset committed = stored.offsets[partition];
  if (committed > marks.end && !session_->subscribed()) {
    rewinds.NoteDetour(static_cast<std::uint64_t>(committed), instead);
  } else if (committed > marks.end) {
    const absl::Status status = session_->Commit({{partition, instead}}, cluster_->NewDeadline());
    // After a rebalance or a lost answer, the next fetch leads here again.
    const Error error = ErrorOf(status);
    if (error == Error::kTransactionAborted || error == Error::kOutcomeUnknown) {
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(status);
  }
  holdings_.Place(partition, instead);
  return absl::OkStatus();
}

absl::Status KafkaConsumer::Seek(const TopicPartition& partition, Offset offset) {
  RETURN_IF_ERROR(CheckUsable());
  if (!holdings_.Holds(partition)) return client::NotHeldForSeek(partition);
  RETURN_IF_ERROR(CheckOffset(offset));
  holdings_.Seek(partition, offset);
  return absl::OkStatus();
}

absl::Status KafkaConsumer::Rewind() {
  RETURN_IF_ERROR(CheckUsable());
  holdings_.Rewind();
  lost_uncommitted_ = false;
  next_placing_ = Deadline();
  return absl::OkStatus();
}

absl::StatusOr<Offsets> KafkaConsumer::Positions() {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(Place());
  return holdings_.Positions();
}

absl::StatusOr<bool> KafkaConsumer::AtEnd() {
  ASSIGN_OR_RETURN(const Offsets positions, Positions());
  if (session_ == nullptr) return NothingToRead();
  const std::vector<TopicPartition> held = holdings_.Held();
  if (!assigned_ || positions.size() < held.size()) return false;
  ASSIGN_OR_RETURN(const Offsets ends,
                   cluster_->Marks(held, Cluster::Mark::kEnd, cluster_->NewDeadline()));
  return positions == ends;
}

absl::Status KafkaConsumer::Commit() {
  RETURN_IF_ERROR(CheckGroup());
  if (std::exchange(lost_uncommitted_, false)) return LostRecords();
  const Offsets positions = holdings_.Positions();
  if (positions.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(session_->Commit(positions, cluster_->NewDeadline()));
  holdings_.NoteCommitted(positions);
  return absl::OkStatus();
}

absl::Status KafkaConsumer::HandOver(const Offsets* offsets, SendOffsets send) {
  RETURN_IF_ERROR(CheckGroup());
  RETURN_IF_ERROR(CheckTransactable(options_));
  if (lost_uncommitted_) return LostRecords();
  const Offsets chosen = offsets != nullptr ? *offsets : holdings_.Positions();
  for (const auto& [partition, offset] : chosen) {
    RETURN_IF_ERROR(CheckOffset(offset));
    if (!holdings_.Holds(partition)) return client::NotHeldForCommit(partition);
  }
  if (chosen.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(session_->CheckStillMember());
  if (session_->client().met_broker_without_fencing()) {
    return Fail(Error::kUnsupported,
                "a broker is too old to refuse the offsets of a member that has lost its "
                "partitions, so records could be processed twice; use Kafka 2.5 or later");
  }
  // Or else Rewind() could not tell the offset that lay past the end from an equal one of ours.
  if (const Offsets detours = holdings_.Detours(); !detours.empty()) {
    const absl::Status status = session_->Commit(detours, cluster_->NewDeadline());
    if (ErrorOf(status) == Error::kOutcomeUnknown) {
      return MakeError(Error::kTransactionAborted, MessageOf(status));
    }
    RETURN_IF_ERROR(status);
    holdings_.NoteCommitted(detours);
  }
  RETURN_IF_ERROR(send(chosen, session_->membership()));
  holdings_.NoteCommitted(chosen);  // If the transaction aborts, the caller rewinds.
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
