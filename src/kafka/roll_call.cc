#include "kafka/roll_call.h"

#include <chrono>
#include <csignal>
#include <system_error>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kRollCallInterval = std::chrono::seconds(2);

}  // namespace

absl::Status RollCall::Start() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);  // Signals are the host's. librdkafka's threads block them too.
  pthread_t thread = {};
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int code = pthread_create(&thread, nullptr, Run, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (code != 0) {
    return Shortage(Formatted("cannot start a thread: %s; raise the limit on threads, then retry",
                              std::generic_category().message(code)));
  }
  thread_ = thread;
  return absl::OkStatus();
}

RollCall::~RollCall() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
  }
  stop_changed_.notify_all();
  if (thread_) pthread_join(*thread_, nullptr);
}

void* RollCall::Run(void* self) {
  auto& roll_call = *static_cast<RollCall*>(self);
  while (!roll_call.StopsWithin(kRollCallInterval)) {
    HadMemoryFor([&] { roll_call.CallTheRoll(); });  // If not, the next round tries again.
  }
  return nullptr;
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
