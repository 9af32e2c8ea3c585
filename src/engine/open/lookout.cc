#include "engine/open/lookout.h"

#include <atomic>

namespace oncelog::engine {

class Lookout::Duty {
 public:
  Duty(Store& store, Listener& listener) : store_(store), listener_(listener) {}
  ~Duty() {
    stopped_ = true;
    if (!store_.context().forked()) signal_.Notify();
  }

  absl::Status Start() {
    ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-follow", [this] { Run(); }));
    return absl::OkStatus();
  }

 private:
  void Run() {
    const Context& context = store_.context();
    Listener::Turn turn(listener_, signal_);
    while (!stopped_ && !context.closed) {
      // The polls will meet the error themselves.
      if (!store_.CatchUp().ok())
        store_.Bookkeep([](ReadAccess& log) { log.visibility().WakeAll(); });
      if (!HadMemoryFor([&] { turn.Wait(os::kNever); })) {
        context.clock().Wait(signal_, context.clock().Now() + Listener::kLookEvery);
      }
    }
  }

  Store& store_;
  Listener& listener_;
  os::Signal signal_;
  std::atomic<bool> stopped_ = false;
  std::unique_ptr<os::Thread> thread_;  // Last, so that it is joined first.
};

absl::StatusOr<std::shared_ptr<Lookout::Duty>> Lookout::Start() {
  const os::Lock lock(mutex_);
  if (std::shared_ptr<Duty> running = duty_.lock()) return running;
  auto duty = std::make_shared<Duty>(store_, listener_);
  RETURN_IF_ERROR(duty->Start());
  duty_ = duty;
  return duty;
}

}  // namespace oncelog::engine
