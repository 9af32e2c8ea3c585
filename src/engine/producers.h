// The identities that make appends idempotent.
#ifndef ONCELOG_SRC_ENGINE_PRODUCERS_H_
#define ONCELOG_SRC_ENGINE_PRODUCERS_H_

#include <string_view>

#include "engine/completions.h"
#include "engine/core.h"
#include "engine/id_supply.h"
#include "engine/transactions.h"

namespace oncelog::engine {

// The public calls are as Log's.
class Producers {
 public:
  Producers(Core& core, IdSupply& ids, const Transactions& transactions, Completions& completions)
      : core_(core), ids_(ids), transactions_(transactions), completions_(completions) {}

  // An empty name gives an anonymous producer.
  absl::StatusOr<ProducerIdentity> Init(std::string_view name);
  void InitAsync(std::string_view name, Callback<ProducerIdentity> done);
  absl::Status Close(ProducerIdentity producer);
  absl::StatusOr<Sequence> NextSequence(ProducerIdentity producer, const TopicPartition& partition);
  void NextSequenceAsync(ProducerIdentity producer, const TopicPartition& partition,
                         Callback<Sequence> done);

  // With the lock: the error for an identity that the dedup table does not have.
  absl::Status WhyUnknown(ProducerIdentity producer) const;

 private:
  // These need the lock, and their answers may not be durable yet.
  absl::StatusOr<ProducerIdentity> FindOrOpen(std::string_view name);
  absl::StatusOr<Sequence> Expected(ProducerIdentity producer,
                                    const TopicPartition& partition) const;

  Core& core_;
  IdSupply& ids_;
  const Transactions& transactions_;
  Completions& completions_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_SRC_ENGINE_PRODUCERS_H_
