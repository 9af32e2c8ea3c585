// Transactions from Init() to their end.
#ifndef ONCELOG_ENGINE_WRITE_TRANSACTIONS_H_
#define ONCELOG_ENGINE_WRITE_TRANSACTIONS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "engine/store.h"

namespace oncelog::engine {

// These are as TransactionManager's calls.
absl::StatusOr<ProducerIdentity> InitHolder(Store& store, std::string_view transactional_id,
                                            Duration timeout);
absl::StatusOr<TransactionId> Begin(Store& store, ProducerIdentity producer);
absl::Status SetBookmark(Store& store, TransactionId id, std::string_view name,
                         std::string_view value);
absl::Status Prepare(Store& store, TransactionId id);
absl::Status Commit(Store& store, TransactionId id);
void CommitAsync(Store& store, TransactionId id, Callback<absl::Status> done);
absl::Status Abort(Store& store, TransactionId id);
absl::StatusOr<TransactionState> StateOf(Store& store, TransactionId id);
std::vector<TransactionInfo> ListOpen(Store& store);

// Errors: also kInvalidState if it is.
absl::Status AbortUnlessPrepared(Store& store, TransactionId id);

// The producer's open transaction, if any. Errors: kFenced; kUnknownProducer.
absl::StatusOr<std::optional<TransactionId>> OpenOf(Store& store, ProducerIdentity producer);

// Aborts those whose deadline is `now` or earlier, and returns when to look again.
absl::StatusOr<os::Instant> AbortOverdue(Store& store, os::Instant now);

// OK if Init() gave this identity, and has given no newer one for its id.
absl::Status CheckHolder(const ReadAccess& log, ProducerIdentity producer);
// OK if the transaction takes more records, offsets and bookmarks.
absl::Status CheckWritable(WriteAccess& log, TransactionId id);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_TRANSACTIONS_H_
