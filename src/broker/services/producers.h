// Hands out producer ids, and gives each idempotent producer an identity in the log, which dedups.
// The identity is named, so a later broker on the same log still knows the producer's retries.
#ifndef ONCELOG_BROKER_SERVICES_PRODUCERS_H_
#define ONCELOG_BROKER_SERVICES_PRODUCERS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/sequences.h"
#include "broker/wire/record_batch.h"

namespace oncelog::broker {

// A client's batch, and where it is to go.
struct Delivery {
  const TopicPartition& partition;
  const std::string& topic_identity;
  const ParsedBatch& batch;
};

// kOutOfOrderSequence, for a batch that does not start at `run.next`.
absl::Status OutOfOrder(const Delivery& delivery, const SequenceRun& run);

class Producers {
 public:
  explicit Producers(Log& log);

  // With epoch 0.
  WireProducer NewId() { return {next_id_++, 0}; }

  // A new producer without a transactional id.
  absl::StatusOr<WireProducer> Init();

  // Returns the offset of the batch's first record, also for a retry of one of the last five.
  // Errors: kFenced for an old epoch; kUnknownProducer; those of Log::Append().
  absl::StatusOr<Offset> Append(const Delivery& delivery);

 private:
  struct Producer {
    std::int16_t epoch = 0;
    ProducerIdentity identity = {};
    bool is_stranger = false;  // It got this id and epoch from another broker.
    SequenceRuns runs = {};
  };

  absl::Status Register(WireProducer producer, bool is_stranger = false);

  Log& log_;
  std::int64_t next_id_;
  std::map<std::int64_t, Producer> producers_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_PRODUCERS_H_
