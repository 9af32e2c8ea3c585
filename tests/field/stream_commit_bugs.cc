// Stateless stream apps that ship each order, and go wrong in how they send, commit or retry.
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "field/stream_bugs.h"
#include "field/stream_clients.h"
#include "oncelog/crash_point.h"

namespace oncelog::field::streams {
namespace {

TopicPartition Orders(int partition = 0) { return {"orders", partition}; }
TopicPartition Shipments() { return {"shipments", 0}; }

// Five orders, dealt in turn to the partitions.
Case Shipping(absl::Status (*app)(Log&, bool), bool mended, int partitions = 1) {
  const auto setup = [partitions](Log& log) -> absl::Status {
    std::vector<harness::Message> orders = {"desk", "lamp", "sofa", "rug", "vase"};
    int dealt = 0;
    for (harness::Message& order : orders) order.partition = dealt++ % partitions;
    RETURN_IF_ERROR(log.CreateTopic("shipments", {.partitions = partitions}));
    return harness::Feed(log, "orders", orders, {.partitions = partitions});
  };
  return {
      .scenario = {.setup = setup, .app = [app, mended](Log& log) { return app(log, mended); }}};
}

struct FetchedOrder {
  Offset offset = 0;
  std::string item = {};
};

// Ships the first two orders of the buffer, which must have at least one, in a transaction.
absl::Status ShipFromBuffer(const Clients& clients, std::deque<FetchedOrder>& buffer) {
  RETURN_IF_ERROR(clients.producer->BeginTransaction());
  Offsets offsets;
  for (int taken = 0; taken < 2 && !buffer.empty(); ++taken) {
    const FetchedOrder order = std::move(buffer.front());
    buffer.pop_front();
    RETURN_IF_ERROR(clients.producer->Send("shipments", {.value = order.item}));
    offsets[Orders()] = order.offset + 1;
  }
  RETURN_IF_ERROR(clients.producer->SendOffsetsToTransaction(*clients.consumer, offsets));
  return Commit(*clients.producer);
}

// Alpakka Kafka: https://github.com/akka/alpakka-kafka/issues/758
// The source reads ahead of the transactional sink, and nothing drains or drops the records between
// the two. A rebalance strikes while some wait there. The transaction aborts and the source goes
// back to the committed offset, so those records reach the sink from the buffer and again from the
// topic.
absl::Status ShipThroughBuffer(Log& log, bool mended) {
  std::deque<FetchedOrder> buffer;
  const auto source_went_back = [&] {
    if (mended) buffer.clear();
  };
  const auto on_assignment = [&](absl::Span<const TopicPartition>) { source_went_back(); };
  ASSIGN_OR_RETURN(const Clients clients,
                   Connect(log, "orders", {.max_poll_records = 3, .on_assignment = on_assignment}));
  Records records;
  while (true) {
    RETURN_IF_ERROR(clients.consumer->Poll(kPollTimeout, records));
    for (const StoredRecord& record : records) {
      buffer.push_back({record.offset, std::string(*record.value)});
    }
    if (buffer.empty()) {
      ASSIGN_OR_RETURN(const bool at_end, clients.consumer->AtEnd());
      if (at_end) return absl::OkStatus();
      continue;
    }
    absl::Status shipped = ShipFromBuffer(clients, buffer);
    if (shipped.ok()) continue;
    if (RemedyFor(shipped) != Remedy::kAbortTransaction) return shipped;
    RETURN_IF_ERROR(clients.producer->AbortTransaction());
    RETURN_IF_ERROR(clients.consumer->Rewind());
    source_went_back();
  }
}

// Parallel Consumer: https://github.com/confluentinc/parallel-consumer/pull/355
// Workers and a periodic committer share one transaction, and a record's output and its offset can
// fall on different sides of a commit. Here a worker lets go of the lock between sending and
// marking the record done. The committer gets in just then, and the app dies before the next
// commit: the output is committed without its offset, and is sent again.
class SharedTransaction {
 public:
  SharedTransaction(const Clients& clients, bool mended) : clients_(clients), mended_(mended) {}

  absl::Status ShipPartition(const Records& records, int partition) {
    for (const StoredRecord& record : records) {
      if (record.partition != partition) continue;
      std::unique_lock lock(mutex_);
      RETURN_IF_ERROR(EnsureOpen());
      RETURN_IF_ERROR(clients_.producer->Send("shipments", partition, {.value = record.value}));
      if (!mended_) lock.unlock();
      RETURN_IF_ERROR(CrashPoint("sent, but not yet marked done"));
      if (!mended_) lock.lock();
      done_[Orders(partition)] = record.offset + 1;
    }
    return absl::OkStatus();
  }

