#include "broker/services/producers.h"

#include "base/status.h"
#include "os/clock.h"

namespace oncelog::broker {

absl::Status OutOfOrder(const Delivery& delivery, const SequenceRun& run) {
  const BatchHeader& header = delivery.batch.header;
  return Fail(Error::kOutOfOrderSequence,
              "producer %d sent sequence %d to %s/%d; it must go on from %d", header.producer.id,
              header.base_sequence, delivery.partition.topic, delivery.partition.partition,
              (run.origin + run.next) & INT32_MAX);
}

// A client may outlive a broker, and meet the next on the same port. If that gave its id to another
// client, the records of one would pass for retries of the other. So ids start at random.
Producers::Producers(Log& log)
    : log_(log), next_id_(static_cast<std::int64_t>(os::SystemClock()->Random() >> 12)) {}

absl::StatusOr<WireProducer> Producers::Init() {
  const WireProducer producer = NewId();
  RETURN_IF_ERROR(Register(producer));
  return producer;
}

absl::Status Producers::Register(WireProducer producer, bool is_stranger) {
  ASSIGN_OR_RETURN(
      const ProducerIdentity identity,
      log_.InitProducer(Formatted("broker/producer/%d/%d", producer.id, producer.epoch)));
  if (const auto old = producers_.find(producer.id); old != producers_.end()) {
    log_.CloseProducer(old->second.identity).IgnoreError();  // It only takes up room.
  }
  producers_[producer.id] = {producer.epoch, identity, is_stranger};
  return absl::OkStatus();
}

absl::StatusOr<Offset> Producers::Append(const Delivery& delivery) {
  const BatchHeader& header = delivery.batch.header;
  const auto known = producers_.find(header.producer.id);
  // An idempotent client raises its own epoch, without a request.
  if (known == producers_.end() || header.producer.epoch > known->second.epoch) {
    RETURN_IF_ERROR(Register(header.producer, known == producers_.end()));
  }
  Producer& producer = producers_[header.producer.id];
  if (header.producer.epoch < producer.epoch) {
    return Fail(Error::kFenced, "producer %d sent a batch of epoch %d, but has moved on to %d",
                header.producer.id, header.producer.epoch, producer.epoch);
  }

  SequenceRun& run =
      producer.runs.For(delivery.partition, delivery.topic_identity, header.base_sequence);
  const absl::StatusOr<Sequence> next = log_.NextSequence(producer.identity, delivery.partition);
  if (ErrorOf(next.status()) == Error::kUnknownProducer) producers_.erase(header.producer.id);
  ASSIGN_OR_RETURN(run.next, next);
  const Sequence first = run.Widen(header.base_sequence);
  if (producer.is_stranger && run.next == 0 && first != 0) {
    return Fail(Error::kUnknownProducer, "producer %d is unknown here; it must start again at 0",
                header.producer.id);
  }
  if (first < 0) return OutOfOrder(delivery, run);
  ASSIGN_OR_RETURN(const Appended appended, log_.Append(producer.identity, delivery.partition,
                                                        first, delivery.batch.records));
  if (!appended.first_offset) return OutOfOrder(delivery, run);  // As Kafka, for so old a retry.
  return *appended.first_offset;
}

}  // namespace oncelog::broker
