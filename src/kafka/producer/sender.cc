#include "kafka/producer/sender.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <utility>

#include "base/checks.h"
#include "base/formatted.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "base/status.h"
#include "kafka/admin/topics.h"
#include "kafka/config/text.h"
#include "oncelog/limits.h"

namespace oncelog::kafka {
namespace {

// Marks the records of SkipSequences(), of which nobody is told.
constexpr std::uintptr_t kFillerRound = std::numeric_limits<std::uintptr_t>::max();

thread_local const Sender* delivering_sender = nullptr;

std::string Milliseconds(Duration time) { return std::to_string(time.count()); }

Properties ProducerProperties(const Settings& settings, const ProducerOptions& options) {
  // The bounds are librdkafka's.
  constexpr Duration kSecond = std::chrono::seconds(1);
  const Duration transaction_timeout =
      std::clamp(options.transaction_timeout, kSecond, Deadline::kLongest);
  Duration linger = std::min<Duration>(options.linger, std::chrono::minutes(15));
  Duration delivery = settings.delivery_timeout;
  if (delivery == Duration::zero()) {
    delivery = std::clamp(options.call_timeout, kSecond, Deadline::kLongest - linger) + linger;
  }
  Properties own;
  if (!options.transactional_id.empty()) {
    own["transactional.id"] = options.transactional_id;
    own["transaction.timeout.ms"] = Milliseconds(transaction_timeout);
    delivery = std::min(delivery, transaction_timeout);
  }
  linger = std::min(linger, delivery - Duration(1));
  own["acks"] = "all";
  own["batch.size"] = std::to_string(std::max(options.batch_bytes, 1));
  own["delivery.timeout.ms"] = Milliseconds(delivery);
  own["enable.idempotence"] = options.idempotent ? "true" : "false";
  own["linger.ms"] = Milliseconds(linger);
  own["partitioner"] = "murmur2_random";  // Java's, and so PartitionFor().
  own["retries"] = std::to_string(std::max(options.retries, options.idempotent ? 1 : 0));
  if (!options.idempotent) own["max.in.flight.requests.per.connection"] = "1";  // Keeps the order.
  if (options.compression == Compression::kNone) own["compression.type"] = "none";
  if (options.compression == Compression::kLz4) own["compression.type"] = "lz4";
  if (options.compression == Compression::kZstd) own["compression.type"] = "zstd";
  return own;
}

// Refuses what librdkafka would silently change.
absl::Status CheckRecord(const Record& record) {
  if (record.timestamp == Timestamp()) {
    return Fail(Error::kInvalidArgument,
                "librdkafka would replace a timestamp of 0 by the present; give another, or none");
  }
  RETURN_IF_ERROR(CheckLimit(record.headers.size(), limits::kHeadersPerRecord,
                             "headers in a record", "move them into its value"));
  for (const Header& header : record.headers) {
    if (IsText(header.name)) continue;
    return Fail(Error::kInvalidArgument,
                "Kafka cannot keep the header name %s; use UTF-8 without a zero byte",
                Quoted(header.name));
  }
  return absl::OkStatus();
}

// To librdkafka a null pointer means null, and an empty view may have one.
char* DataOf(std::optional<std::string_view> bytes) {
  if (!bytes) return nullptr;
  return const_cast<char*>(bytes->empty() ? "" : bytes->data());
}

std::size_t SizeOf(std::optional<std::string_view> bytes) { return bytes ? bytes->size() : 0; }

}  // namespace

absl::StatusOr<std::unique_ptr<Sender>> Sender::Create(Cluster& cluster,
                                                       const ProducerOptions& options) {
  std::unique_ptr<Sender> sender(new Sender(cluster, options));
  sender->delivering_to_.topic.reserve(limits::kTopicNameBytes);
  const auto on_deliveries = [self = sender.get()](rd_kafka_event_t& event) {
    self->OnDeliveries(event);
  };
  ASSIGN_OR_RETURN(
      sender->client_,
      cluster.NewClient(ProducerProperties(cluster.settings(), options), on_deliveries));
  return sender;
}

void Sender::Purge(int flags) {
  do {  // on_delivery may send more, and a partition that is changing leaders is missed.
    rd_kafka_purge(client_->get(), flags);
  } while (rd_kafka_flush(client_->get(), 100) != RD_KAFKA_RESP_ERR_NO_ERROR);
}

void Sender::PurgeAll() { Purge(RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT); }

bool Sender::MustSkipSequences() {
  const std::lock_guard lock(mutex_);
  return !dropped_.empty();
}

absl::Status Sender::SkipSequences(Deadline deadline) {
  std::unique_lock lock(mutex_);
  while (!dropped_.empty()) {
    const auto [partition, count] = *dropped_.begin();
    lock.unlock();
    absl::Status skipped = SkipSequences(partition, count + 1, deadline);
    if (ErrorOf(skipped) != Error::kUnknownTopic) RETURN_IF_ERROR(skipped);
    lock.lock();
    if ((dropped_[partition] -= count) == 0) dropped_.erase(partition);
  }
  return absl::OkStatus();
}

// Unlike an abort, a plain purge does not take sequence numbers back.
absl::Status Sender::SkipSequences(const TopicPartition& partition, std::int64_t count,
                                   Deadline deadline) {
  // Records get their numbers only while librdkafka knows the topic.
  const auto look_up = [&](Deadline part) { return cluster_.LookUp(*client_, partition, part); };
  RETURN_IF_ERROR(Retry(deadline, look_up).status());
  const PartitionList list = ToList({{partition, 0}});
  rd_kafka_pause_partitions(client_->get(), list.get());
  Code code = list->elems[0].err;
  while (count > 0 && code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    code = rd_kafka_producev(client_->get(),                                             //
                             RD_KAFKA_VTYPE_TOPIC, partition.topic.c_str(),              //
                             RD_KAFKA_VTYPE_PARTITION, partition.partition,              //
                             RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(kFillerRound),  //
                             RD_KAFKA_VTYPE_END);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) --count;
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) continue;
    Purge(RD_KAFKA_PURGE_F_QUEUE);
    code = RD_KAFKA_RESP_ERR_NO_ERROR;
  }
  Purge(RD_KAFKA_PURGE_F_QUEUE);
  rd_kafka_resume_partitions(client_->get(), list.get());
  // The transaction has failed meanwhile, so this has to be done again.
  if (code == RD_KAFKA_RESP_ERR__STATE) code = RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS;
  return client_->Check(code, "abort the transaction");
}

