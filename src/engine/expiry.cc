#include "engine/expiry.h"

#include <algorithm>
#include <vector>

#include "base/formatted.h"

namespace oncelog::engine {

void Expiry::Hold(ProducerId producer) {
  const Lock lock = core_.Acquire();
  held_.insert(producer);
}

void Expiry::Release(ProducerId producer) {
  const Lock lock = core_.Acquire();
  held_.extract(producer);
}

Duration Expiry::Interval() const {
  const LogOptions& options = core_.options;
  const Duration shortest =
      std::min({options.producer_expiry, options.transactional_id_expiry, options.group_expiry});
  return std::min<Duration>(shortest / 10, std::chrono::minutes(10));
}

absl::Status Expiry::Tend() {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  if (core_.clock().Now() < due_) return absl::OkStatus();
  due_ = os::After(core_.clock().Now(), Interval());
  RETURN_IF_ERROR(ExpireProducers(core_.clock().WallTime()));
  return ExpireGroups(core_.clock().WallTime());
}

absl::Status Expiry::ExpireProducers(Timestamp now) {
  const state::State& state = *core_.state;
  format::RetireProducers event;
  for (const ProducerId id :
       state.producers().IdleSince(os::Ago(now, core_.options.producer_expiry))) {
    if (!state.IsNamed(id)) event.ids.push_back(id);
  }
  const Timestamp cutoff = os::Ago(now, core_.options.transactional_id_expiry);
  for (const auto& [id, holder] : state.transactions().holders()) {
    if (!holder.open && holder.last_used < cutoff) event.ids.push_back(id);
  }
  std::erase_if(event.ids, [&](ProducerId id) { return held_.contains(id); });
  if (event.ids.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(core_.Write(event));
  core_.Tell(Severity::kInfo,
             Formatted("forgot %d idle producers and transactional ids", event.ids.size()));
  return absl::OkStatus();
}

absl::Status Expiry::ExpireGroups(Timestamp now) {
  const Duration expiry = core_.options.group_expiry;
  std::vector<format::Event> events;
  for (const auto& [name, group] : core_.state->groups().all()) {
    if (coordinator_.HasMembers(name) || !group.pending.empty()) {
      if (group.last_used < os::Ago(now, expiry / 10)) {
        events.emplace_back(format::SetOffsets{.group = name, .time = now});
      }
    } else if (group.last_used < os::Ago(now, expiry)) {
      events.emplace_back(format::DeleteGroup{name});
      core_.Tell(Severity::kWarning, Formatted("forgot the idle group %s", Quoted(name)));
    }
  }
  for (const format::Event& event : events) RETURN_IF_ERROR(core_.Write(event));
  return absl::OkStatus();
}

}  // namespace oncelog::engine
