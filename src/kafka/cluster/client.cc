#include "kafka/cluster/client.h"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/checks.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "kafka/config/versions.h"

namespace oncelog::kafka {
namespace {

using ErrorText = std::array<char, 512>;

constexpr Duration kLongestAdminTimeout(3'600'000);
constexpr int kUsualBroker = -1;  // The one that librdkafka chooses for the request.
constexpr std::size_t kAddedBootstrapServers = 3;
constexpr int kFirstToDropBrokers = 0x020a0000;       // librdkafka 2.10.
constexpr int kFirstToKeepInterceptors = 0x020d0000;  // librdkafka 2.13.
constexpr std::int16_t kListOffsetsRequest = 2;
constexpr std::int16_t kInitProducerIdRequest = 22;

// As "bootstrap.servers" takes an address.
std::string WithBrackets(const std::string& address) {
  const std::size_t port = address.rfind(':');
  if (address.find(':') == port) return address;
  return "[" + address.substr(0, port) + "]" + address.substr(port);
}

}  // namespace

Client::Client(const Settings& settings, ClientRole role)
    : settings_(settings), role_(std::move(role)) {}

void Client::SetCallbacks(rd_kafka_conf_t* config) {
  rd_kafka_conf_set_opaque(config, this);
  rd_kafka_conf_set_log_cb(config, OnLog);
  rd_kafka_conf_set_events(config,
                           role_.on_deliveries ? RD_KAFKA_EVENT_DR : RD_KAFKA_EVENT_REBALANCE);
  if (role_.on_deliveries) rd_kafka_conf_set_background_event_cb(config, OnBackgroundEvent);
  if (role_.connections != nullptr) {
    rd_kafka_conf_interceptor_add_on_new(config, "oncelog", OnNew, this);
    rd_kafka_conf_set_connect_cb(config, OnConnect);
    rd_kafka_conf_set_closesocket_cb(config, OnClose);
  }
}

// Brokers that answer are added, since those that the user named may be frozen or blocked.
std::string Client::BootstrapServers() const {
  if (!role_.only_broker.empty()) return WithBrackets(role_.only_broker);
  std::string servers = settings_.common.at("bootstrap.servers");
  const Connections::LastKnown known = role_.connections->last_known();
  for (const std::string& address :
       known.witnesses.empty() ? SomeOf(known.listed, kAddedBootstrapServers) : known.witnesses) {
    if (!absl::StrContains(servers + ",", address + ",")) servers += "," + WithBrackets(address);
  }
  return servers;
}

// A client that no broker has answered yet may know only of one that is blocked by now.
void Client::AddBootstrapServers() const {
  if (role_.connections == nullptr || !ClusterId().empty()) return;
  const std::string servers = BootstrapServers();
  std::unique_lock lock(mutex_);
  if (std::exchange(bootstrap_servers_, servers) == servers) return;  // Each list is kept for good.
  lock.unlock();                                                      // Logging takes it.
  rd_kafka_brokers_add(get(), servers.c_str());
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const Settings& settings,
                                                       const Properties& own, ClientRole role) {
  const bool produces = role.on_deliveries != nullptr;
  std::unique_ptr<Client> client(new Client(settings, std::move(role)));
  Config config(rd_kafka_conf_new());
  client->SetCallbacks(config.get());
  Properties servers;
  if (client->role_.connections != nullptr) {
    servers["bootstrap.servers"] = client->bootstrap_servers_ = client->BootstrapServers();
  }

  ErrorText why{};
  const auto refused = [&] {
    return Fail(Error::kInvalidArgument, "librdkafka refuses the settings: %s; correct them",
                settings.Redact(why.data()));
  };
  for (const Properties* properties : {&settings.common, &std::as_const(servers), &own}) {
    for (const auto& [name, value] : *properties) {
      const auto result =
          rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), why.data(), why.size());
      if (result != RD_KAFKA_CONF_OK) return refused();
    }
  }
  client->handle_.reset(rd_kafka_new(produces ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, config.get(),
                                     why.data(), why.size()));
  if (client->handle_ == nullptr) {
    // It has freed a part of the configuration, so the rest cannot be. CheckSettings() makes it
    // rare.
    if (client->intercepts_ && rd_kafka_version() < kFirstToKeepInterceptors) {
      std::ignore = config.release();
    }
    // It gives no code for the thread that reports deliveries.
    const bool lacks_thread = rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE ||
                              absl::StartsWith(why.data(), "Failed to create background thread");
    if (!lacks_thread) return refused();
    return Shortage(
        Formatted("librdkafka cannot start: %s; raise the limit on threads (ulimit -u) "
                  "or on memory (ulimit -v), then retry",
                  why.data()));
  }
  std::ignore = config.release();  // The handle owns it now.
  if (produces) {
    rd_kafka_queue_forward(Queue(rd_kafka_queue_get_main(client->get())).get(),
                           Queue(rd_kafka_queue_get_background(client->get())).get());
  }
  return client;
}

