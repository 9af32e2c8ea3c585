#include "engine/producers.h"

#include <string>
#include <utility>

#include "base/checks.h"
#include "base/ids.h"
#include "base/shortage.h"
#include "oncelog/limits.h"
#include "state/rules.h"

namespace oncelog::engine {

absl::StatusOr<ProducerIdentity> Producers::FindOrOpen(std::string_view name) {
  const auto& named = core_.state->named_producers();
  if (const auto found = named.find(name); found != named.end())
    return ProducerIdentity{found->second};
  RETURN_IF_ERROR(CheckLimit(core_.state->producers().size() + 1, limits::kProducers, "producers",
                             "close those that are no longer used"));
  const ProducerId id{ids_.next()};
  RETURN_IF_ERROR(
      core_.Write(format::OpenProducer{id, std::string(name), core_.clock().WallTime()}));
  return ProducerIdentity{id};
}

absl::StatusOr<ProducerIdentity> Producers::Init(std::string_view name) {
  Lock lock;
  RETURN_IF_ERROR(ids_.Enter(lock));
  ASSIGN_OR_RETURN(const ProducerIdentity producer, FindOrOpen(name));
  RETURN_IF_ERROR(core_.Acknowledge(lock));
  return producer;
}

void Producers::InitAsync(std::string_view name, Callback<ProducerIdentity> done) {
  if (core_.environment.interceptor) return done(OrOutOfMemory([&] { return Init(name); }));
  Lock lock;
  const auto producer = OrOutOfMemory([&]() -> absl::StatusOr<ProducerIdentity> {
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
    RETURN_IF_ERROR(completions_.CheckRoom());
    RETURN_IF_ERROR(ids_.TopUp());
    return FindOrOpen(name);
  });
  if (producer.ok() && (!core_.IsAcknowledged() || !ids_.IsSafe(NumberOf(producer->id)))) {
    return completions_.Add(std::move(done), producer);
  }
  if (lock) lock.unlock();
  done(producer);
}

absl::Status Producers::Close(ProducerIdentity producer) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const state::Holder* holder = core_.state->transactions().FindHolder(producer.id);
  if (holder != nullptr && holder->epoch > producer.epoch) return state::FencedProducer(producer);
  if (holder != nullptr ? holder->epoch == producer.epoch : core_.state->IsRegistered(producer)) {
    if (holder != nullptr && holder->open) {
      return Fail(Error::kInvalidState,
                  "producer %d has transaction %d; commit or abort that first",
                  NumberOf(producer.id), NumberOf(*holder->open));
    }
    RETURN_IF_ERROR(core_.Write(format::RetireProducers{{producer.id}}));
  }
  return core_.Acknowledge(lock);
}

absl::StatusOr<Sequence> Producers::Expected(ProducerIdentity producer,
                                             const TopicPartition& partition) const {
  ASSIGN_OR_RETURN(const state::PartitionRef found, core_.state->topics().Require(partition));
  if (!core_.state->IsRegistered(producer)) return WhyUnknown(producer);
  return core_.state->producers().Check(found->stream, {producer}).expected;
}

absl::StatusOr<Sequence> Producers::NextSequence(ProducerIdentity producer,
                                                 const TopicPartition& partition) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  ASSIGN_OR_RETURN(const Sequence next, Expected(producer, partition));
  RETURN_IF_ERROR(core_.Confirm(lock));
  return next;
}

void Producers::NextSequenceAsync(ProducerIdentity producer, const TopicPartition& partition,
                                  Callback<Sequence> done) {
  if (core_.environment.interceptor) {
    return done(OrOutOfMemory([&] { return NextSequence(producer, partition); }));
  }
  Lock lock;
  const auto next = OrOutOfMemory([&]() -> absl::StatusOr<Sequence> {
    RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
    if (!core_.IsAcknowledged()) RETURN_IF_ERROR(completions_.CheckRoom());
    return Expected(producer, partition);
  });
  if (next.ok() && !core_.IsAcknowledged()) return completions_.Add(std::move(done), next);
  if (lock) lock.unlock();
  done(next);
}

absl::Status Producers::WhyUnknown(ProducerIdentity producer) const {
  if (core_.state->transactions().FindHolder(producer.id) == nullptr)
    return state::UnknownProducer(producer);
  RETURN_IF_ERROR(transactions_.CheckHolder(producer));
  return Fail(Error::kInvalidState,
              "producer %d belongs to a transactional id; append through TransactionManager, or "
              "get an identity from InitProducer()",
              NumberOf(producer.id));
}

}  // namespace oncelog::engine
