#include "state/state.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/checks.h"
#include "base/shortage.h"
#include "format/fields.h"
#include "oncelog/limits.h"

namespace oncelog::state {
namespace {

// Without memory for a smaller table, it stays in the one that it has.
void ForgetProducer(ProducerStateTable& table, ProducerId producer) {
  HadMemoryFor([&] { table.Forget(producer); });
}

// Follows format::Put(), and stops soon after `count` has passed `most`.
template <typename T>
void CountFields(const T& value, std::size_t most, std::size_t& count) {
  if constexpr (std::is_scalar_v<T> || std::is_same_v<T, Duration> ||
                std::is_same_v<T, Timestamp>) {
    ++count;
  } else if constexpr (std::is_same_v<T, std::string>) {
    count += 1 + value.size() / 8;
  } else if constexpr (requires { value.has_value(); }) {
    if (value) CountFields(*value, most, count);
  } else if constexpr (requires { value.begin(); }) {
    constexpr std::size_t kNodeCost = 8;  // Reaching one takes as long as writing so many numbers.
    count += kNodeCost * value.size();
    for (auto next = value.begin(); next != value.end() && count <= most; ++next) {
      CountFields(*next, most, count);
    }
  } else {
    std::apply([&](const auto&... field) { (CountFields(field, most, count), ...); },
               format::FieldsOf(value));
  }
}

}  // namespace

bool State::IsTwoPhase(const format::Event& event) const {
  const auto* end = std::get_if<format::End>(&event);
  if (end == nullptr) return std::holds_alternative<format::Prepare>(event);
  const Transaction* transaction = transactions_.FindOpen(end->transaction);
  return transaction != nullptr && transaction->prepared;
}

absl::Status State::CheckRoomForBookmark(TransactionId id, std::string_view name) const {
  const Transaction& transaction = *transactions_.FindOpen(id);
  const auto& pending = transaction.bookmarks;
  const std::size_t stored = bookmarks_.size() - bookmarks_.count(Lineage::kBookmark);
  if (stored + pending.size() < limits::kBookmarks || bookmarks_.contains(name) ||
      pending.contains(name)) {
    return absl::OkStatus();
  }
  if (std::exchange(transaction.new_bookmarks_as_of, bookmark_names_) != bookmark_names_) {
    const auto is_new = [&](const auto& entry) { return !bookmarks_.contains(entry.first); };
    transaction.new_bookmarks = std::count_if(pending.begin(), pending.end(), is_new);
  }
  return CheckLimit(stored + transaction.new_bookmarks + 1, limits::kBookmarks, "bookmarks",
                    "delete some");
}

format::End State::DecideEnd(TransactionId id, format::Outcome outcome, Timestamp now) const {
  format::End end = {id, outcome, now};
  const auto& first_offsets = transactions_.FindOpen(id)->first_offsets;
  end.markers.reserve(first_offsets.size());
  for (const auto& [stream, first] : first_offsets) {
    const PartitionRef partition = topics_.Find(stream);
    end.markers.push_back({stream, partition->end, partition->end - first,
                           partition->end - partition->stable(),
                           format::ZigzagDelta(now.time_since_epoch().count(),
                                               partition->max_time.time_since_epoch().count())});
  }
  return end;
}

void State::MakeRoomFor(const format::Event& event) {
  if (std::holds_alternative<format::End>(event)) {
    MakeRoomForEnds(1);
  } else if (const auto* opened = std::get_if<format::OpenProducer>(&event)) {
    producers_.MakeRoomFor(opened->id);
    if (!opened->name.empty()) producer_names_.MakeRoom();
  } else if (const auto* begin = std::get_if<format::Begin>(&event)) {
    in_transactions_.MakeRoomFor(AsProducer(begin->transaction).id);
  } else if (const auto* put = std::get_if<format::PutTopic>(&event)) {
    topics_.MakeRoomFor(*put);
  } else if (const auto* bookmark = std::get_if<format::SetBookmark>(&event)) {
    if (bookmark->value) spare_value_.reserve(bookmark->value->size());
  }
}

bool State::Apply(const format::BatchHead& batch) {
  const PartitionRef partition = topics_.Find(batch.stream);
  if (!partition || batch.first != partition->end) return false;
  if (batch.transaction && FindWritable(*batch.transaction) == nullptr) return false;
  Apply(batch, *partition.partition);
  return true;
}

bool State::Apply(const format::Event& event) {
  return std::visit([this](const auto& alternative) { return On(alternative); }, event);
}

void State::Enrol(const format::BatchHead& batch, Partition& partition) {
  Transaction& transaction = *transactions_.FindOpen(*batch.transaction);
  if (transaction.first_offsets.try_emplace(batch.stream, batch.first).second) {
    partition.open.insert(partition.open.end(), batch.first);
  }
  in_transactions_.Apply(batch.stream, StampOf(batch), batch.first);
}

Transaction* State::FindWritable(TransactionId id) {
  Transaction* transaction = transactions_.FindOpen(id);
  return transaction != nullptr && !transaction->prepared ? transaction : nullptr;
}

void State::StoreBookmark(const std::string& name, std::optional<std::string> value) {
  if (name == Lineage::kBookmark) lineage_ = Lineage::Parse(value.value_or(""));
  const std::size_t before = bookmarks_.size();
  if (value) {
    bookmarks_[name] = *std::move(value);
  } else {
    bookmarks_.erase(name);
  }
  if (bookmarks_.size() != before) ++bookmark_names_;
}

// For a topic that was just deleted. Its streams are never used again, so their sequences only take
// room, and a large table is swept once that may be a good part of it.
void State::ForgetSequences(std::size_t at_most) {
  constexpr std::size_t kSmallTable = 4096;
  if (at_most == 0) return;
  deleted_sequences_ += at_most;
  if (producers_.size() > kSmallTable && deleted_sequences_ < producers_.size() / 8) return;
  producers_.ForgetStreams([this](StreamId stream) { return !topics_.Find(stream); });
  deleted_sequences_ = 0;
}

bool State::On(const format::End& event) {
  Transaction* transaction = transactions_.FindOpen(event.transaction);
  if (transaction == nullptr || transaction->first_offsets.size() != event.markers.size()) {
    return false;
  }
  auto marker = event.markers.begin();
  for (const auto& [stream, first] : transaction->first_offsets) {
    const PartitionRef partition = topics_.Find(stream);
    if (marker->stream != stream || marker->offset != partition->end) return false;
    ++partition->end;
    partition->open.erase(first);
    ++marker;
  }
  for (const std::string& group : transaction->groups) groups_.EndTransaction(group, event);
  if (event.committed()) {
    for (auto& [name, value] : transaction->bookmarks) StoreBookmark(name, std::move(value));
  }
  ForgetProducer(in_transactions_, AsProducer(event.transaction).id);
  transactions_.Apply(event);
  return true;
}

bool State::On(const format::Begin& event) {
  in_transactions_.Register(AsProducer(event.transaction));
  return ids_.Use(event.transaction) && transactions_.Apply(event);
}

bool State::On(const format::Prepare& event) {
  Transaction* transaction = FindWritable(event.transaction);
  if (transaction != nullptr) transaction->prepared = true;
  return transaction != nullptr;
}

bool State::On(const format::SetOffsets& event) {
  for (const auto& [stream, offset] : event.offsets) {
    if (!topics_.Find(stream) || offset < 0) return false;
  }
  if (event.transaction) {
    Transaction* transaction = FindWritable(*event.transaction);
    if (transaction == nullptr) return false;
    std::vector<std::string>& groups = transaction->groups;
    if (std::find(groups.begin(), groups.end(), event.group) == groups.end()) {
      groups.push_back(event.group);
    }
  }
  groups_.Apply(event);
  return true;
}

bool State::On(const format::SetBookmark& event) {
  std::optional<std::string> value;
  if (event.value) value = std::exchange(spare_value_.assign(*event.value), {});
  if (!event.transaction) {
    StoreBookmark(event.name, std::move(value));
    return true;
  }
  Transaction* transaction = FindWritable(*event.transaction);
  if (transaction == nullptr) return false;
  const bool added = transaction->bookmarks.insert_or_assign(event.name, std::move(value)).second;
  if (added && transaction->new_bookmarks_as_of == bookmark_names_) {
    transaction->new_bookmarks += 1 - bookmarks_.count(event.name);
  }
  return true;
}

bool State::On(const format::DeleteGroup& event) {
  groups_.Erase(event.name);
  return true;
}

bool State::On(const format::ReserveIds& event) { return ids_.Apply(event); }

bool State::On(const format::OpenProducer& event) {
  producers_.Register({event.id, Epoch{}}, event.time);
  if (!event.name.empty()) {
    if (!named_producers_.try_emplace(event.name, event.id).second) return false;
    producer_names_.FindOrAdd(event.id) = event.name;
  }
  return ids_.Use(event.id);
}

bool State::On(const format::InitHolder& event) {
  // A new holder's id is the number of its first epoch.
  return ids_.Use(event.producer.epoch) && transactions_.Apply(event);
}

bool State::On(const format::RetireProducers& event) {
  for (const ProducerId id : event.ids) {
    if (!transactions_.Retire(id)) return false;
    if (const std::string* name = producer_names_.Find(id)) {
      named_producers_.erase(*name);
      HadMemoryFor([&] { producer_names_.Erase(id); });
    }
    ForgetProducer(producers_, id);
  }
  return true;
}

bool State::On(const format::PutTopic& event) { return topics_.Apply(event); }

bool State::On(const format::DeleteTopic& event) {
  const Topic* topic = topics_.Find(event.name);
  if (topic == nullptr) return false;
  std::size_t sequences = 0;
  for (const Partition& partition : topic->partitions) {
    if (!partition.open.empty()) return false;
    sequences += std::min<std::size_t>(partition.end, producers_.size());
  }
  for (const Partition& partition : topic->partitions) groups_.ForgetStream(partition.stream);
  topics_.Erase(event.name);
  ForgetSequences(sequences);
  return true;
}

bool State::On(const format::Trim& event) {
  const PartitionRef partition = topics_.Find(event.stream);
  if (!partition || event.start < partition->start || event.start > partition->stable()) {
    return false;
  }
  partition->start = event.start;
  return true;
}

bool State::On(const format::Compacted& event) {
  const PartitionRef partition = topics_.Find(event.stream);
  if (!partition) return false;
  partition->compacted_to = std::max(partition->compacted_to, event.compacted_to);
  partition->tombstone_horizon = std::max(partition->tombstone_horizon, event.tombstone_horizon);
  return true;
}

std::string State::Serialize() const {
  std::string bytes;
  format::WireWriter out(bytes);
  std::apply([&](const auto&... part) { (format::Put(out, part), ...); }, Parts(*this));
  format::Put(out, producers_.Serialize());
  format::Put(out, in_transactions_.Serialize());
  return bytes;
}

bool State::HasMoreFieldsThan(std::size_t most) const {
  constexpr std::size_t kFieldsOfProducer = 12;  // With the cost of sorting it.
  constexpr std::size_t kFieldsOfSequence = 18;
  std::size_t count = 0;
  for (const ProducerStateTable* table : {&producers_, &in_transactions_}) {
    count += kFieldsOfProducer * table->size();
    if (count <= most) count += kFieldsOfSequence * table->CountSequences();
  }
  std::apply([&](const auto&... part) { (CountFields(part, most, count), ...); }, Parts(*this));
  return count > most;
}

std::unique_ptr<State> State::Parse(std::string_view bytes) {
  auto state = std::make_unique<State>();
  format::WireReader in(bytes);
  std::apply([&](auto&... part) { (format::Get(in, part), ...); }, Parts(*state));
  for (ProducerStateTable* table : {&state->producers_, &state->in_transactions_}) {
    auto parsed = ProducerStateTable::Parse(in.Bytes(in.Number()));
    if (!parsed.ok()) return nullptr;
    *table = *std::move(parsed);
  }
  if (!in.done() || !state->Relink()) return nullptr;
  return state;
}

bool State::Relink() {
  if (!ids_.IsSound() || !topics_.Relink() || !transactions_.Relink()) return false;
  for (const auto& [name, id] : named_producers_) producer_names_.FindOrAdd(id) = name;
  if (const auto stored = bookmarks_.find(Lineage::kBookmark); stored != bookmarks_.end()) {
    lineage_ = Lineage::Parse(stored->second);
  }
  for (const auto& [id, transaction] : transactions_.open()) {
    for (const auto& [stream, first] : transaction.first_offsets) {
      const PartitionRef partition = topics_.Find(stream);
      if (!partition || !partition->open.contains(first)) return false;
    }
  }
  // Each checkpoint may be made from the last, so what ForgetSequences() has put off ends here.
  const auto gone = [this](StreamId stream) { return !topics_.Find(stream); };
  producers_.ForgetStreams(gone);
  groups_.Relink(gone);
  return true;
}

}  // namespace oncelog::state
