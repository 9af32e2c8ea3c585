// Appending batches: checks, dedup, and encoding into the journal.
#ifndef ONCELOG_ENGINE_WRITE_APPENDER_H_
#define ONCELOG_ENGINE_WRITE_APPENDER_H_

#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "engine/store.h"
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

// Thread-safe.
class Appender {
 public:
  using Outcome = Pending<absl::StatusOr<Appended>>;

  // `reclaim` frees what it can, for an append that finds the disk full.
  Appender(Store& store, std::function<void()> reclaim)
      : store_(store), reclaim_(std::move(reclaim)) {}

  // Waits for the log's durability, except inside a transaction.
  absl::StatusOr<Appended> Append(const Batch& batch);
  void AppendAsync(const Batch& batch, Callback<absl::StatusOr<Appended>> done);
  // For a Producer, which waits later. The batch can be read once the journal is synced up to
  // `readable_at`. Errors: those of a batch that was refused.
  absl::StatusOr<Outcome> Submit(const Batch& batch, Position& readable_at);

 private:
  struct Attempt;
  absl::Status Try(WriteAccess& log, Attempt& attempt);
  absl::Status OnRefusal(WriteAccess& log, Attempt& attempt, absl::Status refusal);

  Store& store_;
  const std::function<void()> reclaim_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_APPENDER_H_
