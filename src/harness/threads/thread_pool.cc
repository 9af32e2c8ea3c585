#include "harness/threads/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace oncelog::harness {

ThreadPool::ThreadPool() : processor_(sched_getcpu()) {}

ThreadPool::~ThreadPool() {
  for (const auto& worker : workers_) {
    if (worker->job) {
      worker->thread.detach();
    } else {
      worker->baton.Give();
      worker->thread.join();
    }
  }
}

Baton& ThreadPool::Assign(Job job) {
  auto idle = std::ranges::find_if(workers_, [](const auto& worker) { return !worker->job; });
  if (idle == workers_.end()) {
    const auto worker = std::make_shared<Worker>();
    worker->thread = std::thread([this, worker] { Work(*worker); });
    idle = workers_.insert(idle, worker);
  }
  (*idle)->job = std::move(job);
  return (*idle)->baton;
}

void ThreadPool::Work(Worker& worker) const {
  worker.baton.Await();
  // Both are only for speed, so a refusal does no harm. A batch thread that is given the baton does
  // not preempt the giver, which is about to sleep anyway.
  cpu_set_t processors = {};
  CPU_SET(static_cast<std::size_t>(processor_), &processors);
  sched_setaffinity(0, sizeof processors, &processors);
  const sched_param no_priority = {};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);

  while (worker.job) {
    Baton& next = worker.job();
    worker.job = nullptr;
    next.Give();
    worker.baton.Await();
  }
}

}  // namespace oncelog::harness
