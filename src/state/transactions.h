// Transactional ids, and the transactions that are open under them.
#ifndef ONCELOG_STATE_TRANSACTIONS_H_
#define ONCELOG_STATE_TRANSACTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "base/ids.h"
#include "format/events.h"
#include "oncelog/internal/id_map.h"

namespace oncelog::state {

// Whoever last initialised a transactional id.
struct Holder {
  std::string transactional_id = {};
  Epoch epoch = {};
  Duration timeout = {};
  Timestamp last_used = {};
  std::optional<TransactionId> open = {};
  std::optional<std::pair<TransactionId, format::Outcome>> last = {};

  // Whether an heir aborted a transaction of this epoch, and then failed to take over. Epochs and
  // transaction ids come from one counter.
  bool is_fenced() const {
    return last && last->second == format::Outcome::kFenced &&
           NumberOf(last->first) > NumberOf(epoch);
  }

  static auto Fields(auto& self) {
    return std::tie(self.transactional_id, self.epoch, self.timeout, self.last_used, self.open,
                    self.last);
  }
};

// It holds no records, so its size in memory does not depend on them.
struct Transaction {
  ProducerId producer = {};
  Timestamp started = {};
  bool prepared = false;
  absl::btree_map<format::StreamId, Offset> first_offsets = {};
  std::vector<std::string> groups = {};  // Those in which it has offsets pending.
  std::map<std::string, std::optional<std::string>, std::less<>> bookmarks = {};
  // How many of those the log lacks, and State's count of changes to its names when that was
  // found. Not stored.
  mutable std::size_t new_bookmarks = 0;
  mutable std::uint64_t new_bookmarks_as_of = 0;

  static auto Fields(auto& self) {
    return std::tie(self.producer, self.started, self.prepared, self.first_offsets, self.groups,
                    self.bookmarks);
  }
};

class Transactions {
 public:
  const std::map<ProducerId, Holder>& holders() const { return holders_; }
  const std::map<TransactionId, Transaction>& open() const { return open_; }

  // Null or none if there is none.
  const Holder* FindHolder(ProducerId producer) const;
  std::optional<ProducerId> ProducerOf(std::string_view transactional_id) const;
  const Transaction* FindOpen(TransactionId id) const;
  Transaction* FindOpen(TransactionId id);
  std::optional<format::Outcome> OutcomeOf(TransactionId id) const;

  bool Apply(const format::InitHolder& event);
  bool Apply(const format::Begin& event);
  // Takes the memory for the next `count` ends.
  void MakeRoomForEnds(std::size_t count) { outcomes_.MakeRoom(count); }
  // The transaction must be open.
  void Apply(const format::End& event);
  // False if the producer has a transaction open.
  bool Retire(ProducerId producer);

  static auto Fields(auto& self) { return std::tie(self.holders_, self.open_); }
  // After decoding: rebuilds the lookups. False if the parts contradict each other.
  bool Relink();

 private:
  void ForgetOutcomeOf(const Holder& holder);

  std::map<ProducerId, Holder> holders_;
  std::map<TransactionId, Transaction> open_;
  std::map<std::string, ProducerId, std::less<>> by_name_;
  internal::IdMap<TransactionId, format::Outcome> outcomes_;
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_TRANSACTIONS_H_
