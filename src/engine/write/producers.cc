#include "engine/write/producers.h"

#include <string>

#include "base/checks.h"
#include "base/ids.h"
#include "engine/write/transactions.h"
#include "oncelog/limits.h"
#include "state/rules.h"

namespace oncelog::engine {

absl::StatusOr<ProducerIdentity> InitProducer(WriteAccess& log,
                                              std::optional<std::string_view> name) {
  if (name) RETURN_IF_ERROR(CheckName(*name, "producer's name"));
  const auto& named = log.state().named_producers();
  const auto found = name ? named.find(*name) : named.end();
  if (found == named.end()) {
    RETURN_IF_ERROR(CheckLimit(log.state().producers().size() + 1, limits::kProducers, "producers",
                               "close those that are no longer used"));
  }
  // Also for a known name, whose id may come from a block that is not synced yet.
  ASSIGN_OR_RETURN(const std::int64_t next, log.NextId());
  if (found != named.end()) return ProducerIdentity{found->second};
  const ProducerId id{next};
  RETURN_IF_ERROR(log.Write(
      format::OpenProducer{id, std::string(name.value_or("")), log.context().clock().WallTime()}));
  return ProducerIdentity{id};
}

absl::Status CloseProducer(WriteAccess& log, ProducerIdentity producer) {
  const state::Holder* holder = log.state().transactions().FindHolder(producer.id);
  if (holder != nullptr && holder->epoch > producer.epoch) return state::FencedProducer(producer);
  const bool is_live =
      holder != nullptr ? holder->epoch == producer.epoch : log.state().IsRegistered(producer);
  if (!is_live) return absl::OkStatus();
  if (holder != nullptr && holder->open) {
    return Fail(Error::kInvalidState, "producer %d has transaction %d; commit or abort that first",
                NumberOf(producer.id), NumberOf(*holder->open));
  }
  return log.Write(format::RetireProducers{{producer.id}});
}

absl::StatusOr<Sequence> NextSequence(ReadAccess& log, ProducerIdentity producer,
                                      const TopicPartition& partition) {
  ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
  if (!log.state().IsRegistered(producer)) return WhyUnknown(log, producer);
  return log.state().producers().Check(found->stream, {producer}).expected;
}

absl::Status WhyUnknown(const ReadAccess& log, ProducerIdentity producer) {
  if (log.state().transactions().FindHolder(producer.id) == nullptr) {
    return state::UnknownProducer(producer);
  }
  RETURN_IF_ERROR(CheckHolder(log, producer));
  return Fail(Error::kInvalidState,
              "producer %d belongs to a transactional id; append through TransactionManager, or "
              "get an identity from InitProducer()",
              NumberOf(producer.id));
}

}  // namespace oncelog::engine
