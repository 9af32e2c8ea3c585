// All that a log knows apart from its records. It changes only by Apply(), with frames that are in
// the journal, so replaying them gives the same state. It knows no lock, clock or file.
#ifndef ONCELOG_STATE_STATE_H_
#define ONCELOG_STATE_STATE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/ids.h"
#include "format/batch.h"
#include "format/events.h"
#include "oncelog/internal/id_map.h"
#include "oncelog/producer_state_table.h"
#include "state/groups.h"
#include "state/ids.h"
#include "state/lineage.h"
#include "state/topics.h"
#include "state/transactions.h"

namespace oncelog::state {

class State {
 public:
  template <typename T>
  using ByName = std::map<std::string, T, std::less<>>;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  const Ids& ids() const { return ids_; }
  const Topics& topics() const { return topics_; }
  const Groups& groups() const { return groups_; }
  const Transactions& transactions() const { return transactions_; }
  const ProducerStateTable& producers() const { return producers_; }
  const ByName<ProducerId>& named_producers() const { return named_producers_; }
  const ByName<std::string>& bookmarks() const { return bookmarks_; }
  const Lineage& lineage() const { return lineage_; }
  // Null for a producer without a name.
  const std::string* NameOf(ProducerId producer) const { return producer_names_.Find(producer); }
  bool IsNamed(ProducerId producer) const { return NameOf(producer) != nullptr; }
  // The producers last used before `time`, among one of `parts` shares of them all.
  std::vector<ProducerId> IdleProducers(Timestamp time, std::size_t part, std::size_t parts) const {
    return producers_.IdleSince(time, part, parts);
  }
  // What dedup knows of an open transaction.
  std::optional<ProducerStateTable::Entry> SequencesOf(TransactionId id) const {
    return in_transactions_.Find(AsProducer(id).id);
  }

  bool IsRegistered(ProducerIdentity producer) const {
    return producers_.Check(0, {producer}).verdict == ProducerStateTable::Verdict::kAppend;
  }

  // A batch as the dedup table sees it. A transaction counts as a producer of its own there.
  static BatchStamp StampOf(const format::BatchHead& batch) {
    return {batch.transaction ? AsProducer(*batch.transaction) : *batch.producer, batch.sequence,
            batch.count, batch.fingerprint};
  }

  // For a batch that has a producer or a transaction.
  ProducerStateTable::Decision Judge(const format::BatchHead& batch) const {
    return (batch.transaction ? in_transactions_ : producers_).Check(batch.stream, StampOf(batch));
  }

  // Whether the event, which is yet to be applied, prepares a transaction or ends a prepared one.
  bool IsTwoPhase(const format::Event& event) const;

  // kTooLarge if the open transaction's commit would then pass limits::kBookmarks.
  absl::Status CheckRoomForBookmark(TransactionId id, std::string_view name) const;

  // The event that ends the open transaction `id`.
  format::End DecideEnd(TransactionId id, format::Outcome outcome, Timestamp now) const;

  // Grows the tables that Apply() will add to, so that a lack of memory for that shows before the
  // frame is stored. It changes nothing that can be seen.
  void MakeRoomFor(const format::Event& event);
  void MakeRoomFor(const format::BatchHead& batch) {
    if ((batch.producer || batch.transaction) && batch.sequence == 0) [[unlikely]] {
      (batch.transaction ? in_transactions_ : producers_).MakeRoomFor(StampOf(batch).producer.id);
    }
  }
  void MakeRoomForEnds(std::size_t count) { transactions_.MakeRoomForEnds(count); }

  // For a batch that was decided against this state.
  void Apply(const format::BatchHead& batch, Partition& partition) {
    partition.end = batch.end;
    partition.max_time = batch.max_time;
    if (batch.producer) {
      producers_.Apply(batch.stream, StampOf(batch), batch.first, batch.append_time);
    } else if (batch.transaction) {
      Enrol(batch, partition);
    }
  }

  // False if the frame cannot follow this state, which is then of no further use.
  [[nodiscard]] bool Apply(const format::BatchHead& batch);
  [[nodiscard]] bool Apply(const format::Event& event);

  // A checkpoint's payload. Equal states give equal bytes.
  std::string Serialize() const;
  // Whether Serialize() would have more than about so many numbers to write. It looks no further.
  bool HasMoreFieldsThan(std::size_t most) const;
  // Null if the bytes are malformed.
  static std::unique_ptr<State> Parse(std::string_view bytes);

 private:
  static ProducerIdentity AsProducer(TransactionId id) {
    return {static_cast<ProducerId>(id), Epoch{}};
  }

  void Enrol(const format::BatchHead& batch, Partition& partition);
  Transaction* FindWritable(TransactionId id);
  void StoreBookmark(const std::string& name, std::optional<std::string> value);
  void ForgetSequences(std::size_t at_most);
  bool Relink();

  bool On(const format::End& event);
  bool On(const format::Begin& event);
  bool On(const format::Prepare& event);
  bool On(const format::SetOffsets& event);
  bool On(const format::SetBookmark& event);
  bool On(const format::DeleteGroup& event);
  bool On(const format::ReserveIds& event);
  bool On(const format::OpenProducer& event);
  bool On(const format::InitHolder& event);
  bool On(const format::RetireProducers& event);
  bool On(const format::PutTopic& event);
  bool On(const format::DeleteTopic& event);
  bool On(const format::Trim& event);
  bool On(const format::Compacted& event);

  static auto Parts(auto& self) {
    return std::tie(self.ids_, self.topics_, self.transactions_, self.groups_,
                    self.named_producers_, self.bookmarks_);
  }

  Ids ids_;
  Topics topics_;
  Transactions transactions_;
  Groups groups_;
  ProducerStateTable producers_;
  ProducerStateTable in_transactions_;
  ByName<ProducerId> named_producers_;
  internal::IdMap<ProducerId, std::string> producer_names_;
  ByName<std::string> bookmarks_;
  std::uint64_t bookmark_names_ = 1;   // Rises when one comes or goes. Not stored.
  std::size_t deleted_sequences_ = 0;  // At most so many in `producers_` are of deleted topics.
  Lineage lineage_;                    // As its bookmark holds it.
  std::string spare_value_;  // Empty, with the room that MakeRoomFor() took for a bookmark.
};

}  // namespace oncelog::state

#endif  // ONCELOG_STATE_STATE_H_
