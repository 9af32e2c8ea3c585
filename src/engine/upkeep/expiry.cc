#include "engine/upkeep/expiry.h"

#include <algorithm>
#include <vector>

namespace oncelog::engine {
namespace {

absl::Status ExpireGroups(WriteAccess& log) {
  const Timestamp now = log.context().clock().WallTime();
  const Duration expiry = log.context().options.group_expiry;
  std::vector<format::Event> events;
  for (const auto& [name, group] : log.state().groups().all()) {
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

os::Instant Expiry::NextRun() const {
  const LogOptions& options = store_.context().options;
  const Duration shortest =
      std::min({options.producer_expiry, options.transactional_id_expiry, options.group_expiry});
  return os::After(store_.context().clock().Now(),
                   std::min<Duration>(shortest / 10, std::chrono::minutes(10)));
}

absl::Status Expiry::RunIfDue() {
  if (store_.context().clock().Now() < due_.load()) return absl::OkStatus();
  due_ = NextRun();
  RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) { return ExpireProducers(log); }));
  return store_.Upkeep(ExpireGroups);
}

absl::Status Expiry::ExpireProducers(WriteAccess& log) {
  const Timestamp now = log.context().clock().WallTime();
  const LogOptions& options = log.context().options;
  const state::State& state = log.state();
  format::RetireProducers event;
  for (const ProducerId id : state.producers().IdleSince(os::Ago(now, options.producer_expiry))) {
    if (!state.IsNamed(id)) event.ids.push_back(id);
  }
  const Timestamp cutoff = os::Ago(now, options.transactional_id_expiry);
  for (const auto& [id, holder] : state.transactions().holders()) {
    if (!holder.open && holder.last_used < cutoff) event.ids.push_back(id);
  }
  std::erase_if(event.ids, [&](ProducerId id) {
    const os::Lock lock(mutex_);
    return held_.contains(id);
  });
  if (event.ids.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(log.Write(event));
  log.Report(Severity::kInfo, "forgot %d idle producers and transactional ids", event.ids.size());
  return absl::OkStatus();
}

}  // namespace oncelog::engine
