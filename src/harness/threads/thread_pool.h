// The system's threads that carry a simulation's threads, and the baton that they pass.
#ifndef ONCELOG_HARNESS_THREADS_THREAD_POOL_H_
#define ONCELOG_HARNESS_THREADS_THREAD_POOL_H_

#include <semaphore.h>

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "oncelog/export.h"

namespace oncelog::harness {

// One thread's turn to run. A Give() that comes before the Await() is kept for it.
class Baton {
 public:
  Baton() { sem_init(&semaphore_, 0, 0); }
  ~Baton() { sem_destroy(&semaphore_); }
  Baton(const Baton&) = delete;
  Baton& operator=(const Baton&) = delete;

  void Give() { sem_post(&semaphore_); }
  void Await() {
    while (sem_wait(&semaphore_) != 0) continue;  // A signal interrupted it.
  }

 private:
  sem_t semaphore_ = {};
};

// Starting a thread costs as much as dozens of switches, so simulations that run one after another
// share a pool. Its threads stay on one processor, where passing the baton wakes no other core.
// Only the thread that has the baton may call it.
class ONCELOG_API ThreadPool {
 public:
  // Returns the baton of whoever runs next.
  using Job = std::function<Baton&()>;

  ThreadPool();
  // A thread whose job never returned stays asleep until the process ends.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Sets a thread aside for `job`, which starts when the returned baton is given.
  Baton& Assign(Job job);

 private:
  struct Worker {
    Baton baton;
    Job job;  // Empty while it is idle.
    std::thread thread;
  };

  void Work(Worker& worker) const;

  const int processor_;
  std::vector<std::shared_ptr<Worker>> workers_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_THREAD_POOL_H_
