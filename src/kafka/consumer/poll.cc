// A KafkaConsumer's polls, and what ends the wait for one.
#include <algorithm>

#include "base/refusals.h"
#include "base/status.h"
#include "kafka/consumer/consumer.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kLongestWait(500);  // Then a poll sees to its other duties.

}  // namespace

absl::Status KafkaConsumer::Poll(Duration timeout, Records& records) {
  records.Clear();
  absl::Status status = PollUntil(Deadline(timeout), records);
  readiness_.TakeWakeUp();
  if (session_ != nullptr) next_poll_ = Deadline(session_->poll_interval() / 3);
  UpdateReadiness();
  return status;
}

absl::Status KafkaConsumer::PollUntil(Deadline deadline, Records& records) {
  RETURN_IF_ERROR(CheckUsable());
  if (session_ == nullptr) return NothingToRead();
  do {
    RETURN_IF_ERROR(PollOnce(deadline, records));
  } while (records.empty() && !deadline.passed() && !readiness_.woken());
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
  const Deadline until = readiness_.woken() ? Deadline() : deadline.Within(wait);
  const auto read = session_->Read(until, options_.max_poll_records, records);
  if (!read) return pinger_.Check(assigned_ ? "" : options_.group);
  pinger_.NoteHeard();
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

void KafkaConsumer::Announce() {
  places_.NotePoll();
  if (unannounced_) places_.EndLostPauses();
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

void KafkaConsumer::Wakeup() {
  const std::lock_guard lock(session_mutex_);
  readiness_.Wake();
  if (session_ != nullptr) session_->Interrupt();
}

absl::StatusOr<int> KafkaConsumer::ReadyDescriptor() {
  RETURN_IF_ERROR(CheckUsable());
  ASSIGN_OR_RETURN(const int descriptor, readiness_.Open());
  UpdateReadiness();
  return descriptor;
}

void KafkaConsumer::UpdateReadiness() {
  if (!readiness_.is_open()) return;
  if (session_ == nullptr) return readiness_.Lower();
  Duration due = pinger_.left();
  if (session_->subscribed()) due = std::min(due, next_poll_.left());
  if (options_.auto_commit) due = std::min(due, next_auto_commit_.left());
  bool has_work = unannounced_ || must_refetch_ || !CheckUsable().ok();
  for (const Place& place : places_.all()) {
    if (!place.refusal.ok()) {
      has_work |= !places_.IsPaused(place);
    } else if (!place.cursor) {
      due = std::min(due, next_placing_.left());
    }
  }
  readiness_.Lower(due);
  if (has_work || session_->HasEvents() || pinger_.left() == Duration::zero()) readiness_.Raise();
}

}  // namespace oncelog::kafka
