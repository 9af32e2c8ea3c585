// When each transaction that is open and not prepared times out. None of it is stored.
#ifndef ONCELOG_ENGINE_DEADLINES_H_
#define ONCELOG_ENGINE_DEADLINES_H_

#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "base/hash_map.h"
#include "base/ids.h"
#include "os/clock.h"

namespace oncelog::engine {

class Deadlines {
 public:
  // A transaction that recovery found open is overdue from the start.
  static constexpr os::Instant kRecovered = os::Instant::min();
  struct Lifetime {
    os::Instant begun = kRecovered;
    os::Instant deadline = kRecovered;
  };

  // Null if it is prepared, or has ended.
  const Lifetime* Find(TransactionId id) const {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? &found->second : nullptr;
  }
  os::Instant next() const { return by_time_.empty() ? os::kNever : by_time_.begin()->first; }
  std::optional<TransactionId> FirstOverdue(os::Instant now) const {
    if (by_time_.empty() || next() > now) return std::nullopt;
    return by_time_.begin()->second;
  }

  void MakeRoom() { by_id_.MakeRoom(); }
  void Add(TransactionId id, Lifetime lifetime) {
    by_id_[id] = lifetime;
    by_time_.emplace(lifetime.deadline, id);
  }
  void Remove(TransactionId id) {
    if (const auto entry = by_id_.extract(id)) by_time_.erase({entry.mapped().deadline, id});
  }

 private:
  HashMap<TransactionId, Lifetime, internal::IdHash> by_id_;
  absl::btree_set<std::pair<os::Instant, TransactionId>> by_time_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_DEADLINES_H_
