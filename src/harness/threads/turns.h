// Lets the threads of an app that is being checked use the log one at a time, in a chosen order.
#ifndef ONCELOG_HARNESS_THREADS_TURNS_H_
#define ONCELOG_HARNESS_THREADS_TURNS_H_

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/crash_point.h"
#include "harness/threads/dispatcher.h"

namespace oncelog::harness {

// At most one thread is *inside*: in a call of the log, or in the harness. That guards the
// simulated machine and all of a run's state. The thread that makes this object starts inside.
//
// A task parks as it enters or leaves the log, until the Dispatcher picks it. The parked tasks keep
// watch, since one that blocks on a mutex of the app's says nothing. A thread that the app has
// started by itself is a *stranger*: it takes no turns, and only waits to get inside.
//
// SeededScheduler cannot do this job: it sees only the library's own locks.
class Turns {
 public:
  // With `seeks_overlaps`, a stranger stays inside for a while on its first call, so that another
  // thread that is at work meanwhile cannot be missed.
  Turns(TaskOrder order, CrashPointHandler& crash_points, bool seeks_overlaps);
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  // Null unless the calling thread is a task.
  static Turns* OfThisThread();

  // ---- From any thread.

  // Waits for the caller's turn and goes inside. False if it was inside already, which nests.
  bool Enter();
  bool is_inside() const { return inside_ == std::this_thread::get_id(); }
  // The calling thread's, or null.
  const Task* task() const { return OwnTask(); }

  // ---- From a task that is outside.

  // Runs each body as a new task, and waits for all. They must not throw.
  // Errors: kUnavailable, with none run.
  absl::Status RunTasks(absl::Span<const std::function<void()>> bodies);

  // ---- From inside.

  bool is_nested() const { return depth_ > 1; }
  void Leave();

  // Runs the app's `callback` outside, and comes back.
  void RunOutside(absl::FunctionRef<void()> callback);

  // Runs `body` outside, as a new process. Returns what that, or a late callback, threw.
  std::exception_ptr RunProcess(void* owner, absl::FunctionRef<void()> body);
  // The same on a thread of its own, which then runs `after` inside. It returns sooner if the new
  // process needs a lock that the caller's holds, and that one ends before the caller's does.
  void RunBeside(void* owner, std::function<void()> body,
                 std::function<void(std::exception_ptr)> after);
  // Of the caller's process; for a stranger, of the one that runs.
  void* owner();

  // Lets other tasks go first, if the order says so; or, for a caller that `waits`, until none has
  // anything to do. The caller must hold no lock of the log.
  void Offer(bool waits);
  // Whether the caller is a task, and another is at work, or asleep, in real time.
  bool IsAnotherBusy();

  // For a task. Has the callback run when no task has anything else to do, or never if the process
  // ends first.
  void Postpone(absl::AnyInvocable<void()> callback);
  // Returns once those that are owed now have run.
  void AwaitCallbacks();

  const TaskOrder& order() const { return dispatcher_.order(); }
  // Whether a stranger has been inside while another thread wanted to be, or the reverse.
  bool overlapped() const { return overlapped_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using State = Task::State;
  class Adoption;

  Task* OwnTask() const;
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
  void Watch(Lock& lock, bool closely);
  // From outside to outside, with the lock.
  std::exception_ptr RunBody(Lock& lock, Task& first, absl::FunctionRef<void()> body);
  void RunCallbacks(Task& task);

  CrashPointHandler& crash_points_;
  const bool seeks_overlaps_;

  std::mutex mutex_;  // Guards all below. The thread inside may read `depth_` without it.
  std::condition_variable dispatched_;
  std::condition_variable left_;
  Dispatcher dispatcher_;
  std::atomic<std::thread::id> inside_ = std::this_thread::get_id();
  int depth_ = 1;
  bool is_callback_task_inside_ = false;
  std::vector<std::thread::id> strangers_;
  std::atomic<bool> overlapped_ = false;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_TURNS_H_
