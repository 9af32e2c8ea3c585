#include "kafka/consumer/session.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "base/formatted.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr std::size_t kPollBytes = 8 << 20;
constexpr Duration kWaitToLeave = std::chrono::seconds(2);
// The default of a broker's "group.min.session.timeout.ms".
constexpr Duration kShortestSession = std::chrono::seconds(6);

// librdkafka allows a day between polls, and no session that is longer than that time. So a short
// interval shortens the session, but only as far as a broker allows by default.
Duration PollIntervalOf(const Settings& settings, const ConsumerOptions& options) {
  const Duration least =
      std::min(kShortestSession, Duration(settings.Number("session.timeout.ms")));
  return std::clamp<Duration>(options.max_poll_interval, least, std::chrono::days(1));
}

Properties ConsumerProperties(const Settings& settings, const ConsumerOptions& options,
                              bool subscribes) {
  Properties own = {
      {"auto.offset.reset", "error"},
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      // librdkafka assigns partitions only to a consumer with a group, joined or not.
      {"group.id", options.group.empty() ? kNoGroup : options.group},
      {"isolation.level",
       options.isolation == Isolation::kReadCommitted ? "read_committed" : "read_uncommitted"},
  };
  if (!subscribes) return own;
  own["debug"] = "feature";  // For Client::met_broker_without_fencing(). Nothing is printed.
  const auto poll_interval = static_cast<int>(PollIntervalOf(settings, options).count());
  const int session = std::min(settings.Number("session.timeout.ms"), poll_interval);
  own["max.poll.interval.ms"] = std::to_string(poll_interval);
  own["session.timeout.ms"] = std::to_string(session);
  own["heartbeat.interval.ms"] =
      std::to_string(std::min(settings.Number("heartbeat.interval.ms"), session / 3 + 1));
  if (!options.instance_id.empty()) own["group.instance.id"] = options.instance_id;
  return own;
}

bool HasMemberId(rd_kafka_t* handle) {
  char* id = rd_kafka_memberid(handle);
  const bool has_one = id != nullptr && *id != '\0';
  rd_kafka_mem_free(handle, id);
  return has_one;
}

// librdkafka stops the old partitions only after it has answered, and ends the process on an
// assertion if another change overtakes that. Its thread takes calls in order, so once it has
// answered a further one, the stop is ahead of any change.
Code Reassign(rd_kafka_t* handle, const rd_kafka_topic_partition_list_t* partitions) {
  const Code code = rd_kafka_assign(handle, partitions);
  rd_kafka_topic_partition_list_t* unused = nullptr;
  rd_kafka_assignment(handle, &unused);
  const PartitionList owner(unused);
  return code;
}

std::optional<std::string_view> BytesAt(const void* bytes, std::size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

// False if its headers are malformed.
bool AddMessage(const rd_kafka_message_t& message, std::vector<Header>& headers, Records& records) {
  headers.clear();
  rd_kafka_headers_t* stored = nullptr;
  const Code code = rd_kafka_message_headers(&message, &stored);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT) return false;
  for (std::size_t i = 0; stored != nullptr && i < rd_kafka_header_cnt(stored); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_all(stored, i, &name, &value, &size);
    headers.push_back({name, BytesAt(value, size)});
  }
  records.Add({.topic = rd_kafka_topic_name(message.rkt),
               .partition = message.partition,
               .offset = message.offset,
               .timestamp = Timestamp(Duration(rd_kafka_message_timestamp(&message, nullptr))),
               .key = BytesAt(message.key, message.key_len),
               .value = BytesAt(message.payload, message.len),
               .headers = headers});
  return true;
}

}  // namespace

std::optional<Offsets::value_type> SubjectOf(rd_kafka_event_t& event) {
  const Owned<rd_kafka_topic_partition_t, rd_kafka_topic_partition_destroy> place(
      rd_kafka_event_topic_partition(&event));
  if (place == nullptr) return std::nullopt;
  return {{{place->topic, place->partition}, place->offset}};
}

