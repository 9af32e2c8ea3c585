// Transactions for a host whose own clients hold the ids and sequences. Producer is the simpler
// way.
#ifndef ONCELOG_TRANSACTION_MANAGER_H_
#define ONCELOG_TRANSACTION_MANAGER_H_

#include <chrono>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/export.h"
#include "oncelog/record.h"
#include "oncelog/types.h"

namespace oncelog {
namespace engine {
class Engine;
}

struct TransactionOptions {
  // From Begin() to the automatic abort, on the monotonic clock. Must be positive.
  Duration timeout = std::chrono::seconds(60);
};

enum class TransactionState {
  kOpen,
  kPrepared,
  kCommitted,
  kAborted,
  // Only each transactional id's last outcome is kept. It may have gone either way.
  kForgotten,
};

struct TransactionInfo {
  TransactionId id = {};
  std::string transactional_id = {};
  TransactionState state = TransactionState::kOpen;
  Timestamp started = {};
  std::vector<TopicPartition> partitions = {};  // Those that it has records in, sorted.
};

// Thread-safe. It belongs to its Log, and its calls share the errors listed there.
//
// Every call names its transaction, so a late one cannot touch the next. On a transaction that has
// ended, a call gives kFenced if Init() ended it, kTransactionAborted if it was otherwise aborted,
// and kInvalidState if it was committed or is forgotten. Any other refusal leaves it open.
class ONCELOG_API TransactionManager {
 public:
  TransactionManager(const TransactionManager&) = delete;
  TransactionManager& operator=(const TransactionManager&) = delete;

  // Fences earlier holders of the id and aborts their transaction, unless it is prepared.
  absl::StatusOr<ProducerIdentity> Init(std::string_view transactional_id,
                                        const TransactionOptions& options = {});

  // Errors: kFenced; kUnknownProducer if the id expired; kInvalidState while the id has an open or
  // prepared transaction, or for an identity that Init() did not give.
  absl::StatusOr<TransactionId> Begin(ProducerIdentity producer);

  // As Log::Append(), but it does not wait for the disk: the commit does. Sequences start at 0 in
  // each transaction and partition.
  absl::StatusOr<Appended> Append(TransactionId transaction, const TopicPartition& partition,
                                  Sequence first_sequence, absl::Span<const Record> records);

  // Sets the group's offsets if the transaction commits. It does not check who holds the
  // partitions. Errors: kUnknownTopic; kInvalidArgument for a negative offset.
  absl::Status AddOffsets(TransactionId transaction, std::string_view group,
                          const Offsets& offsets);

  // As Producer::SetBookmark().
  absl::Status SetBookmark(TransactionId transaction, std::string_view name,
                           std::string_view value);

  // Two-phase commit: from here the transaction outlives timeouts, Init() and restarts, and takes
  // only Commit() or Abort(). These and Prepare() survive a power cut in both durability modes.
  // Repeatable.
  absl::Status Prepare(TransactionId transaction);

  // Makes everything in the transaction durable and visible at one instant, with one sync.
  // Repeatable, also after a restart or Init(): it gives the true outcome.
  absl::Status Commit(TransactionId transaction);

  // Commit() without waiting for the disk; `done` runs as for Log::AppendAsync().
  void CommitAsync(TransactionId transaction, absl::AnyInvocable<void(absl::Status)> done);

  // Repeatable, and succeeds if the transaction was already aborted for any reason.
  absl::Status Abort(TransactionId transaction);

  // That it is prepared, or how a prepared one ended, is safe from a power cut in both modes,
  // except through a read-only opener of a kProcessKill log, which cannot sync.
  absl::StatusOr<TransactionState> StateOf(TransactionId transaction) const;

  // The open and prepared transactions, oldest first. Empty once the log is closed. Which are
  // prepared is as safe as with StateOf(), but only that call can report that the disk has failed.
  // Also empty where calls that only read give kIo. A lack of memory is std::bad_alloc.
  std::vector<TransactionInfo> ListOpen() const;

  // The offsets to resume a group's work from: as Backend::CommittedOffsets(), but kUnavailable
  // while an open or prepared transaction could still change them.
  absl::StatusOr<Offsets> StableOffsets(std::string_view group) const;

 private:
  friend class Log;
  explicit TransactionManager(const std::shared_ptr<engine::Engine>& engine) : engine_(engine) {}

  const std::shared_ptr<engine::Engine>& engine_;
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, TransactionState state);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const TransactionInfo& info);

}  // namespace oncelog

#endif  // ONCELOG_TRANSACTION_MANAGER_H_
