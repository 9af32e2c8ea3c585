// What `oncelog check` implements to watch a Node's clients, pace them, and strike its own faults.

#ifndef ONCELOG_BROKER_DIRECTOR_H_
#define ONCELOG_BROKER_DIRECTOR_H_

#include <memory>
#include <variant>

#include "broker/faults.h"
#include "broker/wire/group_messages.h"

namespace oncelog::broker {

struct Connection;

template <typename Request>
struct Seen {
  const Request& request;
  const typename Request::Response* response = nullptr;  // Null until it is carried out.
};

// The requests on which an app's progress depends. A Fetch is one only if it is to give records.
using Sighting =
    std::variant<Seen<ProduceRequest>, Seen<FetchRequest>, Seen<ListOffsetsRequest>,
                 Seen<InitProducerIdRequest>, Seen<AddPartitionsToTxnRequest>,
                 Seen<AddOffsetsToTxnRequest>, Seen<TxnOffsetCommitRequest>, Seen<EndTxnRequest>,
                 Seen<OffsetCommitRequest>, Seen<OffsetFetchRequest>, Seen<JoinGroupRequest>,
                 Seen<SyncGroupRequest>>;

// It is called inside the node's own calls, so it must not call the node. It may read the log, and
// close or hold any connection.
class Director {
 public:
  virtual ~Director() = default;

  virtual void Greet(const std::shared_ptr<Connection>& connection) = 0;

  // Every Fetch, as it arrives.
  virtual void Asks(const FetchRequest& request) = 0;
  // Fetches get nothing from this offset on. The partition's watermarks stay true.
  virtual Offset LimitOf(const TopicPartition& partition) const = 0;

  // If it holds the connection, it sees the request again once it lets go; but a Fetch goes on.
  virtual Effects Before(const Connection& from, const Sighting& sighting) = 0;
  // Just before the answer. Not for JoinGroup and SyncGroup, whose answers may have to wait.
  virtual void After(const Sighting& sighting) = 0;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_DIRECTOR_H_
