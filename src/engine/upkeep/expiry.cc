#include "engine/upkeep/expiry.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "engine/slices.h"

namespace oncelog::engine {
namespace {

// Shows `expire` all of a sorted table of the state, a slice for each hold of the lock.
template <typename Key, typename TableOf, typename Expire>
absl::Status Sweep(Store& store, const TableOf& table_of, const Expire& expire) {
  for (std::optional<Key> from = Key(); from;) {
    const auto slice = [&](WriteAccess& log) -> absl::StatusOr<std::optional<Key>> {
      const auto& table = table_of(log.state());
      const auto begin = table.lower_bound(*from);
      auto end = begin;
      for (std::size_t left = kSlice; left > 0 && end != table.end(); --left) ++end;
      std::optional<Key> next = end != table.end() ? std::optional(end->first) : std::nullopt;
      RETURN_IF_ERROR(expire(log, begin, end));
      return next;
    };
    ASSIGN_OR_RETURN(from, store.Upkeep(slice));
  }
  return absl::OkStatus();
}

using GroupIterator = state::Groups::ByName::const_iterator;

absl::Status ExpireGroups(WriteAccess& log, GroupIterator next, GroupIterator end) {
  const Timestamp now = log.context().clock().WallTime();
  const Duration expiry = log.context().options.group_expiry;
  std::vector<format::Event> events;
  for (; next != end; ++next) {
    const auto& [name, group] = *next;
    if (log.coordinator().HasMembers(name) || !group.pending.empty()) {
      if (group.last_used < os::Ago(now, expiry / 10)) {
        events.emplace_back(format::SetOffsets{.group = name, .time = now});
      }
    } else if (group.last_used < os::Ago(now, expiry)) {
      events.emplace_back(format::DeleteGroup{name});
    }
  }
  for (const format::Event& event : events) {
    RETURN_IF_ERROR(log.Write(event));
    if (const auto* deleted = std::get_if<format::DeleteGroup>(&event)) {
      log.Report(Severity::kWarning, "forgot the idle group %s", Quoted(deleted->name));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Expiry::Hold(ProducerId producer) {
  const os::Lock lock(mutex_);
  held_.insert(producer);
}

void Expiry::Release(ProducerId producer) {
  const os::Lock lock(mutex_);
  held_.extract(producer);
}

// The more there is to look at, the rarer the looks, so that on average they cost the same.
os::Instant Expiry::NextRun(std::size_t seen) const {
  const LogOptions& options = store_.context().options;
  const Duration shortest =
      std::min({options.producer_expiry, options.transactional_id_expiry, options.group_expiry});
  const Duration thrifty =
      std::max<Duration>(std::chrono::minutes(10), Duration(10) * static_cast<std::int64_t>(seen));
  return os::After(store_.context().clock().Now(), std::min(shortest / 10, thrifty));
}

absl::Status Expiry::RunIfDue() {
  if (store_.context().clock().Now() < due_.load()) return absl::OkStatus();
  due_ = NextRun();
  RETURN_IF_ERROR(ExpireProducers());
  RETURN_IF_ERROR(ExpireHolders());
  const auto groups = [](const state::State& state) -> auto& { return state.groups().all(); };
  RETURN_IF_ERROR(Sweep<std::string>(store_, groups, ExpireGroups));
  return store_.Upkeep([&](WriteAccess& log) {
    const state::State& state = log.state();
    due_ = NextRun(state.producers().size() + state.transactions().holders().size() +
                   groups(state).size());
  });
}

absl::Status Expiry::ExpireProducers() {
  ASSIGN_OR_RETURN(const std::size_t parts, store_.Upkeep(SlicesOfProducers));
  // Out of order, or the producers that are left would crowd one end of a table that shrinks.
  const std::size_t stride = (parts * 618 / 1000) | 1;
  for (std::size_t done = 0; done < parts; ++done) {
    const std::size_t part = done * stride % parts;
    RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
      const Timestamp now = log.context().clock().WallTime();
      const Timestamp cutoff = os::Ago(now, log.context().options.producer_expiry);
      std::vector<ProducerId> idle = log.state().IdleProducers(cutoff, part, parts);
      std::erase_if(idle, [&](ProducerId id) { return log.state().IsNamed(id); });
      return Retire(log, std::move(idle), "producers");
    }));
  }
  return absl::OkStatus();
}

absl::Status Expiry::ExpireHolders() {
  const auto holders = [](const state::State& state) -> auto& {
    return state.transactions().holders();
  };
  return Sweep<ProducerId>(store_, holders, [&](WriteAccess& log, auto next, auto end) {
    const Timestamp now = log.context().clock().WallTime();
    const Timestamp cutoff = os::Ago(now, log.context().options.transactional_id_expiry);
    std::vector<ProducerId> idle;
    for (; next != end; ++next) {
      if (!next->second.open && next->second.last_used < cutoff) idle.push_back(next->first);
    }
    return Retire(log, std::move(idle), "transactional ids");
  });
}

absl::Status Expiry::Retire(WriteAccess& log, std::vector<ProducerId> idle, const char* what) {
  std::erase_if(idle, [&](ProducerId id) {
    const os::Lock lock(mutex_);
    return held_.contains(id);
  });
  const std::size_t count = idle.size();
  if (count == 0) return absl::OkStatus();
  RETURN_IF_ERROR(log.Write(format::RetireProducers{std::move(idle)}));
  log.Report(Severity::kInfo, "forgot %d idle %s", count, what);
  return absl::OkStatus();
}

}  // namespace oncelog::engine