absl::StatusOr<std::unique_ptr<ConsumerSession>> ConsumerSession::Open(
    const Cluster& cluster, const ConsumerOptions& options, const std::vector<std::string>& topics,
    os::Readiness& readiness) {
  std::unique_ptr<ConsumerSession> session(new ConsumerSession());
  ASSIGN_OR_RETURN(session->client_, cluster.NewClient(ConsumerProperties(
                                         cluster.settings(), options, !topics.empty())));
  rd_kafka_t* const handle = session->client_->get();
  session->events_.reset(rd_kafka_queue_get_consumer(handle));
  const auto raise = [](rd_kafka_t*, void* ready) { static_cast<os::Readiness*>(ready)->Raise(); };
  rd_kafka_queue_cb_event_enable(session->events_.get(), raise, &readiness);
  if (topics.empty()) {
    session->group_metadata_.reset(rd_kafka_consumer_group_metadata_new(options.group.c_str()));
    return session;
  }
  Offsets wanted;
  for (const std::string& topic : topics) {
    wanted[{topic, RD_KAFKA_PARTITION_UA}] = RD_KAFKA_OFFSET_INVALID;
  }
  RETURN_IF_ERROR(
      session->client_->Check(rd_kafka_subscribe(handle, ToList(wanted).get()), "subscribe"));
  session->subscribed_ = true;
  session->poll_interval_ = PollIntervalOf(cluster.settings(), options);
  return session;
}

ConsumerSession::~ConsumerSession() {
  if (client_ == nullptr) return;
  if (subscribed_) Leave();
  put_back_.reset();
  rd_kafka_consumer_close(client_->get());
  EmptyPartitionQueues();
}

// What is left in the queue of a deleted partition keeps librdkafka 2.0 from ever shutting down.
// Only while nothing is fetched: otherwise these queues lead to the consumer's own.
void ConsumerSession::EmptyPartitionQueues() {
  for (const auto& [partition, queue] : std::exchange(partition_queues_, {})) {
    while (queue != nullptr && Event(rd_kafka_queue_poll(queue.get(), 0)) != nullptr) continue;
  }
}

// Closing alone would leave a member with an instance id in the group until its session ends.
void ConsumerSession::Leave() {
  rd_kafka_unsubscribe(client_->get());
  const Deadline deadline(kWaitToLeave);
  do {
    const Event event = Next(1);
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) ReleaseAssignment();
  } while (client_->CheckAlive().ok() && HasMemberId(client_->get()) && !deadline.passed());
}

Event ConsumerSession::Next(int wait_ms) {
  if (put_back_ != nullptr) return std::move(put_back_);
  return Event(rd_kafka_queue_poll(events_.get(), wait_ms));
}

void ConsumerSession::AcceptAssignment() {
  EmptyPartitionQueues();
  group_metadata_.reset(rd_kafka_consumer_group_metadata(client_->get()));
  Reassign(client_->get(), ToList({}).get());
}

void ConsumerSession::ReleaseAssignment() {
  group_metadata_.reset();
  Reassign(client_->get(), nullptr);
}

absl::Status ConsumerSession::FetchFrom(const Offsets& offsets) {
  for (const auto& [where, offset] : offsets) {
    if (partition_queues_.contains(where)) continue;
    partition_queues_[where].reset(
        rd_kafka_queue_get_partition(client_->get(), where.topic.c_str(), where.partition));
  }
  // librdkafka also changes the assignment by itself, as on a fatal error, and would stop a
  // partition twice if that were assigned again while its first stop is under way.
  Reassign(client_->get(), ToList({}).get());
  return client_->Check(Reassign(client_->get(), ToList(offsets).get()), "start to fetch");
}

