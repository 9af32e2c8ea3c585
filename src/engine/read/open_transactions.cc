#include "engine/read/open_transactions.h"

#include <utility>

namespace oncelog::engine {

void OpenTransactions::Note(const storage::Scanner& scanner) {
  // Reading past so many offsets of others costs about as much as starting anew.
  constexpr Offset kWidestGap = 32;
  if (!scanner.at_batch()) {
    stretches_.erase(scanner.end().transaction);
    return;
  }
  const format::BatchHead& batch = scanner.batch();
  // None was open before it. Any that is left had its abort cleaned away before the reader came.
  if (batch.stable == batch.first && !stretches_.empty()) stretches_ = {};
  if (!batch.transaction) return;
  std::vector<Stretch>& own = stretches_[*batch.transaction];
  if (own.empty() || batch.first - own.back().end > kWidestGap) {
    own.push_back({.first = batch.first, .location = scanner.location()});
  }
  own.back().end = batch.end;
}

void OpenTransactions::Prepend(const OpenTransactions& earlier) {
  for (const auto& [id, before] : earlier.stretches_) {
    std::vector<Stretch>& own = stretches_[id];
    own.insert(own.begin(), before.begin(), before.end());
  }
  since_ = earlier.since_;
}

std::vector<OpenTransactions::Stretch> OpenTransactions::Take(TransactionId id,
                                                              const format::Marker& marker) {
  auto known = stretches_.extract(id);
  if (known && known.mapped().front().first == marker.first()) return std::move(known.mapped());
  return {{marker.first(), marker.offset}};  // Its first batch is gone, as after a salvage.
}

}  // namespace oncelog::engine
