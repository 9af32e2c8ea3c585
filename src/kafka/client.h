// One librdkafka handle, whose failures come back as a Status and are never printed.
#ifndef ONCELOG_KAFKA_CLIENT_H_
#define ONCELOG_KAFKA_CLIENT_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/deadline.h"
#include "kafka/errors.h"
#include "kafka/handles.h"
#include "kafka/settings.h"

namespace oncelog::kafka {

// The "group.id" of a client that needs one, and never joins or commits.
inline constexpr const char* kNoGroup = "oncelog-no-group";

// Thread-safe. Each `what` below completes the words "cannot ...". No call here retries.
class Client {
 public:
  using OnDeliveries = std::function<void(rd_kafka_event_t&)>;

  // `settings` must outlive the client; `own` adds to them. With `on_deliveries` it is a producer,
  // and calls that on one background thread. It does not wait for the network.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const Settings& settings,
                                                        const Properties& own,
                                                        OnDeliveries on_deliveries = {});

  rd_kafka_t* get() const { return handle_.get(); }

  // OK if `code` is no error. `detail` is librdkafka's or the broker's explanation, or null.
  absl::Status Check(Code code, std::string_view what, const char* detail = nullptr) const;

  // OK unless the client has failed for good, as by being fenced.
  absl::Status CheckAlive() const;

  // What a broker knows now of all topics, or of one. The client also learns their leaders.
  absl::StatusOr<Metadata> Describe(rd_kafka_topic_t* only, Deadline deadline) const;

  // Errors: kUnknownTopic.
  absl::StatusOr<int> PartitionCount(std::string_view topic, Deadline deadline) const;

  // Waits for the answer to the admin request that `send` makes.
  using Request = absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;
  absl::StatusOr<Event> Ask(rd_kafka_admin_op_t operation, std::string_view what, Deadline deadline,
                            Request send) const;

 private:
  Client(const Settings& settings, OnDeliveries on_deliveries);

  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void OnBackgroundEvent(rd_kafka_t* handle, rd_kafka_event_t* event, void* self);

  const Settings& settings_;
  const OnDeliveries on_deliveries_;
  mutable std::mutex mutex_;
  std::string connection_failure_;
  std::string transaction_failure_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;  // Last, because its threads use the others.
};

// OK if the topic, with `count` partitions, has this one.
absl::Status CheckPartition(std::string_view topic, int partition, int count);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLIENT_H_
