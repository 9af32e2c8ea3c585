#include "oncelog/transaction_manager.h"

#include <utility>

#include "embedded/visit.h"
#include "engine/open/engine.h"
#include "engine/write/group_offsets.h"
#include "engine/write/transactions.h"

namespace oncelog {

using embedded::Visit;

absl::StatusOr<ProducerIdentity> TransactionManager::Init(std::string_view transactional_id,
                                                          const TransactionOptions& options) {
  const Visit visit(*engine_);
  return engine::InitHolder(engine_->store, transactional_id, options.timeout);
}

absl::StatusOr<TransactionId> TransactionManager::Begin(ProducerIdentity producer) {
  const Visit visit(*engine_);
  return engine::Begin(engine_->store, producer);
}

absl::StatusOr<Appended> TransactionManager::Append(TransactionId transaction,
                                                    const TopicPartition& partition,
                                                    Sequence first_sequence,
                                                    absl::Span<const Record> records) {
  const Visit visit(*engine_);
  return engine_->appender.Append({partition, nullptr, &transaction, first_sequence, records});
}

absl::Status TransactionManager::AddOffsets(TransactionId transaction, std::string_view group,
                                            const Offsets& offsets) {
  const Visit visit(*engine_);
  return engine_->store.Perform({.kind = engine::Request::Kind::kCommitOffsets,
                                 .transaction = transaction,
                                 .name = group,
                                 .offsets = &offsets},
                                engine::AddOffsets, transaction, group, offsets);
}

absl::Status TransactionManager::SetBookmark(TransactionId transaction, std::string_view name,
                                             std::string_view value) {
  const Visit visit(*engine_);
  return engine::SetBookmark(engine_->store, transaction, name, value);
}

absl::Status TransactionManager::Prepare(TransactionId transaction) {
  const Visit visit(*engine_);
  return engine::Prepare(engine_->store, transaction);
}

absl::Status TransactionManager::Commit(TransactionId transaction) {
  const Visit visit(*engine_);
  return engine::Commit(engine_->store, transaction);
}

void TransactionManager::CommitAsync(TransactionId transaction,
                                     absl::AnyInvocable<void(absl::Status)> done) {
  const Visit visit(*engine_);
  engine::CommitAsync(engine_->store, transaction, std::move(done));
}

absl::Status TransactionManager::Abort(TransactionId transaction) {
  const Visit visit(*engine_);
  return engine::Abort(engine_->store, transaction);
}

absl::StatusOr<TransactionState> TransactionManager::StateOf(TransactionId transaction) const {
  const Visit visit(*engine_);
  return engine::StateOf(engine_->store, transaction);
}

std::vector<TransactionInfo> TransactionManager::ListOpen() const {
  const Visit visit(*engine_);
  return engine::ListOpen(engine_->store);
}

absl::StatusOr<Offsets> TransactionManager::StableOffsets(std::string_view group) const {
  const Visit visit(*engine_);
  absl::StatusOr<Offsets> offsets = engine_->store.Query(engine::StableOffsets, group).Await();
  if (offsets.ok()) engine_->context.Tell({.group = group, .offsets = &*offsets});
  return offsets;
}

}  // namespace oncelog
