// Kafka's protocol as a state machine: bytes and the time go in, and bytes come out. It has no
// socket, thread or clock of its own. For one thread at a time.
#ifndef ONCELOG_BROKER_NODE_H_
#define ONCELOG_BROKER_NODE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/director.h"
#include "broker/faults.h"
#include "broker/services/cluster.h"
#include "broker/services/fetches.h"
#include "broker/services/groups.h"
#include "broker/services/offsets.h"
#include "broker/services/partitions.h"
#include "broker/services/producers.h"
#include "broker/services/topic_settings.h"
#include "broker/services/topics.h"
#include "broker/services/transactions.h"
#include "oncelog/export.h"
#include "os/readiness.h"

namespace oncelog::broker {

// Its owner adds to `input`, takes from `output`, and destroys it when either side has closed it.
// As in Kafka, a connection's requests are served one at a time, in order.
struct Connection {
  // Whether `input` starts with a whole request.
  bool has_request() const;

  std::string input = {};
  std::string output = {};
  bool is_waiting = false;  // A request has yet to be answered.
  bool is_closed = false;   // By the node, which looks at no more of its input.
  bool is_held = false;     // By a Director. Its requests wait.
};

class ONCELOG_API Node {
 public:
  // `options.port` is what clients are told. `readiness` is raised when a change to the log calls
  // for Advance(). A `director` must outlive the node, and takes the place of faults().
  Node(Log& log, harness::BrokerOptions options, const os::Readiness& readiness,
       Director* director = nullptr);
  // Aborts the transactions that clients have left open.
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  std::shared_ptr<Connection> Connect();

  // Does all that can be done by `now`. Call it when input has come, when output has been taken,
  // and at the time that it returns.
  os::Instant Advance(os::Instant now);

  // Between calls of Advance(). `disconnect` needs a request, so it does nothing here.
  void Inflict(const Upset& upset);

  // As TopicService::missed().
  const std::set<std::string>& missed_topics() const { return topics_.missed(); }

  // Removes the members that a rebalance is waiting for. Returns whether one was waiting.
  bool ExpireMissingMembers();

  // Whether each group that was ever joined has members, and none is rebalancing.
  bool GroupsAreSettled() const { return groups_.AreSettled(); }

  // Unlike the rest, for any thread.
  Faults& faults() { return faults_; }

 private:
  struct Exchange;
  struct Route;

  static absl::Span<const Route> Routes();
  bool ServeNext(const std::shared_ptr<Connection>& connection);
  absl::Status Serve(std::string_view bytes, const std::shared_ptr<Connection>& connection);
  template <typename Request, auto kService>
  absl::Status ServeAs(Decoder& in, const Exchange& exchange);
  absl::Status ServeFetch(Decoder& in, const Exchange& exchange);
  absl::Status ServeVersions(Decoder& in, const Exchange& exchange);
  static ApiVersionsResponse ListVersions(Code error);

  template <typename Request>
  std::optional<Effects> StrikeBefore(const Request& request, const Exchange& exchange);
  template <typename Request, typename Perform>
  absl::Status Strike(const Request& request, const Exchange& exchange, const Perform& perform);
  void Inflict(const Upset& upset, const NullableString& transactional_id,
               const Exchange& exchange);

  const Cluster cluster_;
  Director* const director_;
  TopicSettings settings_{cluster_.log};
  Producers producers_{cluster_.log};
  GroupService groups_{cluster_.log};
  TransactionService transactions_{cluster_, producers_};
  OffsetService offsets_{cluster_, groups_, transactions_};
  TopicService topics_{cluster_, settings_, offsets_};
  PartitionService partitions_{cluster_, settings_, producers_, transactions_};
  FetchService fetches_;
  Faults faults_;
  std::vector<std::weak_ptr<Connection>> connections_;
  os::Instant now_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_NODE_H_
