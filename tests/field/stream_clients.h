// The correct parts that the stream apps share. Unless an app says otherwise, any error ends its
// life, and the next life starts from what is committed.
#ifndef ONCELOG_TESTS_FIELD_STREAM_CLIENTS_H_
#define ONCELOG_TESTS_FIELD_STREAM_CLIENTS_H_

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "oncelog/oncelog.h"

namespace oncelog::field::streams {

inline constexpr char kGroup[] = "app";
inline constexpr Duration kPollTimeout = std::chrono::seconds(1);

struct Clients {
  std::unique_ptr<Producer> producer = {};
  std::unique_ptr<Consumer> consumer = {};
};

// Fences the last holder of the transactional id, and takes the last instance's place in the group.
inline absl::StatusOr<Clients> Connect(Log& log, const std::string& input,
                                       ConsumerOptions consumer = {},
                                       ProducerOptions producer = {}) {
  if (producer.transactional_id.empty()) producer.transactional_id = "app-1";
  consumer.group = kGroup;
  consumer.instance_id = "app-1";
  Clients clients;
  ASSIGN_OR_RETURN(clients.producer, log.NewProducer(std::move(producer)));
  RETURN_IF_ERROR(clients.producer->InitTransactions());
  ASSIGN_OR_RETURN(clients.consumer, log.NewConsumer(std::move(consumer)));
  RETURN_IF_ERROR(clients.consumer->Subscribe({input}));
  return clients;
}

// Repeats the commit until its outcome is known.
inline absl::Status Commit(Producer& producer) {
  while (true) {
    absl::Status status = producer.CommitTransaction();
    if (ErrorOf(status) != Error::kOutcomeUnknown) return status;
  }
}

// Hands each poll that has records to `handle`, until the input is done.
inline absl::Status ForEachPoll(Consumer& consumer,
                                absl::FunctionRef<absl::Status(const Records&)> handle) {
  Records records;
  while (true) {
    RETURN_IF_ERROR(consumer.Poll(kPollTimeout, records));
    if (records.empty()) {
      ASSIGN_OR_RETURN(const bool at_end, consumer.AtEnd());
      if (at_end) return absl::OkStatus();
    } else {
      RETURN_IF_ERROR(handle(records));
    }
  }
}

// Commits what `handle` sends for the records together with the consumer's positions.
inline absl::Status Transact(const Clients& clients, const Records& records,
                             absl::FunctionRef<absl::Status(const StoredRecord&)> handle) {
  RETURN_IF_ERROR(clients.producer->BeginTransaction());
  for (const StoredRecord& record : records) RETURN_IF_ERROR(handle(record));
  RETURN_IF_ERROR(clients.producer->SendOffsetsToTransaction(*clients.consumer));
  return Commit(*clients.producer);
}

// Visits the committed records in [from, until), and waits for open transactions in between.
inline absl::Status Replay(Log& log, const TopicPartition& partition, Offset from, Offset until,
                           absl::FunctionRef<void(const StoredRecord&)> visit) {
  if (from >= until) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> reader, log.NewConsumer());
  RETURN_IF_ERROR(reader->Assign({partition}));
  RETURN_IF_ERROR(reader->Seek(partition, from));
  Records records;
  while (from < until) {
    RETURN_IF_ERROR(reader->Poll(kPollTimeout, records));
    for (const StoredRecord& record : records) {
      if (record.offset < until) visit(record);
    }
    ASSIGN_OR_RETURN(Offsets positions, reader->Positions());
    from = positions[partition];
  }
  return absl::OkStatus();
}

}  // namespace oncelog::field::streams

#endif  // ONCELOG_TESTS_FIELD_STREAM_CLIENTS_H_
