// Appending batches: checks, dedup, and encoding into the journal.
#ifndef ONCELOG_ENGINE_WRITER_H_
#define ONCELOG_ENGINE_WRITER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "engine/cleaner.h"
#include "engine/completions.h"
#include "engine/core.h"
#include "engine/producers.h"
#include "engine/transactions.h"
#include "format/records.h"

namespace oncelog::engine {

// Records that a Producer has encoded ahead.
struct Encoded {
  std::string_view bytes = {};
  format::RecordsSummary summary = {};
  std::optional<Compression> codec = {};  // None: as the topic says.
  StreamId stream = 0;                    // The partition must still be this one.
};

// One batch to append. It has at most one of `producer` and `transaction`, and either `records` or
// `encoded`.
struct Batch {
  const TopicPartition& to;
  const ProducerIdentity* producer;
  const TransactionId* transaction;
  Sequence sequence;
  absl::Span<const Record> records;
  const Encoded* encoded = nullptr;
};

class Writer {
 public:
  Writer(Core& core, const Producers& producers, Transactions& transactions,
         Completions& completions, Cleaner& cleaner)
      : core_(core),
        producers_(producers),
        transactions_(transactions),
        completions_(completions),
        cleaner_(cleaner) {}

  // Waits for the log's durability, except inside a transaction.
  absl::StatusOr<Appended> Append(const Batch& batch);
  void AppendAsync(const Batch& batch, Callback<Appended> done);
  // Leaves it to the caller to wait for `end`.
  absl::StatusOr<Appended> AppendUnacknowledged(const Batch& batch, Position& end);

 private:
  struct Body;

  // On success the lock is held. Unless `may_wait`, it refuses where it would have to wait.
  absl::Status Submit(Lock& lock, const Batch& batch, bool may_wait, Appended& appended);
  absl::Status EnterFor(Lock& lock, const Batch& batch, const Body& body, bool may_wait,
                        state::PartitionRef& partition);
  absl::Status Store(const Batch& batch, const Body& body, const state::PartitionRef& partition,
                     Appended& appended);
  absl::Status Deduplicate(const Batch& batch, const Body& body, format::BatchHead& head,
                           Appended& appended);
  absl::Status MakeRoomForBatch(std::size_t size);

  Core& core_;
  const Producers& producers_;
  Transactions& transactions_;
  Completions& completions_;
  Cleaner& cleaner_;
  const std::uint64_t max_bytes_ = core_.options.max_bytes.value_or(INT64_MAX);
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITER_H_