absl::StatusOr<rd_kafka_topic_t*> Sender::HandleFor(std::string_view topic,
                                                    std::optional<int> partition,
                                                    const Record& record, bool look_up) {
  const std::lock_guard lock(topics_mutex_);
  auto found = topics_.find(topic);
  const std::uint64_t changes = cluster_.topic_changes();
  const int number = partition.value_or(0);
  if (look_up || found == topics_.end() || found->second.topic_changes != changes ||
      number >= found->second.partitions) [[unlikely]] {
    // With the handle made first, the answer also tells librdkafka where the records go.
    TopicHandle handle(CheckTopicName(topic).ok()
                           ? rd_kafka_topic_new(client_->get(), std::string(topic).c_str(), nullptr)
                           : nullptr);
    const TopicPartition wanted = {std::string(topic), number};
    const auto ask = [&](Deadline part) { return cluster_.LookUp(*client_, wanted, part); };
    ASSIGN_OR_RETURN(const View view, Retry(Deadline(options_.call_timeout), ask));
    found = topics_.try_emplace(std::string(topic), CachedTopic{std::move(handle)}).first;
    found->second.partitions = view.partition_count();
    found->second.topic_changes = changes;
    found->second.compact.reset();
  }
  CachedTopic& entry = found->second;
  if (number < 0) return UnknownPartition(topic, number, entry.partitions);
  if (record.key) return entry.handle.get();
  if (!entry.compact) {
    // If this client may not read the settings, the broker refuses the record's batch instead.
    const auto options =
        TopicAdmin(cluster_, Deadline(options_.call_timeout)).OptionsOf(found->first);
    if (ErrorOf(options.status()) == Error::kUnavailable) return options.status();
    entry.compact = options.ok() && options->compact;
  }
  if (!*entry.compact) return entry.handle.get();
  return KeyNeeded(topic);
}

