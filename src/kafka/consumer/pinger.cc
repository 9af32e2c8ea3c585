#include "kafka/consumer/pinger.h"

#include <utility>

#include "base/status.h"
#include "kafka/admin/groups.h"

namespace oncelog::kafka {

void Pinger::NoteHeard() {
  due_ = Deadline(Interval());
  counts_ = false;
}

absl::Status Pinger::Check(const std::string& awaited_group) {
  if (has_ended_) {
    thread_.reset();
    has_ended_ = false;
    const bool counts = counts_;
    NoteHeard();
    return counts ? std::exchange(result_, {}) : absl::OkStatus();
  }
  if (thread_ != nullptr || !due_.passed()) return absl::OkStatus();
  due_ = Deadline(Interval());
  counts_ = true;
  const auto ping = [this, awaited_group] {
    result_ = OrOutOfMemory([&] { return Ping(awaited_group); });
    has_ended_ = true;
    readiness_.Raise();
  };
  ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-ping", ping));
  return absl::OkStatus();
}

Duration Pinger::left() const {
  if (has_ended_) return Duration::zero();
  return thread_ != nullptr ? Duration::max() : due_.left();
}

absl::Status Pinger::Ping(const std::string& awaited_group) const {
  RETURN_IF_ERROR(cluster_.Ping(Deadline(Interval())));
  if (awaited_group.empty()) return absl::OkStatus();
  return GroupAdmin(cluster_, Deadline(Interval())).CheckHasCoordinator(awaited_group);
}

}  // namespace oncelog::kafka
