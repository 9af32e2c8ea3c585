#include "state/transactions.h"

#include <algorithm>

#include "base/shortage.h"

namespace oncelog::state {

const Holder* Transactions::FindHolder(ProducerId producer) const {
  const auto found = holders_.find(producer);
  return found == holders_.end() ? nullptr : &found->second;
}

std::optional<ProducerId> Transactions::ProducerOf(std::string_view transactional_id) const {
  const auto found = by_name_.find(transactional_id);
  if (found == by_name_.end()) return std::nullopt;
  return found->second;
}

const Transaction* Transactions::FindOpen(TransactionId id) const {
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : &found->second;
}

Transaction* Transactions::FindOpen(TransactionId id) {
  return const_cast<Transaction*>(std::as_const(*this).FindOpen(id));
}

std::optional<format::Outcome> Transactions::OutcomeOf(TransactionId id) const {
  const format::Outcome* found = outcomes_.Find(id);
  if (found == nullptr) return std::nullopt;
  return *found;
}

bool Transactions::Apply(const format::InitHolder& event) {
  const auto [named, added] = by_name_.try_emplace(event.transactional_id, event.producer.id);
  if (named->second != event.producer.id || added == holders_.contains(event.producer.id)) {
    return false;
  }
  Holder& holder = holders_[event.producer.id];
  holder.transactional_id = event.transactional_id;
  holder.epoch = event.producer.epoch;
  holder.timeout = event.timeout;
  holder.last_used = event.time;
  return true;
}

bool Transactions::Apply(const format::Begin& event) {
  const auto holder = holders_.find(event.producer);
  if (holder == holders_.end() || holder->second.open) return false;
  holder->second.open = event.transaction;
  return open_.try_emplace(event.transaction, Transaction{event.producer, event.time}).second;
}

void Transactions::Apply(const format::End& event) {
  const auto ended = open_.find(event.transaction);
  Holder& holder = holders_[ended->second.producer];
  outcomes_.FindOrAdd(event.transaction) = event.outcome;
  ForgetOutcomeOf(holder);
  holder.last = {event.transaction, event.outcome};
  holder.last_used = event.time;
  holder.open.reset();
  open_.erase(ended);
}

bool Transactions::Retire(ProducerId producer) {
  const auto found = holders_.find(producer);
  if (found == holders_.end()) return true;
  if (found->second.open) return false;
  ForgetOutcomeOf(found->second);
  by_name_.erase(found->second.transactional_id);
  holders_.erase(found);
  return true;
}

// Without memory for a smaller table, the outcomes stay in the one that they have.
void Transactions::ForgetOutcomeOf(const Holder& holder) {
  if (holder.last) HadMemoryFor([&] { outcomes_.Erase(holder.last->first); });
}

bool Transactions::Relink() {
  for (const auto& [producer, holder] : holders_) {
    if (!by_name_.try_emplace(holder.transactional_id, producer).second) return false;
    if (holder.last) outcomes_.FindOrAdd(holder.last->first) = holder.last->second;
    if (holder.open && !open_.contains(*holder.open)) return false;
  }
  return std::all_of(open_.begin(), open_.end(), [&](const auto& entry) {
    const Holder* holder = FindHolder(entry.second.producer);
    return holder != nullptr && holder->open == entry.first;
  });
}

}  // namespace oncelog::state