absl::Status Client::CheckSettings(const Settings& settings) {
  if (rd_kafka_version() >= kFirstToKeepInterceptors) return absl::OkStatus();
  // A client with no interceptor, and nobody to talk to.
  Properties own = {{"bootstrap.servers", ""}};
  constexpr const char* kTokenSource = "sasl.oauthbearer.method";
  if (settings.common.contains(kTokenSource)) own[kTokenSource] = "default";
  return Create(settings, own).status();
}

int Client::OnConnect(int socket, const sockaddr* to, int size, const char* name, void* self) {
  const ClientRole& role = static_cast<Client*>(self)->role_;
  bool admitted = false;
  const bool decided = HadMemoryFor([&] {
    const std::string address = absl::StrReplaceAll(name, {{"[", ""}, {"]", ""}});
    admitted = role.only_broker.empty() ? role.connections->Admit(socket, address, self)
                                        : address == role.only_broker;
  });
  if (!decided) return ENOMEM;  // librdkafka connects again later.
  if (!admitted) return EHOSTDOWN;
  return connect(socket, to, static_cast<socklen_t>(size)) == 0 || errno == EINPROGRESS ? 0 : errno;
}

int Client::OnClose(int socket, void* self) {
  static_cast<Client*>(self)->role_.connections->Forget(socket);
  return close(socket);
}

Code Client::OnNew(rd_kafka_t* handle, const rd_kafka_conf_t* /*config*/, void* self, char* /*why*/,
                   std::size_t /*why_size*/) {
  const auto on_sent = [](rd_kafka_t*, int socket, const char* broker, std::int32_t id,
                          std::int16_t request, std::int16_t /*version*/, std::int32_t /*number*/,
                          std::size_t /*size*/, void* client) {
    HadMemoryFor([&] { static_cast<Client*>(client)->NoteRequest(socket, broker, id, request); });
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  static_cast<Client*>(self)->intercepts_ = true;
  return rd_kafka_interceptor_add_on_request_sent(handle, "oncelog", on_sent, self);
}

// If memory runs out here, a leader seems not to have been asked, and so the call is repeated.
void Client::NoteRequest(int socket, std::string_view broker, int id, std::int16_t request) {
  if (request == kInitProducerIdRequest) ++identity_requests_;
  if (request == kListOffsetsRequest) {
    const std::lock_guard lock(mutex_);
    last_offset_request_[id] = ++offset_requests_;
  }
  if (!broker.ends_with("/bootstrap")) role_.connections->NoteListed(socket);
}

std::int64_t Client::offset_requests() const {
  const std::lock_guard lock(mutex_);
  return offset_requests_;
}

std::set<int> Client::AskedForOffsetsSince(std::int64_t count) const {
  const std::lock_guard lock(mutex_);
  std::set<int> asked;
  for (const auto& [broker, last] : last_offset_request_) {
    if (last > count) asked.insert(broker);
  }
  return asked;
}

// A call that times out is not told why, nor is a record that is purged. Only the log has the
// refused connection, certificate or password, and what doomed the transaction.
void Client::OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
  if (handle == nullptr) return;
  auto& self = *static_cast<Client*>(rd_kafka_opaque(handle));
  if (level == LOG_DEBUG) {
    if (ShowsBrokerWithoutFencing(text)) self.met_broker_without_fencing_ = true;
    return;
  }
  const bool of_connection = std::string_view(facility) == "FAIL";
  if (!of_connection && std::string_view(facility) != "TXNERR") return;
  // A pinned client's failures to reach the other brokers are of our own making.
  const std::string& only_broker = self.role_.only_broker;
  if (!only_broker.empty() && !absl::StrContains(text, only_broker)) return;
  std::string_view failure = text;
  if (failure.starts_with("[thrd:")) {
    failure.remove_prefix(std::min(failure.find("]: ") + 3, failure.size()));
  }
  const std::lock_guard lock(self.mutex_);
  HadMemoryFor(
      [&] { (of_connection ? self.connection_failure_ : self.transaction_failure_) = failure; });
}

void Client::OnBackgroundEvent(rd_kafka_t* /*handle*/, rd_kafka_event_t* event, void* self) {
  const Event owner(event);
  if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR) {
    static_cast<Client*>(self)->role_.on_deliveries(*event);
  }
}

