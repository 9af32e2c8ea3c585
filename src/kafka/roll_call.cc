#include "kafka/roll_call.h"

#include <chrono>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kRollCallInterval = std::chrono::seconds(2);

}  // namespace

absl::Status RollCall::Start() {
  ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-roll", [this] { Run(); }));
  return absl::OkStatus();
}

RollCall::~RollCall() {
  const std::lock_guard lock(mutex_);
  stop_ = true;
  stop_changed_.notify_all();
}

void RollCall::Run() {
  while (!StopsWithin(kRollCallInterval)) {
    HadMemoryFor([&] { CallTheRoll(); });  // If not, the next round tries again.
  }
}

bool RollCall::StopsWithin(Duration wait) {
  std::unique_lock lock(mutex_);
  return stop_changed_.wait_for(lock, wait, [this] { return stop_; });
}

void RollCall::CallTheRoll() {
  connections_.Prod();
  const Connections::Knowledge known = connections_.knowledge();
  if (known.ever_listed.size() < 2 || known.topic.empty()) return;
  witnesses_.Review(known.topic, [this] { return StopsWithin({}); });
}

}  // namespace oncelog::kafka
