#include "os/scheduler.h"

#include <utility>

namespace oncelog::os {
namespace {

thread_local Scheduler* scheduler_of_thread = nullptr;

}  // namespace

std::atomic<int> Scheduler::adopted_ = 0;

Scheduler* Scheduler::OfThisThread() { return scheduler_of_thread; }

void Scheduler::Adopt(Scheduler* scheduler) {
  if (std::exchange(scheduler_of_thread, scheduler) != nullptr) --adopted_;
  if (scheduler != nullptr) ++adopted_;
}

}  // namespace oncelog::os