absl::StatusOr<Code> Sender::Enqueue(rd_kafka_topic_t* topic, std::optional<int> partition,
                                     const Record& record) {
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
  if (!record.headers.empty()) headers.reset(rd_kafka_headers_new(record.headers.size()));
  for (const Header& header : record.headers) {
    rd_kafka_header_add(headers.get(), DataOf(header.name), std::ssize(header.name),
                        DataOf(header.value), static_cast<ssize_t>(SizeOf(header.value)));
  }
  const std::int64_t time = record.timestamp.value_or(Timestamp()).time_since_epoch().count();
  std::uintptr_t round = 0;
  {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(first_failure_);
    round = round_;
    ++undelivered_[round];
    if (time < 0) before_1970_ = true;
  }
  // The RD_KAFKA_V_* macros that go with this call are not standard C++.
  const Code code = rd_kafka_producev(
      client_->get(),                                                                     //
      RD_KAFKA_VTYPE_RKT, topic,                                                          //
      RD_KAFKA_VTYPE_PARTITION, std::int32_t{partition.value_or(RD_KAFKA_PARTITION_UA)},  //
      RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,                                       //
      RD_KAFKA_VTYPE_KEY, DataOf(record.key), SizeOf(record.key),                         //
      RD_KAFKA_VTYPE_VALUE, DataOf(record.value), SizeOf(record.value),                   //
      RD_KAFKA_VTYPE_TIMESTAMP, time,                                                     //
      RD_KAFKA_VTYPE_HEADERS, headers.get(),                                              //
      RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(round),                                 //
      RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::ignore = headers.release();  // The message owns them now.
  } else {
    Release(round, 1);
  }
  return code;
}

absl::Status Sender::Send(std::string_view topic, std::optional<int> partition,
                          const Record& record) {
  RETURN_IF_ERROR(CheckRecord(record));
  absl::Status sent = EnqueueWhenPossible(topic, partition, record);
  if (sent.ok() || ErrorOf(sent) != Error::kTransactionAborted || delivering_sender == this) {
    return sent;
  }
  // librdkafka gives up the transaction before it reports the record that made it do so.
  absl::Status cause = Flush(Deadline(options_.call_timeout));
  return RefusesARecord(cause) ? cause : sent;
}

absl::Status Sender::EnqueueWhenPossible(std::string_view topic, std::optional<int> partition,
                                         const Record& record) {
  std::optional<Deadline> deadline;
  for (bool look_up = false;;) {
    ASSIGN_OR_RETURN(rd_kafka_topic_t* const handle, HandleFor(topic, partition, record, look_up));
    ASSIGN_OR_RETURN(Code code, Enqueue(handle, partition, record));
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
    // The transaction has failed, and needs an abort.
    if (code == RD_KAFKA_RESP_ERR__STATE) code = RD_KAFKA_RESP_ERR__PURGE_QUEUE;
    if (!deadline) deadline.emplace(options_.call_timeout);
    look_up = MeaningOf(code).error == Error::kUnknownTopic;  // It may have been created since.
    const bool may_drain = code == RD_KAFKA_RESP_ERR__QUEUE_FULL && delivering_sender != this;
    if (!(look_up || may_drain) || deadline->passed()) {
      return client_->Check(code, "send to " + Quoted(topic));
    }
    deadline->SleepAtMost(Duration(1));
  }
}

