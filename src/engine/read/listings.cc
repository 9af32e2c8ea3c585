#include "engine/read/listings.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <iterator>
#include <utility>

#include "engine/slices.h"

namespace oncelog::engine {
namespace {

// The table may still have sequences in topics that were deleted.
std::map<TopicPartition, Sequence> NamedSequences(const state::State& state,
                                                  const ProducerStateTable::Entry& entry) {
  std::map<TopicPartition, Sequence> sequences;
  for (const auto& [stream, next] : entry.next_sequences) {
    if (const state::PartitionRef found = state.topics().Find(stream)) sequences[found.id()] = next;
  }
  return sequences;
}

ProducerInfo DescribeProducer(const state::State& state, ProducerId id) {
  const auto entry = state.producers().Find(id).value_or(ProducerStateTable::Entry());
  const std::string* name = state.NameOf(id);
  return {.identity = {id, entry.epoch},
          .name = name != nullptr ? *name : "",
          .last_used = entry.last_used,
          .next_sequences = NamedSequences(state, entry)};
}

ProducerInfo DescribeHolder(const state::State& state, ProducerId id, const state::Holder& holder) {
  ProducerInfo info = {.identity = {id, holder.epoch},
                       .transactional_id = holder.transactional_id,
                       .transaction = holder.open,
                       .last_used = holder.last_used};
  if (!holder.open) return info;
  info.last_used = state.transactions().FindOpen(*holder.open)->started;
  if (const auto entry = state.SequencesOf(*holder.open)) {
    info.next_sequences = NamedSequences(state, *entry);
  }
  return info;
}

// The slices wait for no sync, so one wait at the end makes good all that they saw.
absl::Status AwaitAllSeen(Store& store) {
  return store.Peek(std::mem_fn(&ReadAccess::RequireAcknowledged));
}

}  // namespace

absl::StatusOr<std::vector<ProducerInfo>> ListProducers(Store& store) {
  RETURN_IF_ERROR(store.CatchUp());
  std::deque<ProducerInfo> found;  // A vector would move them all under the lock, to grow.
  ASSIGN_OR_RETURN(const std::size_t parts, store.Peek(SlicesOfProducers));
  for (std::size_t part = 0; part < parts; ++part) {
    RETURN_IF_ERROR(store.Peek([&](ReadAccess& log) {
      for (const ProducerId id : log.state().IdleProducers(Timestamp::max(), part, parts)) {
        found.push_back(DescribeProducer(log.state(), id));
      }
    }));
  }
  const auto holders = [](const state::State& state) -> auto& {
    return state.transactions().holders();
  };
  RETURN_IF_ERROR(WalkInSlices(store, holders, [&](const state::State& state, const auto& entry) {
    found.push_back(DescribeHolder(state, entry.first, entry.second));
    return found.back().next_sequences.size();
  }));
  RETURN_IF_ERROR(AwaitAllSeen(store));
  std::vector<ProducerInfo> list(std::move_iterator(found.begin()),
                                 std::move_iterator(found.end()));
  std::ranges::sort(list, {}, [](const ProducerInfo& info) { return info.identity.id; });
  return list;
}

absl::StatusOr<std::map<std::string, std::string>> ListBookmarks(Store& store,
                                                                 std::string_view prefix) {
  RETURN_IF_ERROR(store.CatchUp());
  std::map<std::string, std::string> found;
  // Returns whether more may follow.
  const auto add_slice = [&](ReadAccess& log) {
    const auto& all = log.state().bookmarks();
    auto next = found.empty() ? all.lower_bound(prefix) : all.upper_bound(found.rbegin()->first);
    if (next != all.end() && next->first == state::Lineage::kBookmark) ++next;
    for (std::size_t left = kSlice; next != all.end() && next->first.starts_with(prefix); ++next) {
      if (left-- == 0) return true;
      found.insert(found.end(), *next);
    }
    return false;
  };
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, store.Peek(add_slice));
  }
  RETURN_IF_ERROR(AwaitAllSeen(store));
  return found;
}

}  // namespace oncelog::engine