  absl::Status CommitWhatIsDone() {
    const std::lock_guard lock(mutex_);
    if (done_.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(EnsureOpen());
    RETURN_IF_ERROR(clients_.producer->SendOffsetsToTransaction(*clients_.consumer, done_));
    RETURN_IF_ERROR(Commit(*clients_.producer));
    open_ = false;
    done_.clear();
    return absl::OkStatus();
  }

 private:
  absl::Status EnsureOpen() {
    if (!open_) RETURN_IF_ERROR(clients_.producer->BeginTransaction());
    open_ = true;
    return absl::OkStatus();
  }

  const Clients& clients_;
  const bool mended_;
  std::mutex mutex_;  // Guards the clients and all below.
  bool open_ = false;
  Offsets done_;
};

absl::Status ShipInParallel(Log& log, bool mended) {
  ASSIGN_OR_RETURN(const Clients clients, Connect(log, "orders"));
  SharedTransaction transaction(clients, mended);
  return ForEachPoll(*clients.consumer, [&](const Records& records) -> absl::Status {
    RETURN_IF_ERROR(harness::RunTogether({
        [&] { return transaction.ShipPartition(records, 0); },
        [&] { return transaction.ShipPartition(records, 1); },
        [&] { return transaction.CommitWhatIsDone(); },
    }));
    return transaction.CommitWhatIsDone();
  });
}

// Spring for Apache Kafka: https://github.com/spring-projects/spring-kafka/issues/4436
// When a batch listener names the record that failed, the error handler takes all before it for
// done, and commits their offsets. Here the batch is one transaction. A send in its middle fails,
// the abort takes back the earlier shipments too, and the retry starts after them: they are lost.
absl::Status ShipWithErrorHandler(Log& log, bool mended) {
  ASSIGN_OR_RETURN(const Clients clients, Connect(log, "orders", {.max_poll_records = 3}));
  Producer& producer = *clients.producer;
  return ForEachPoll(*clients.consumer, [&](const Records& records) -> absl::Status {
    std::optional<Offset> failed_record;
    absl::Status batch = Transact(clients, records, [&](const StoredRecord& record) {
      absl::Status sent = producer.Send("shipments", {.value = record.value});
      if (sent.ok()) sent = producer.Flush();
      if (!sent.ok()) failed_record = record.offset;
      return sent;
    });
    if (!failed_record || RemedyFor(batch) == Remedy::kRestart) return batch;

    RETURN_IF_ERROR(producer.AbortTransaction());
    if (!mended) {
      const Offsets prefix = {{Orders(), *failed_record}};
      RETURN_IF_ERROR(producer.BeginTransaction());
      RETURN_IF_ERROR(producer.SendOffsetsToTransaction(*clients.consumer, prefix));
      RETURN_IF_ERROR(Commit(producer));
    }
    return clients.consumer->Rewind();
  });
}

struct NumberedBatch {
  Sequence sequence = 0;
  std::string item = {};
};

// A batch for each order that "shipments" lacks. That topic has no markers, so its end is a count.
absl::StatusOr<std::vector<NumberedBatch>> UnshippedOrders(Log& log, ProducerIdentity identity) {
  ASSIGN_OR_RETURN(const Sequence first, log.NextSequence(identity, Shipments()));
  ASSIGN_OR_RETURN(const Watermarks shipped, log.WatermarksOf(Shipments()));
  ASSIGN_OR_RETURN(Sequence next, log.NextSequence(identity, Shipments()));
  if (next != first) return MakeError(Error::kUnavailable, "another instance is shipping");

  ASSIGN_OR_RETURN(const Watermarks ordered, log.WatermarksOf(Orders()));
  std::vector<NumberedBatch> batches;
  Offset seen = 0;
  RETURN_IF_ERROR(Replay(log, Orders(), 0, ordered.last_stable, [&](const StoredRecord& record) {
    if (++seen > shipped.end) batches.push_back({next++, std::string(*record.value)});
  }));
  return batches;
}

// Kafka's Java producer: https://github.com/apache/kafka/pull/13796
// When a batch is refused, the idempotent producer takes a new identity and numbers all that is
// unacknowledged from 0, even batches that may be stored. The answer to one batch is lost, and a
// later one is refused before the first is retried. The log cannot recognise the retry under its
// new identity, and stores it again.
absl::Status ShipIdempotently(Log& log, bool mended) {
  ASSIGN_OR_RETURN(ProducerIdentity identity, log.InitProducer("shipper"));
  ASSIGN_OR_RETURN(std::vector<NumberedBatch> unacknowledged, UnshippedOrders(log, identity));
  while (!unacknowledged.empty()) {
    bool refused = false;
    for (const NumberedBatch& batch : std::exchange(unacknowledged, {})) {
      const Record record = {.value = batch.item};
      absl::Status sent = log.Append(identity, Shipments(), batch.sequence, {record}).status();
      if (sent.ok()) continue;
      const Error error = ErrorOf(sent);
      if (RemedyFor(sent) != Remedy::kRetry && error != Error::kOutOfOrderSequence) return sent;
      if (error != Error::kOutcomeUnknown) refused = true;
      unacknowledged.push_back(batch);
    }
    if (refused && !mended) {
      ASSIGN_OR_RETURN(identity, log.InitProducer());
      Sequence next = 0;
      for (NumberedBatch& batch : unacknowledged) batch.sequence = next++;
    }
  }
  return absl::OkStatus();
}

}  // namespace

Case InFlightRecordsOutliveRebalance(bool mended) { return Shipping(ShipThroughBuffer, mended); }

Case CommitSplitsOutputFromOffset(bool mended) {
  return Shipping(ShipInParallel, mended, /*partitions=*/2);
}

Case ErrorHandlerCommitsBatchPrefix(bool mended) { return Shipping(ShipWithErrorHandler, mended); }

Case SequencesResetWithBatchInDoubt(bool mended) { return Shipping(ShipIdempotently, mended); }

}  // namespace oncelog::field::streams
