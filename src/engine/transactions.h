// Transactions from Init() to their end, as TransactionManager describes them.
#ifndef ONCELOG_ENGINE_TRANSACTIONS_H_
#define ONCELOG_ENGINE_TRANSACTIONS_H_

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/types/span.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "engine/completions.h"
#include "engine/core.h"
#include "engine/id_supply.h"

namespace oncelog::engine {

class Transactions {
 public:
  Transactions(Core& core, IdSupply& ids, Completions& completions)
      : core_(core), ids_(ids), completions_(completions) {}

  absl::StatusOr<ProducerIdentity> Init(std::string_view transactional_id, Duration timeout);
  absl::StatusOr<TransactionId> Begin(ProducerIdentity producer);
  absl::Status SetBookmark(TransactionId id, std::string_view name, std::string_view value);
  absl::Status Prepare(TransactionId id);
  absl::Status Commit(TransactionId id);
  void CommitAsync(TransactionId id, StatusCallback done);
  absl::Status Abort(TransactionId id);
  absl::StatusOr<TransactionState> StateOf(TransactionId id);
  std::vector<TransactionInfo> ListOpen();

  // The producer's open transaction, if any. Errors: kFenced; kUnknownProducer.
  absl::StatusOr<std::optional<TransactionId>> OpenOf(ProducerIdentity producer);

  // Aborts those whose deadline is `now` or earlier, and returns when to look again.
  absl::StatusOr<os::Instant> AbortOverdue(os::Instant now);

  // After recovery: all that are open and not prepared are overdue.
  void DoomRecovered();

  // With the lock:

  // OK if Init() gave this identity, and has given no newer one for its id.
  absl::Status CheckHolder(ProducerIdentity producer) const;
  std::optional<Duration> OldestAge() const;
  // OK if the transaction takes more records, offsets and bookmarks.
  absl::Status CheckWritable(TransactionId id);
  // Aborts open transactions, and then writes the event that was the reason. After kUnavailable it
  // has aborted none. Nor has it after kDiskFull, unless the journal's blocks are shared with a
  // copy or snapshot: then some may stay aborted, though the reason is not written.
  absl::Status AbortFor(const format::Event& reason, absl::Span<const TransactionId> ids,
                        format::Outcome outcome);

 private:
  struct Lifetime {
    os::Instant begun;
    os::Instant deadline;
  };
  static constexpr os::Instant kRecovered = os::Instant::min();

  absl::StatusOr<ProducerIdentity> TakeOver(std::string_view transactional_id, Duration timeout);
  std::optional<format::Outcome> OutcomeOf(TransactionId id) const;
  // Aborts it if it is overdue, and says how. A full disk may leave it open, yet it never commits.
  std::optional<format::Outcome> Expire(TransactionId id, os::Instant now);
  // Ends an open transaction.
  absl::Status End(TransactionId id, format::Outcome outcome);
  void ClearDeadline(TransactionId id);
  // `sync` is set if the answer must first be safe from a power cut in either mode.
  absl::Status Decide(TransactionId id, format::Outcome wanted, bool& sync);
  absl::Status Finish(TransactionId id, format::Outcome wanted);
  // Whether a power cut could still undo a Prepare(), or the end of a prepared transaction.
  bool TwoPhaseIsUnsynced() const;

  Core& core_;
  IdSupply& ids_;
  Completions& completions_;
  // Of exactly those that are open and not prepared.
  HashMap<TransactionId, Lifetime, internal::IdHash> running_;
  absl::btree_set<std::pair<os::Instant, TransactionId>> by_deadline_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_TRANSACTIONS_H_