absl::Status Sender::FailureOf(const rd_kafka_message_t& message) const {
  absl::Status failure = InvalidRecordOf(message, before_1970_);
  if (failure.ok()) {
    failure = client_->Check(
        message.err, Formatted("store a record in %s partition %d",
                               Quoted(rd_kafka_topic_name(message.rkt)), message.partition));
  }
  // In a transaction it does not matter whether the record arrived, since that cannot commit now.
  if (!options_.transactional_id.empty()) return failure;
  if (ErrorOf(failure) == Error::kTransactionAborted) {
    return Fail(Error::kOutcomeUnknown,
                "the producer was destroyed before it learnt whether a record was stored; call "
                "Flush() first");
  }
  // librdkafka's "not persisted" is wrong after a leader was deposed, so only a refusal is trusted.
  const bool refused = RemedyFor(failure) == Remedy::kFixInput &&
                       rd_kafka_message_status(&message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
  if (refused || RemedyFor(failure) == Remedy::kRestart) return failure;
  return Fail(Error::kOutcomeUnknown, "a record may or may not be stored: %s", failure.message());
}

absl::Status Sender::NoteFailure(const rd_kafka_message_t& message,
                                 const TopicPartition& partition) {
  absl::Status failure = FailureOf(message);
  if (options_.transactional_id.empty()) failure = Dropped(failure);
  lost_a_record_ = true;
  const std::lock_guard lock(mutex_);
  // The records that a failure takes down with it may be reported before it.
  if (first_failure_.ok() || ErrorOf(first_failure_) == Error::kTransactionAborted) {
    first_failure_ = failure;
  }
  if (message.err == RD_KAFKA_RESP_ERR__PURGE_QUEUE && partition.partition >= 0) {
    ++dropped_[partition];
  }
  return failure;
}

// This runs on librdkafka's thread, where an exception would end the process. It needs no memory
// unless a record has failed.
void Sender::OnDeliveries(rd_kafka_event_t& event) {
  delivering_sender = this;
  std::uintptr_t counted_round = 0;
  std::int64_t count = 0;
  while (const rd_kafka_message_t* message = rd_kafka_event_message_next(&event)) {
    const auto round = std::bit_cast<std::uintptr_t>(message->_private);
    if (round == kFillerRound) continue;
    // The records of one event are of one topic.
    if (count == 0) delivering_to_.topic = rd_kafka_topic_name(message->rkt);
    if (count > 0 && round != counted_round) Release(counted_round, std::exchange(count, 0));
    counted_round = round;
    ++count;
    delivering_to_.partition = message->partition;
    absl::StatusOr<Offset> result = std::max<Offset>(message->offset, -1);
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        !HadMemoryFor([&] { result = NoteFailure(*message, delivering_to_); })) {
      result = LoseTrack();
    }
    if (options_.on_delivery && delivering_to_.topic != cluster_.settings().bookmark_topic) {
      HadMemoryFor([&] { options_.on_delivery(delivering_to_, result); });
    }
  }
  if (count > 0) Release(counted_round, count);
}

// Sequence numbers may have to be skipped for this record, and nothing says how many any more.
absl::Status Sender::LoseTrack() {
  lost_a_record_ = true;
  const std::lock_guard lock(mutex_);
  lasting_failure_ = MakeError(Error::kIo,
                               "a record failed, and memory ran out before that was noted; it may "
                               "or may not be stored, so make a new producer and send it again");
  return first_failure_ = lasting_failure_;
}

void Sender::Release(std::uintptr_t round, std::int64_t count) {
  const std::lock_guard lock(mutex_);
  if ((undelivered_[round] -= count) == 0) undelivered_.erase(round);
  if (undelivered_.empty()) before_1970_ = false;
}

absl::Status Sender::Flush(Deadline deadline) {
  std::unique_lock lock(mutex_);
  const std::uintptr_t round = round_++;
  while (!undelivered_.empty() && undelivered_.begin()->first <= round) {
    const bool doomed = !options_.transactional_id.empty() && !first_failure_.ok();
    lock.unlock();
    // Retries that were queued after the failure are never sent, and would wait for their timeout.
    if (doomed) rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE);
    if (deadline.passed()) {
      absl::Status late = client_->Check(RD_KAFKA_RESP_ERR__TIMED_OUT, "deliver the records");
      if (!options_.transactional_id.empty() || ErrorOf(late) != Error::kUnavailable) return late;
      return Fail(Error::kOutcomeUnknown, "records are still on their way: %s", late.message());
    }
    rd_kafka_flush(client_->get(), deadline.Within(Duration(20)).ms());
    lock.lock();
  }
  return std::exchange(first_failure_, lasting_failure_);
}

void Sender::ForgetFailure() {
  const std::lock_guard lock(mutex_);
  first_failure_ = lasting_failure_;
  lost_a_record_ = false;
}

absl::Status Sender::CheckMayWait() const {
  if (delivering_sender != this) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "on_delivery may send, but not wait for the cluster; make this call outside it");
}

}  // namespace oncelog::kafka
