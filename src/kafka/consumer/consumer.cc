#include "kafka/consumer/consumer.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "base/intervals.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/config/text.h"

namespace oncelog::kafka {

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

KafkaConsumer::~KafkaConsumer() {
  CommitIfAutomatic();
  ReplaceSession(nullptr);  // That also waits for the Wakeup() which may have led here.
}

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

// The old one goes after the unlock, since leaving a group takes time.
void KafkaConsumer::ReplaceSession(std::unique_ptr<ConsumerSession> session) {
  const std::lock_guard lock(session_mutex_);
  session_.swap(session);
}

absl::Status KafkaConsumer::Restart(const std::vector<std::string>& topics) {
  const absl::Cleanup update = [this] { UpdateReadiness(); };
  ReplaceSession(nullptr);
  pinger_.NoteHeard();
  auto session = ConsumerSession::Open(*cluster_, options_, topics, readiness_);
  if (!session.ok()) {
    places_.Reassign({});
    return session.status();
  }
  ReplaceSession(*std::move(session));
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
  places_.EndLostPauses();
  places_.ForgetLostOrigins(AnyIncarnation);
  must_refetch_ = true;
  return Restart({});
}

absl::Status KafkaConsumer::Seek(const TopicPartition& partition, Offset offset) {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(places_.Seek(partition, offset));
  places_.Find(partition)->refusal = {};
  must_refetch_ = true;
  readiness_.Raise();
  return absl::OkStatus();
}

absl::Status KafkaConsumer::SetPaused(absl::Span<const TopicPartition> partitions, bool paused) {
  RETURN_IF_ERROR(CheckUsable());
  ASSIGN_OR_RETURN(const bool changed, places_.SetPaused(partitions, paused));
  must_refetch_ |= changed;
  if (changed) readiness_.Raise();
  return absl::OkStatus();
}

absl::Status KafkaConsumer::Rewind() {
  RETURN_IF_ERROR(CheckUsable());
  places_.Rewind();
  for (Place& place : places_.all()) place.refusal = {};
  must_refetch_ = !places_.all().empty();
  next_placing_ = Deadline();
  UpdateReadiness();
  return absl::OkStatus();
}

absl::StatusOr<Offsets> KafkaConsumer::Positions() {
  RETURN_IF_ERROR(CheckUsable());
  const absl::Status found = FindPositions();
  UpdateReadiness();
  RETURN_IF_ERROR(found);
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