absl::Status Client::Check(Code code, std::string_view what, const char* detail) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  RETURN_IF_ERROR(CheckAlive());
  const Meaning meaning = MeaningOf(code);
  std::string cause = detail != nullptr && *detail != '\0' ? detail : rd_kafka_err2str(code);
  if (meaning.error == Error::kUnavailable) {
    const std::string& where =
        role_.only_broker.empty() ? settings_.common.at("bootstrap.servers") : role_.only_broker;
    cause = Formatted("Kafka at %s is unavailable: %s", where, cause);
    const std::lock_guard lock(mutex_);
    if (!connection_failure_.empty()) {
      cause += "; the last connection to fail was " + connection_failure_ +
               AdviceOn(connection_failure_, settings_.common);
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

absl::StatusOr<Metadata> Client::FetchMetadata(rd_kafka_topic_t* only, Deadline deadline) const {
  AddBootstrapServers();
  const rd_kafka_metadata_t* metadata = nullptr;
  const Code code =
      rd_kafka_metadata(get(), only == nullptr ? 1 : 0, only, &metadata, deadline.ms());
  RETURN_IF_ERROR(Check(code, "look up topics"));
  return Metadata(metadata);
}

absl::StatusOr<View> Client::ViewOf(std::string_view topic, Deadline deadline) const {
  View view;
  if (!CheckTopicName(topic).ok()) return view;
  const std::string what = "look up topic " + Quoted(topic);
  const TopicHandle handle(rd_kafka_topic_new(get(), std::string(topic).c_str(), nullptr));
  if (handle == nullptr) return Check(rd_kafka_last_error(), what);
  ASSIGN_OR_RETURN(const Metadata metadata, FetchMetadata(handle.get(), deadline));
  for (const auto& broker : absl::MakeConstSpan(metadata->brokers, metadata->broker_cnt)) {
    view.brokers[broker.id] = Formatted("%s:%d", broker.host, broker.port);
  }
  // There is none if "topic.blacklist" hides it.
  for (const auto& found : absl::MakeConstSpan(metadata->topics, metadata->topic_cnt)) {
    if (found.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    view.refusal = Check(found.err, what);
    for (const auto& partition : absl::MakeConstSpan(found.partitions, found.partition_cnt)) {
      view.partitions[partition.id] = {partition.leader, partition.replica_cnt};
    }
  }
  view.cluster_id = ClusterId();
  // What a witness says counts only once it is believed: its address may be another cluster's.
  if (role_.connections != nullptr && role_.only_broker.empty()) {
    role_.connections->NoteAnswer(topic, view);
  }
  return view;
}

void Client::RunWithWakeups(absl::FunctionRef<void()> call) const {
  const bool needed = role_.connections != nullptr && rd_kafka_version() >= kFirstToDropBrokers;
  if (needed) role_.connections->SetWaiting(this, true);
  call();
  if (needed) role_.connections->SetWaiting(this, false);
}

std::string Client::ClusterId() const {
  char* const id = rd_kafka_clusterid(get(), 0);
  std::string copy = id == nullptr ? "" : id;
  rd_kafka_mem_free(get(), id);
  return copy;
}

absl::StatusOr<Event> Client::Ask(rd_kafka_admin_op_t operation, std::string_view what,
                                  Deadline deadline, Request send,
                                  std::optional<int> broker) const {
  const Duration timeout = std::clamp(deadline.left(), Duration(1), kLongestAdminTimeout);
  // librdkafka 2.0 crashes if it finds a coordinator for a request that has timed out. So it is we
  // who give up on those, and Cluster::AskCoordinator() then destroys the client.
  const bool for_coordinator = operation == RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS ||
                               operation == RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS ||
                               operation == RD_KAFKA_ADMIN_OP_DELETEGROUPS;
  std::array brokers = {broker.value_or(kUsualBroker)};
  const Queue queue = Post(absl::MakeSpan(brokers), operation,
                           for_coordinator ? kLongestAdminTimeout : timeout, send);
  // Its own timeout is an answer too, and says what it was waiting for.
  const Deadline last(for_coordinator ? timeout : timeout + Duration(1000));
  Event answer(rd_kafka_queue_poll(queue.get(), last.ms()));
  if (answer == nullptr) return Check(RD_KAFKA_RESP_ERR__TIMED_OUT, what);
  RETURN_IF_ERROR(
      Check(rd_kafka_event_error(answer.get()), what, rd_kafka_event_error_string(answer.get())));
  return answer;
}

Queue Client::Post(absl::Span<int> brokers, rd_kafka_admin_op_t operation, Duration timeout,
                   Request send) const {
  const Deadline limit(std::clamp(timeout, Duration(1), kLongestAdminTimeout));
  Queue queue(rd_kafka_queue_new(get()));
  for (int& broker : brokers) {
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(get(), operation));
    ErrorText unused{};
    rd_kafka_AdminOptions_set_request_timeout(options.get(), std::max(limit.ms(), 1), unused.data(),
                                              unused.size());
    rd_kafka_AdminOptions_set_opaque(options.get(), &broker);
    if (broker != kUsualBroker) rd_kafka_AdminOptions_set_broker(options.get(), broker, nullptr, 0);
    send(get(), options.get(), queue.get());
  }
  return queue;
}

}  // namespace oncelog::kafka
