#include "kafka/client.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

using ErrorText = std::array<char, 512>;

constexpr int kLongestAdminTimeout = 3'600'000;

}  // namespace

Client::Client(const Settings& settings, OnDeliveries on_deliveries)
    : settings_(settings), on_deliveries_(std::move(on_deliveries)) {}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const Settings& settings,
                                                       const Properties& own,
                                                       OnDeliveries on_deliveries) {
  const bool produces = on_deliveries != nullptr;
  std::unique_ptr<Client> client(new Client(settings, std::move(on_deliveries)));
  Config config(rd_kafka_conf_new());
  rd_kafka_conf_set_opaque(config.get(), client.get());
  rd_kafka_conf_set_log_cb(config.get(), OnLog);
  rd_kafka_conf_set_events(config.get(), produces ? RD_KAFKA_EVENT_DR : RD_KAFKA_EVENT_REBALANCE);
  if (produces) rd_kafka_conf_set_background_event_cb(config.get(), OnBackgroundEvent);

  ErrorText why{};
  const auto refused = [&] {
    return Fail(Error::kInvalidArgument, "librdkafka refuses the settings: %s; correct them",
                settings.Redact(why.data()));
  };
  for (const Properties* properties : {&settings.common, &own}) {
    for (const auto& [name, value] : *properties) {
      const auto result =
          rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), why.data(), why.size());
      if (result != RD_KAFKA_CONF_OK) return refused();
    }
  }
  client->handle_.reset(rd_kafka_new(produces ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                                     why.data(), why.size()));
  if (client->handle_ == nullptr) return refused();
  std::ignore = config.release();  // The handle owns it now.
  if (produces) {
    rd_kafka_queue_forward(Queue(rd_kafka_queue_get_main(client->get())).get(),
                           Queue(rd_kafka_queue_get_background(client->get())).get());
  }
  return client;
}

// A call that times out is not told why, nor is a record that is purged. Only the log has the
// refused connection, certificate or password, and what doomed the transaction.
void Client::OnLog(const rd_kafka_t* handle, int /*level*/, const char* facility,
                   const char* text) {
  const bool of_connection = std::string_view(facility) == "FAIL";
  if (handle == nullptr || !(of_connection || std::string_view(facility) == "TXNERR")) return;
  auto& self = *static_cast<Client*>(rd_kafka_opaque(handle));
  std::string_view failure = text;
  if (failure.starts_with("[thrd:")) {
    failure.remove_prefix(std::min(failure.find("]: ") + 3, failure.size()));
  }
  const std::lock_guard lock(self.mutex_);
  (of_connection ? self.connection_failure_ : self.transaction_failure_) = failure;
}

void Client::OnBackgroundEvent(rd_kafka_t* /*handle*/, rd_kafka_event_t* event, void* self) {
  const Event owner(event);
  if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR) {
    static_cast<Client*>(self)->on_deliveries_(*event);
  }
}

absl::Status Client::Check(Code code, std::string_view what, const char* detail) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  RETURN_IF_ERROR(CheckAlive());
  const Meaning meaning = MeaningOf(code);
  std::string cause = detail != nullptr && *detail != '\0' ? detail : rd_kafka_err2str(code);
  if (meaning.error == Error::kUnavailable) {
    cause = absl::StrFormat("Kafka at %s is unavailable: %s",
                            settings_.common.at("bootstrap.servers"), cause);
    const std::lock_guard lock(mutex_);
    if (!connection_failure_.empty()) {
      cause += "; the last connection to fail was " + connection_failure_;
    }
  } else if (code == RD_KAFKA_RESP_ERR__PURGE_QUEUE) {
    const std::lock_guard lock(mutex_);
    if (!transaction_failure_.empty()) {
      cause += "; the last transaction to fail: " + transaction_failure_;
    }
  }
  return Fail(meaning.error, "cannot %s: %s (%s); %s", what, settings_.Redact(cause),
              rd_kafka_err2name(code), meaning.cure);
}

absl::Status Client::CheckAlive() const {
  ErrorText why;  // NOLINT(*-member-init): this runs for each record.
  const Code code = rd_kafka_fatal_error(get(), why.data(), why.size());
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  const Meaning meaning = MeaningOfFatal(code);
  return Fail(meaning.error, "%s (%s); %s", settings_.Redact(why.data()), rd_kafka_err2name(code),
              meaning.cure);
}

absl::StatusOr<Metadata> Client::Describe(rd_kafka_topic_t* only, Deadline deadline) const {
  const rd_kafka_metadata_t* metadata = nullptr;
  const Code code =
      rd_kafka_metadata(get(), only == nullptr ? 1 : 0, only, &metadata, deadline.ms());
  RETURN_IF_ERROR(Check(code, "look up topics"));
  return Metadata(metadata);
}

absl::StatusOr<int> Client::PartitionCount(std::string_view topic, Deadline deadline) const {
  if (!CheckTopicName(topic).ok()) return UnknownTopic(topic);
  const std::string what = "look up topic " + Quoted(topic);
  const TopicHandle handle(rd_kafka_topic_new(get(), std::string(topic).c_str(), nullptr));
  if (handle == nullptr) return Check(rd_kafka_last_error(), what);
  ASSIGN_OR_RETURN(const Metadata metadata, Describe(handle.get(), deadline));
  if (metadata->topic_cnt != 1) return UnknownTopic(topic);  // Hidden by "topic.blacklist".
  const rd_kafka_metadata_topic_t& found = metadata->topics[0];
  if (found.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return UnknownTopic(topic);
  RETURN_IF_ERROR(Check(found.err, what));
  return found.partition_cnt;
}

absl::StatusOr<Event> Client::Ask(rd_kafka_admin_op_t operation, std::string_view what,
                                  Deadline deadline, Request send) const {
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(get(), operation));
  const int timeout = std::clamp(deadline.ms(), 1, kLongestAdminTimeout - 1000);
  // librdkafka 2.0 crashes if it finds a coordinator for a request that has timed out. So it is we
  // who give up on those, and Cluster::AskCoordinator() then destroys the client.
  const bool for_coordinator = operation == RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS ||
                               operation == RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS ||
                               operation == RD_KAFKA_ADMIN_OP_DELETEGROUPS;
  ErrorText unused{};
  rd_kafka_AdminOptions_set_request_timeout(options.get(),
                                            for_coordinator ? kLongestAdminTimeout : timeout,
                                            unused.data(), unused.size());
  const Queue answers(rd_kafka_queue_new(get()));
  send(options.get(), answers.get());
  // Its own timeout is an answer too, and says what it was waiting for.
  Event answer(rd_kafka_queue_poll(answers.get(), for_coordinator ? timeout : timeout + 1000));
  if (answer == nullptr) return Check(RD_KAFKA_RESP_ERR__TIMED_OUT, what);
  RETURN_IF_ERROR(
      Check(rd_kafka_event_error(answer.get()), what, rd_kafka_event_error_string(answer.get())));
  return answer;
}

absl::Status CheckPartition(std::string_view topic, int partition, int count) {
  if (partition >= 0 && partition < count) return absl::OkStatus();
  return UnknownPartition(topic, partition, count);
}

}  // namespace oncelog::kafka