std::optional<ReadResult> ConsumerSession::Read(Deadline deadline, int max_records,
                                                Records& records) {
  Event event = Next(deadline.ms());
  if (event == nullptr) return std::nullopt;
  ReadResult result;
  std::vector<Header> headers;
  TopicPartition source;
  std::size_t bytes = 0;
  for (; event != nullptr; event = Next(0)) {
    if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (const auto end = SubjectOf(*event)) result.after_markers[end->first] = end->second;
      continue;
    }
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_FETCH) {
      // The caller gets the records, and may commit them, before it hears of anything else.
      (records.empty() ? result.other : put_back_) = std::move(event);
      break;
    }
    const rd_kafka_message_t& message = *rd_kafka_event_message_next(event.get());
    source.topic = rd_kafka_topic_name(message.rkt);
    source.partition = message.partition;
    if (!AddMessage(message, headers, records)) {
      result.damage =
          Fail(Error::kCorrupt,
               "the headers at offset %d of %s partition %d are malformed; Seek() past that record",
               message.offset, Quoted(source.topic), source.partition);
      return result;
    }
    result.after_records[source] = message.offset + 1;
    bytes += message.key_len + message.len;
    if (std::cmp_greater_equal(records.size(), max_records) || bytes >= kPollBytes) break;
  }
  AddTrailingMarkers(result);
  return result;
}

// Only for partitions that have just given a record: librdkafka's position in another may be from
// before FetchFrom().
void ConsumerSession::AddTrailingMarkers(ReadResult& result) const {
  const PartitionList list = ToList(result.after_records);
  rd_kafka_position(client_->get(), list.get());
  for (const auto& entry : Entries(list.get())) {
    Offset& next = result.after_markers[{entry.topic, entry.partition}];
    next = std::max(next, entry.offset);
  }
}

absl::Status ConsumerSession::StatusOf(rd_kafka_event_t& error,
                                       const ConsumerOptions& options) const {
  const Code code = rd_kafka_event_error(&error);
  if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED && options.group.empty()) {
    return absl::OkStatus();
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT) {
    return Fail(
        Error::kInvalidArgument,
        "cannot join group %s (INVALID_SESSION_TIMEOUT); bring 'session.timeout.ms' between "
        "the brokers' 'group.min.session.timeout.ms' and 'group.max.session.timeout.ms', "
        "and make max_poll_interval no shorter than the first",
        Quoted(options.group));
  }
  std::string what = "poll";
  if (const auto about = SubjectOf(error)) {
    what = Formatted("read %s partition %d", Quoted(about->first.topic), about->first.partition);
  }
  absl::Status status = client_->Check(code, what, rd_kafka_event_error_string(&error));
  // librdkafka recovers from these, and a group rebalances after a topic is deleted.
  const Error kind = ErrorOf(status);
  const bool passes = kind == Error::kUnavailable || kind == Error::kTransactionAborted ||
                      (kind == Error::kUnknownTopic && subscribed_);
  return passes ? absl::OkStatus() : status;
}

absl::Status ConsumerSession::CheckStillMember() const {
  const bool lost =
      group_metadata_ == nullptr || (subscribed_ && rd_kafka_assignment_lost(client_->get()) != 0);
  return client_->Check(lost ? RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST : RD_KAFKA_RESP_ERR_NO_ERROR,
                        "commit offsets");
}

absl::Status ConsumerSession::Commit(const Offsets& offsets, Deadline deadline) {
  RETURN_IF_ERROR(CheckStillMember());
  // Without a queue of our own, librdkafka would wait without a limit.
  const Queue answers(rd_kafka_queue_new(client_->get()));
  Code code =
      rd_kafka_commit_queue(client_->get(), ToList(offsets).get(), answers.get(), nullptr, nullptr);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const Event answer(rd_kafka_queue_poll(answers.get(), deadline.ms()));
    code = answer == nullptr ? RD_KAFKA_RESP_ERR__TIMED_OUT : rd_kafka_event_error(answer.get());
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      code = FirstError(rd_kafka_event_topic_partition_list(answer.get()));
    }
  }
  absl::Status status = client_->Check(code, "commit offsets");
  if (ErrorOf(status) == Error::kUnavailable) {
    return Fail(Error::kOutcomeUnknown, "the offsets may or may not be stored: %s",
                status.message());
  }
  if (subscribed_ || ErrorOf(status) != Error::kTransactionAborted) return status;
  return Fail(Error::kInvalidState,
              "Kafka lets only members commit for a group that has members; subscribe, or use "
              "another group");
}

}  // namespace oncelog::kafka
