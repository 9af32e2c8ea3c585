// One librdkafka handle, whose failures come back as a Status and are never printed.
#ifndef ONCELOG_KAFKA_CLUSTER_CLIENT_H_
#define ONCELOG_KAFKA_CLUSTER_CLIENT_H_

#include <sys/socket.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kafka/cluster/connections.h"
#include "kafka/cluster/views.h"
#include "kafka/config/settings.h"
#include "kafka/rdkafka/deadline.h"
#include "kafka/rdkafka/errors.h"
#include "kafka/rdkafka/handles.h"

namespace oncelog::kafka {

// The "group.id" of a client that needs one, and never joins or commits.
inline constexpr const char* kNoGroup = "oncelog-no-group";

using OnDeliveries = std::function<void(rd_kafka_event_t&)>;

struct ClientRole {
  Connections* connections = nullptr;  // Its backend's, which must outlive it.
  // If set, the address of the one broker that it talks to, blocked or not.
  std::string only_broker = {};
  // If set, it is a producer, and calls this on one background thread.
  OnDeliveries on_deliveries = {};
};

// Thread-safe. Each `what` below completes the words "cannot ...". No call here retries.
class Client {
 public:
  // `settings` must outlive the client; `own` adds to them. It does not wait for the network.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const Settings& settings,
                                                        const Properties& own,
                                                        ClientRole role = {});

  // Refuses settings that Create() would refuse, such as a certificate that cannot be read, without
  // the memory that librdkafka before 2.13 makes Create() lose then.
  static absl::Status CheckSettings(const Settings& settings);

  rd_kafka_t* get() const { return handle_.get(); }

  // OK if `code` is no error. `detail` is librdkafka's or the broker's explanation, or null.
  absl::Status Check(Code code, std::string_view what, const char* detail = nullptr) const;

  // OK unless the client has failed for good, as by being fenced.
  absl::Status CheckAlive() const;

  // Whether it has talked to a broker before Kafka 2.5. librdkafka tells a broker's versions only
  // to its log, and only if the property "debug" has "feature".
  bool met_broker_without_fencing() const { return met_broker_without_fencing_; }

  // What a broker knows now of all topics, or of one. The client also learns their leaders.
  absl::StatusOr<Metadata> FetchMetadata(rd_kafka_topic_t* only, Deadline deadline) const;

  // The same of one topic, which may be missing or have no valid name.
  absl::StatusOr<View> ViewOf(std::string_view topic, Deadline deadline) const;

  // Runs a call that waits for a group's coordinator without a time limit. If that broker has left
  // the cluster, librdkafka 2.10 and later look for another only once some connection opens or
  // ends, which may be never. So one is ended now and then while the call lasts.
  void RunWithWakeups(absl::FunctionRef<void()> call) const;

  // Empty until a broker has answered.
  std::string ClusterId() const;

  // How often a producer has asked for its identity: at its start, and for each new epoch.
  std::int64_t identity_requests() const { return identity_requests_; }

  // librdkafka does not say which brokers gave the offsets that it looked up. To find out, take the
  // count of such requests before the call. The ids include those that other threads have asked.
  std::int64_t offset_requests() const;
  std::set<int> AskedForOffsetsSince(std::int64_t count) const;

  // Waits for the answer to the admin request that `send` makes, from `broker` if one is given.
  using Request = absl::FunctionRef<void(rd_kafka_t*, rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;
  absl::StatusOr<Event> Ask(rd_kafka_admin_op_t operation, std::string_view what, Deadline deadline,
                            Request send, std::optional<int> broker = {}) const;

  // Puts the request to each of `brokers` at once, and returns the queue that the answers come to.
  // An answer may be an error event. Its opaque value points to its broker's id in `brokers`.
  Queue Post(absl::Span<int> brokers, rd_kafka_admin_op_t operation, Duration timeout,
             Request send) const;

 private:
  Client(const Settings& settings, ClientRole role);

  void SetCallbacks(rd_kafka_conf_t* config);
  std::string BootstrapServers() const;
  void AddBootstrapServers() const;
  void NoteRequest(int socket, std::string_view broker, int id, std::int16_t request);

  static int OnConnect(int socket, const sockaddr* to, int size, const char* name, void* self);
  static int OnClose(int socket, void* self);
  static Code OnNew(rd_kafka_t* handle, const rd_kafka_conf_t* config, void* self, char* why,
                    std::size_t why_size);
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void OnBackgroundEvent(rd_kafka_t* handle, rd_kafka_event_t* event, void* self);

  const Settings& settings_;
  const ClientRole role_;
  bool intercepts_ = false;  // Whether librdkafka has got as far as OnNew().
  std::atomic<std::int64_t> identity_requests_ = 0;
  std::atomic<bool> met_broker_without_fencing_ = false;
  mutable std::mutex mutex_;
  mutable std::string bootstrap_servers_;  // The bootstrap servers that it was last given.
  std::string connection_failure_;
  std::string transaction_failure_;
  std::int64_t offset_requests_ = 0;
  std::map<int, std::int64_t> last_offset_request_;  // By broker, as offset_requests_ counted it.
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;       // Last, because its threads use the others.
};

// The Request that passes one item to `Function`, an admin call that takes an array of them.
template <auto Function, typename Owner>
auto RequestFor(const Owner& owner) {
  return [&owner](rd_kafka_t* handle, rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    auto* item = owner.get();
    Function(handle, &item, 1, options, queue);
  };
}

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_CLIENT_H_
