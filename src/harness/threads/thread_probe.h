// Whether a thread of the app waits for something that the harness cannot see.
#ifndef ONCELOG_HARNESS_THREADS_THREAD_PROBE_H_
#define ONCELOG_HARNESS_THREADS_THREAD_PROBE_H_

#include <sys/types.h>

#include <chrono>
#include <ctime>
#include <optional>
#include <string>

namespace oncelog::harness {

// An app's mutexes, condition variables and futures tell nobody, so this asks the kernel.
class ThreadProbe {
 public:
  // Watches the calling thread, which must be alive for each question.
  void Attach();

  // The thread has just made a step that the harness saw.
  void Restart() { busy_from_.reset(); }

  // Whether it is asleep, or has used so much processor time since that step that it may be
  // spinning. A thread that has been woken counts as running at once.
  bool Waits();

  // Whether it sleeps with no time limit, so that only another thread can wake it.
  bool WaitsForAnother() const;

 private:
  std::string Read(const char* file) const;

  pid_t id_ = 0;
  clockid_t processor_clock_ = {};
  std::optional<std::chrono::nanoseconds> busy_from_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_THREAD_PROBE_H_
