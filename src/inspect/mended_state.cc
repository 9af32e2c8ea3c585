#include "inspect/mended_state.h"

#include <algorithm>

#include "base/formatted.h"
#include "oncelog/limits.h"

namespace oncelog::inspect {

state::PartitionRef MendedState::FindOrStandIn(format::StreamId stream) {
  if (const state::PartitionRef found = state_->topics().Find(stream)) return found;
  format::StreamId next = state_->topics().next_stream();
  for (; next <= stream && stream - next < limits::kPartitions; ++next) {
    std::string name = Formatted("salvaged-%d", next);
    while (state_->topics().Find(name) != nullptr) name += '_';
    if (!state_->Apply(format::PutTopic{name, {}, next})) break;
    stand_ins_.push_back(std::move(name));
  }
  return state_->topics().Find(stream);
}

void MendedState::Reserve(std::int64_t id) {
  if (id < state_->ids().limit() || id >= format::kOffsetLimit) return;
  static_cast<void>(state_->Apply(format::ReserveIds{id + 1}));
}

bool MendedState::Apply(const format::BatchHead& batch) {
  if (state_->Apply(batch)) return true;
  const state::PartitionRef partition = FindOrStandIn(batch.stream);
  if (!partition || batch.first < partition->end) return false;
  partition->end = batch.first;
  if (batch.producer) Reserve(static_cast<std::int64_t>(batch.producer->id));
  if (batch.transaction) Reserve(static_cast<std::int64_t>(*batch.transaction));
  if (!state_->Apply(batch)) {  // The transaction's beginning is lost.
    partition->end = batch.end;
    partition->max_time = batch.max_time;
  }
  return false;
}

bool MendedState::Apply(const format::Event& event) {
  if (const auto* end = std::get_if<format::End>(&event)) return End(*end);
  if (const auto* put = std::get_if<format::PutTopic>(&event)) {
    // It may alter a topic whose creation is lost, and would then claim the wrong partitions.
    if (put->first_stream > state_->topics().next_stream()) FindOrStandIn(put->first_stream - 1);
    if (!stand_ins_.empty() && state_->topics().Find(put->name) == nullptr) return false;
  }
  const auto* deletion = std::get_if<format::DeleteTopic>(&event);
  if (deletion != nullptr && state_->topics().Find(deletion->name) == nullptr) return true;
  const bool expected = MakeWayFor(event);
  return state_->Apply(event) && expected;
}

// Does what the event proves to have happened before it. False if that was not known.
bool MendedState::MakeWayFor(const format::Event& event) {
  const std::int64_t limit = state_->ids().limit();
  std::vector<TransactionId> ended;
  if (const auto* begin = std::get_if<format::Begin>(&event)) {
    Reserve(static_cast<std::int64_t>(begin->transaction));
    const state::Holder* holder = state_->transactions().FindHolder(begin->producer);
    if (holder != nullptr && holder->open && *holder->open < begin->transaction) {
      ended.push_back(*holder->open);
    }
  } else if (const auto* producer = std::get_if<format::OpenProducer>(&event)) {
    Reserve(static_cast<std::int64_t>(producer->id));
  } else if (const auto* init = std::get_if<format::InitHolder>(&event)) {
    Reserve(static_cast<std::int64_t>(init->producer.epoch));
  } else if (const auto* deletion = std::get_if<format::DeleteTopic>(&event)) {
    for (const auto& [id, transaction] : state_->transactions().open()) {
      const auto deleted = [&](const auto& first) {
        return *state_->topics().Find(first.first).name == deletion->name;
      };
      if (std::ranges::any_of(transaction.first_offsets, deleted)) ended.push_back(id);
    }
  }
  for (const TransactionId id : ended) Close(id, format::Outcome::kRestarted, {});
  return ended.empty() && limit == state_->ids().limit();
}

bool MendedState::End(const format::End& end) {
  const state::Transaction* open = state_->transactions().FindOpen(end.transaction);
  bool expected = open != nullptr && open->first_offsets.size() == end.markers.size();
  Close(end.transaction, end.outcome, end.time);
  Reserve(static_cast<std::int64_t>(end.transaction));
  for (const format::Marker& marker : end.markers) {
    const state::PartitionRef partition = FindOrStandIn(marker.stream);
    expected = expected && partition && partition->end == marker.offset;
    if (partition) partition->end = std::max(partition->end, marker.offset + 1);
  }
  return expected;
}

void MendedState::Close(TransactionId id, format::Outcome outcome, Timestamp time) {
  const state::Transaction* open = state_->transactions().FindOpen(id);
  if (open == nullptr) return;
  const format::End end = state_->DecideEnd(id, outcome, std::max(time, open->started));
  if (!state_->Apply(end)) return;
  for (const format::Marker& marker : end.markers) {
    state_->topics().Find(marker.stream)->end = marker.offset;
  }
}

void MendedState::Finish() {
  std::erase_if(stand_ins_, [&](const std::string& name) {
    const state::Topic* topic = state_->topics().Find(name);
    return topic == nullptr ||
           (topic->partitions[0].end == 0 && state_->Apply(format::DeleteTopic{name}));
  });
  constexpr std::int64_t kFarAhead = std::int64_t{1} << 40;
  Reserve(state_->ids().limit() + kFarAhead);
}

}  // namespace oncelog::inspect
