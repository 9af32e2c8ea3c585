// The threads of an app that is being checked, and which of them goes on next.
#ifndef ONCELOG_HARNESS_THREADS_DISPATCHER_H_
#define ONCELOG_HARNESS_THREADS_DISPATCHER_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "harness/threads/task_order.h"
#include "harness/threads/thread_probe.h"
#include "os/sync.h"

namespace oncelog::harness {

struct Process;

// The thread that calls a scenario's function, one of RunTogether(), or one for late callbacks.
struct Task {
  enum class State : std::uint8_t {
    kRunning,  // Or blocked, on something of the app's.
    kReady,
    kWaiting,  // It has nothing to do, and goes on only if no task is ready.
    kEnded,
  };

  Task(Process& its_process, int its_number, State first_state)
      : process(its_process), number(its_number), state(first_state) {}

  Process& process;
  const int number;  // From 0, in its process.
  State state;
  std::function<bool()> until;  // If set, it stays parked until this holds.
  std::uint64_t waiting_since = 0;
  // How many callbacks, or other processes, it is running within calls of the log. Other calls
  // might wait for those to end, so it goes first.
  int interrupted_calls = 0;
  std::atomic<bool> in_app = false;  // Only then does being asleep mean that it is blocked.
  ThreadProbe probe;
};

// One call of a scenario's function.
struct Process {
  explicit Process(void* its_owner) : owner(its_owner) {}

  Task& AddTask(Task::State state) {
    return tasks.emplace_back(*this, tasks.empty() ? 0 : tasks.back().number + 1, state);
  }
  bool has_callbacks_to_run() const { return !callbacks.empty() && !has_returned; }

  void* const owner;
  std::list<Task> tasks;
  bool is_stuck = false;  // On something that an older process holds.
  bool has_returned = false;
  bool has_ended = false;

  std::deque<absl::AnyInvocable<void()>> callbacks;
  std::size_t callbacks_started = 0;
  std::size_t callbacks_run = 0;
  std::exception_ptr thrown_by_callback;
  Task* callback_task = nullptr;
  bool needs_callback_task = true;

  std::unique_ptr<os::Thread> callback_thread;
  std::unique_ptr<os::Thread> own_thread;  // Null if it runs on its caller's.
};

// A task is picked only once all others are parked or blocked, so the same order gives the same
// run. Only the newest process that is not stuck runs; the older ones are stalled. Not thread-safe.
class Dispatcher {
 public:
  explicit Dispatcher(TaskOrder order) : order_(std::move(order)) {}

  Process& AddProcess(void* owner) { return processes_.emplace_back(owner); }
  // Joins their threads.
  void RemoveEndedProcesses();
  Process& current();
  bool IsNewest(const Process& process) const;

  // Whether the task need not park, since no other could go on in its place.
  bool IsAlone(const Task& task) const {
    return task.process.tasks.size() == 1 && !has_been_stuck_;
  }
  bool has_been_stuck() const { return has_been_stuck_; }

  // Some thread has come to the log, so its process is not stuck.
  void NoteArrival() { quiet_since_.reset(); }
  void Park(Task& task, Task::State state, std::function<bool()> until);

  // Sets a parked task running, or finds that the current process is stuck. False if it is too soon
  // for either.
  bool Dispatch();

  // Whether a task of the current process that is not parked may go on by itself.
  bool IsAnyBusy();

  const TaskOrder& order() const { return order_; }

 private:
  using RealTime = std::chrono::steady_clock::time_point;

  bool AreAllParkedOrBlocked();
  bool FindStuck(Process& process);

  TaskOrder order_;
  std::list<Process> processes_;  // Oldest first.
  std::uint64_t waits_ = 0;
  int turns_since_wait_ = 0;
  RealTime last_wait_;
  std::optional<RealTime> quiet_since_;
  bool has_been_stuck_ = false;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_DISPATCHER_H_
