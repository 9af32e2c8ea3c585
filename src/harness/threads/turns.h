// Lets the threads of an app that is being checked use the log one at a time, in a chosen order.
#ifndef ONCELOG_HARNESS_THREADS_TURNS_H_
#define ONCELOG_HARNESS_THREADS_TURNS_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/crash_point.h"
#include "harness/threads/task_order.h"
#include "harness/threads/thread_probe.h"
#include "os/sync.h"

namespace oncelog::harness {

// At most one thread is *inside*: in a call of the log, or in the harness. That guards the
// simulated machine and all of a run's state. The thread that makes this object starts inside.
//
// A *process* is one call of a scenario's function. Its *tasks* are the thread of that call, those
// of RunTogether(), and one that runs late callbacks. A task *parks* as it enters or leaves the
// log. Once all are parked or blocked, one is chosen to go on, so the same order gives the same
// run. The parked tasks keep watch, since one that blocks on a mutex of the app's says nothing.
//
// SeededScheduler cannot do this job: it sees only the library's own locks.
class Turns {
 public:
  // A thread that the app started by itself takes no turns. With `seeks_overlaps`, it stays inside
  // for a while on its first call, so that another that is at work meanwhile cannot be missed.
  Turns(TaskOrder order, CrashPointHandler& crash_points, bool seeks_overlaps);
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  // Null unless the calling thread is a task.
  static Turns* OfThisThread();

  // ---- From any thread.

  // Waits for the caller's turn and goes inside. False if it was inside already, which nests.
  bool Enter();
  bool is_inside() const { return inside_ == std::this_thread::get_id(); }

  // ---- From a task that is outside.

  // Runs each body as a new task, and waits for all. They must not throw.
  // Errors: kUnavailable, with none run.
  absl::Status RunTasks(absl::Span<const std::function<void()>> bodies);

  // ---- From inside.

  bool is_nested() const { return depth_ > 1; }
  void Leave();

  // Runs the app's `callback` outside, and comes back.
  void RunOutside(absl::FunctionRef<void()> callback);

  // Runs `body` outside, as a new process. The tasks of the one that calls stand still meanwhile.
  absl::Status RunProcess(absl::FunctionRef<absl::Status()> body);

  // Lets other tasks go first, if the order says so; or, for a caller that `waits`, until none has
  // anything to do. The caller must hold no lock of the log.
  void Offer(bool waits);

  // Has the callback run when no task has anything else to do, or never if the process ends first.
  void Postpone(absl::AnyInvocable<void()> callback);
  void AwaitCallbacks();

  // Of the calling task in its process; 0 for the first, and for a thread that is no task.
  int task_number() const;
  bool IsCallbackTask() const;
  const TaskOrder& order() const { return order_; }
  // Whether a thread that is no task has been inside while another wanted to be, or the reverse.
  bool overlapped() const { return overlapped_; }

 private:
  enum class State : std::uint8_t { kRunning, kReady, kWaiting, kEnded };
  using Lock = std::unique_lock<std::mutex>;
  struct Process;

  struct Task {
    Task(Turns& its_turns, Process& its_process, int its_number, State first_state)
        : turns(its_turns), process(its_process), number(its_number), state(first_state) {}

    Turns& turns;
    Process& process;
    const int number;
    State state;
    std::function<bool()> until = {};  // If set, it stays parked until this holds.
    std::uint64_t waiting_since = 0;
    int callbacks = 0;                 // How many it is running within calls of the log.
    std::atomic<bool> in_app = false;  // Only then does being asleep mean that it is blocked.
    ThreadProbe probe = {};
  };

  struct Process {
    std::list<Task> tasks = {};
    std::deque<absl::AnyInvocable<void()>> callbacks = {};
    Task* callback_task = nullptr;
    std::unique_ptr<os::Thread> callback_thread = {};
    bool in_callback = false;
    bool drops_callbacks = false;  // Its function has returned.
    bool is_over = false;
    std::exception_ptr thrown = {};  // By a callback.

    bool has_callbacks_to_run() const { return !callbacks.empty() && !drops_callbacks; }
  };

  class Adoption;
  static thread_local Task* this_task_;

  Task* OwnTask() const;
  Task& AddTask(Process& process, State state);
  // Takes `mutex_`, and marks the calling task as not in the app.
  Lock Arrive();
  // Lets go of it for the caller to run the app's code.
  void Depart(Lock& lock);
  // The first waits for the caller's turn; for the second it has had that.
  void GoInside(Lock& lock, int depth);
  void TakeInside(Lock& lock, int depth);
  int GoOutside();

  void Park(Lock& lock, Task& task, State state, std::function<bool()> until = {});
  void AwaitTurn(Lock& lock, Task& task);
  // Wakes the task that is next, unless one still runs.
  void Dispatch();
  bool MayWaitAgain();
  void RunCallbacks(Task& task);
  void EndProcess(Lock& lock, Process& process);

  CrashPointHandler& crash_points_;
  std::mutex mutex_;  // Guards all below, but what only the thread inside touches.
  std::condition_variable changed_;
  TaskOrder order_;
  std::atomic<std::thread::id> inside_ = std::this_thread::get_id();
  int depth_ = 1;
  bool callback_task_inside_ = false;
  Process* process_ = nullptr;  // The newest.
  std::uint64_t waits_ = 0;
  int waits_in_a_row_ = 0;  // Turns that went to a waiting task, with no other turn between.
  int last_chosen_ = 0;
  std::chrono::steady_clock::time_point last_wait_;
  std::vector<std::thread::id> strangers_;
  const bool seeks_overlaps_;
  std::atomic<bool> overlapped_ = false;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_TURNS_H_
