// A test double for Kafka, for an app that uses any Kafka client. Link to oncelog::broker.
// It is not for production: that is oncelog::kafka, and a real cluster.
#ifndef ONCELOG_BROKER_H_
#define ONCELOG_BROKER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "oncelog/harness.h"
#include "oncelog/log.h"

namespace oncelog::harness {

struct BrokerOptions {
  int port = 0;  // 0: any that is free.
  // As Kafka's auto.create.topics.enable: a client that asks for a missing topic gets one, with one
  // partition.
  bool auto_create_topics = true;
  // A larger request closes its connection. No batch may decompress to more, either.
  int max_request_bytes = 100 << 20;
  // Told why a connection was closed or the log refused something, for which Kafka's protocol has
  // only a number. It runs on the broker's thread, and must not throw.
  std::function<void(Severity, std::string_view)> logger = {};
};

// Speaks Kafka's protocol on 127.0.0.1, as a cluster of one node. Records, offsets, dedup and
// transactions are those of the log, which a test may feed and read directly meanwhile.
// docs/broker.md lists where it differs from Kafka. Thread-safe.
class ONCELOG_API Broker {
 public:
  // Clients can connect once it returns. The log must outlive the broker. If the log has no
  // background threads, transactions time out only as the host calls Log::Maintain().
  // Errors: kUnavailable if the port is taken, or for lack of descriptors or threads; kIo if the
  // port is not allowed; kInvalidArgument for bad options, or a Simulation's log; kClosed.
  static absl::StatusOr<std::unique_ptr<Broker>> Start(Log& log, BrokerOptions options = {});

  // Closes all connections, and aborts the transactions that clients have left open.
  ~Broker();
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;

  // "127.0.0.1:PORT", for bootstrap.servers.
  std::string address() const;

  // Strikes the next such request of any client, once; several faults for one kind of call strike
  // in turn. Calls made on the log itself are spared.
  //
  //   kAppend                                Produce
  //   kBeginTransaction                      a transaction's first AddPartitionsToTxn or
  //                                          AddOffsetsToTxn
  //   kCommitTransaction, kAbortTransaction  EndTxn
  //   kCommitOffsets                         OffsetCommit and TxnOffsetCommit
  //   kPoll                                  a Fetch that is about to give records
  //   kPrepareTransaction                    none: Kafka's clients do not tell the broker
  //
  // A lost request or acknowledgement closes its connection. A kill or a power cut is the broker's,
  // and closes every connection; it is back at once, and has lost nothing. A fault of the disk
  // gives an error that clients retry. The others are as in Simulation::FailNext().
  void FailNext(Call call, Fault fault);

  // How many of those faults have yet to strike.
  int PendingFaults() const;

 private:
  class Impl;
  explicit Broker(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_BROKER_H_
