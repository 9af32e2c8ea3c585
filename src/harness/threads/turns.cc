#include "harness/threads/turns.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace oncelog::harness {
namespace {

// How often a parked task looks whether the running one has blocked, and a stalled one whether the
// process that it waits for is stuck.
constexpr std::chrono::microseconds kLookEvery(50);
constexpr std::chrono::milliseconds kLookFromStallEvery(5);

constexpr std::chrono::milliseconds kStayOfStranger(20);
constexpr std::size_t kStrangersThatStay = 4;

constexpr const char* kNameOfTask = "oncelog-task";

struct ThreadsTask {
  Turns* turns = nullptr;
  Task* task = nullptr;
};
thread_local ThreadsTask this_threads;

std::exception_ptr ThrownBy(absl::FunctionRef<void()> work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

// Makes the calling thread that task, for a while.
class Turns::Adoption {
 public:
  Adoption(Turns& turns, Task& task)
      : before_(std::exchange(this_threads, {&turns, &task})),
        handler_before_(ExchangeCrashPointHandler(&turns.crash_points_)) {
    task.probe.Attach();
  }
  ~Adoption() {
    this_threads = before_;
    ExchangeCrashPointHandler(handler_before_);
  }
  Adoption(const Adoption&) = delete;
  Adoption& operator=(const Adoption&) = delete;

 private:
  const ThreadsTask before_;
  CrashPointHandler* const handler_before_;
};

Turns::Turns(TaskOrder order, CrashPointHandler& crash_points, bool seeks_overlaps)
    : crash_points_(crash_points), seeks_overlaps_(seeks_overlaps), dispatcher_(std::move(order)) {}

Turns* Turns::OfThisThread() { return this_threads.turns; }
Task* Turns::OwnTask() const { return this_threads.turns == this ? this_threads.task : nullptr; }

void* Turns::owner() {
  if (const Task* task = OwnTask()) return task->process.owner;
  const Lock lock(mutex_);
  return dispatcher_.current().owner;
}

// ---- Inside and outside.

Turns::Lock Turns::Arrive() {
  if (Task* task = OwnTask()) task->in_app = false;
  Lock lock(mutex_);
  dispatcher_.NoteArrival();
  // It never left if an exception has passed through a core that was built without them.
  if (is_inside()) GoOutside();
  return lock;
}

void Turns::Depart(Lock& lock) {
  Task* task = OwnTask();
  if (task != nullptr) task->probe.Restart();
  lock.unlock();
  if (task != nullptr) task->in_app = true;
}

void Turns::GoInside(Lock& lock, int depth) {
  if (Task* task = OwnTask()) Park(lock, *task, State::kReady);
  TakeInside(lock, depth);
}

void Turns::TakeInside(Lock& lock, int depth) {
  const Task* task = OwnTask();
  const bool is_callback_task = task != nullptr && task == task->process.callback_task;
  // The app is not to blame for the callbacks' thread, nor for a process that wakes by itself.
  if (inside_ != std::thread::id() && !is_callback_task_inside_ && !is_callback_task &&
      !dispatcher_.has_been_stuck()) {
    overlapped_ = true;
    left_.notify_all();
  }
  left_.wait(lock, [&] { return inside_ == std::thread::id(); });
  inside_ = std::this_thread::get_id();
  is_callback_task_inside_ = is_callback_task;
  depth_ = depth;
}

int Turns::GoOutside() {
  const int depth = std::exchange(depth_, 0);
  inside_ = std::thread::id();
  left_.notify_all();
  return depth;
}

bool Turns::Enter() {
  if (is_inside()) {
    ++depth_;
    return false;
  }
  Lock lock = Arrive();
  GoInside(lock, 1);
  const std::thread::id self = std::this_thread::get_id();
  if (seeks_overlaps_ && OwnTask() == nullptr && strangers_.size() < kStrangersThatStay &&
      std::ranges::count(strangers_, self) == 0) {
    strangers_.push_back(self);
    left_.wait_for(lock, kStayOfStranger, [&] { return overlapped(); });
  }
  return true;
}

void Turns::Leave() {
  if (is_nested()) {
    --depth_;
    return;
  }
  Lock lock(mutex_);
  GoOutside();
  Depart(lock);
}

void Turns::RunOutside(absl::FunctionRef<void()> callback) {
  Task* task = OwnTask();
  Lock lock(mutex_);
  if (task != nullptr) ++task->interrupted_calls;
  const absl::Cleanup come_back = [&, depth = GoOutside()] {
    lock = Arrive();
    GoInside(lock, depth);
    if (task != nullptr) --task->interrupted_calls;
  };
  Depart(lock);
  callback();
}

// ---- Taking turns.

void Turns::Offer(bool waits) {
  Task* task = OwnTask();
  Lock lock(mutex_);
  if (task == nullptr || dispatcher_.IsAlone(*task)) return;
  const int depth = GoOutside();
  Park(lock, *task, waits ? State::kWaiting : State::kReady);
  TakeInside(lock, depth);
}

bool Turns::IsAnotherBusy() {
  const Lock lock(mutex_);
  return OwnTask() != nullptr && dispatcher_.IsAnyBusy();
}

void Turns::Park(Lock& lock, Task& task, State state, std::function<bool()> until) {
  if (dispatcher_.IsAlone(task)) return;
  dispatcher_.Park(task, state, std::move(until));
  AwaitTurn(lock, task);
}

void Turns::AwaitTurn(Lock& lock, Task& task) {
  while (task.state != State::kRunning) Watch(lock, &task.process == &dispatcher_.current());
}

void Turns::Watch(Lock& lock, bool closely) {
  if (inside_ == std::thread::id() && dispatcher_.Dispatch()) return dispatched_.notify_all();
  dispatched_.wait_for(lock, closely ? kLookEvery : kLookFromStallEvery);
}

// ---- Processes and their tasks.

std::exception_ptr Turns::RunProcess(void* owner, absl::FunctionRef<void()> body) {
  Lock lock(mutex_);
  Task& first = dispatcher_.AddProcess(owner).AddTask(State::kRunning);
  const Adoption adoption(*this, first);
  const int depth = GoOutside();
  std::exception_ptr thrown = RunBody(lock, first, body);
  TakeInside(lock, depth);
  first.process.has_ended = true;
  dispatcher_.RemoveEndedProcesses();
  return thrown;
}

void Turns::RunBeside(void* owner, std::function<void()> body,
                      std::function<void(std::exception_ptr)> after) {
  Lock lock(mutex_);
  Process& process = dispatcher_.AddProcess(owner);
  Task& first = process.AddTask(State::kRunning);
  auto thread = os::Thread::Start(kNameOfTask, [this, &first, body, after] {
    const Adoption adoption(*this, first);
    Lock own(mutex_);
    const std::exception_ptr thrown = RunBody(own, first, body);
    TakeInside(own, 1);
    own.unlock();
    after(thrown);
    own.lock();
    GoOutside();
    first.state = State::kEnded;
    first.process.has_ended = true;
    dispatched_.notify_all();
  });
  if (!thread.ok()) {  // The caller's own will do, unless the two share a lock.
    process.has_ended = true;
    dispatcher_.RemoveEndedProcesses();
    lock.unlock();
    return after(RunProcess(owner, body));
  }
  process.own_thread = *std::move(thread);
  const int depth = GoOutside();
  if (Task* task = OwnTask()) {
    ++task->interrupted_calls;
    dispatcher_.Park(*task, State::kReady, {});
    AwaitTurn(lock, *task);
    --task->interrupted_calls;
  } else {
    while (!process.has_ended && !process.is_stuck) Watch(lock, /*closely=*/false);
  }
  TakeInside(lock, depth);
}

std::exception_ptr Turns::RunBody(Lock& lock, Task& first, absl::FunctionRef<void()> body) {
  Process& process = first.process;
  Depart(lock);
  const std::exception_ptr thrown = ThrownBy(body);
  lock = Arrive();
  process.has_returned = true;
  Park(lock, first, State::kReady, [&] {
    return process.callbacks_run == process.callbacks_started && dispatcher_.IsNewest(process);
  });
  if (process.callback_task != nullptr) {
    process.needs_callback_task = false;
    process.callback_task->state = State::kRunning;
    dispatched_.notify_all();
    Depart(lock);
    process.callback_thread.reset();
    process.callbacks.clear();  // What they hold may call the log as it goes.
    lock = Arrive();
  }
  return thrown ? thrown : process.thrown_by_callback;
}

absl::Status Turns::RunTasks(absl::Span<const std::function<void()>> bodies) {
  Task& parent = *OwnTask();
  std::vector<std::unique_ptr<os::Thread>> threads;
  std::vector<const Task*> tasks;
  absl::Status status;
  Lock lock = Arrive();
  Park(lock, parent, State::kReady);
  for (const std::function<void()>& body : bodies) {
    Task& task = parent.process.AddTask(State::kReady);
    tasks.push_back(&task);
    auto thread = os::Thread::Start(kNameOfTask, [&] {
      const Adoption adoption(*this, task);
      Lock own(mutex_);
      AwaitTurn(own, task);
      Depart(own);
      if (status.ok()) body();
      own = Arrive();
      task.state = State::kEnded;
      task.process.is_stuck = false;
      dispatched_.notify_all();
    });
    if (!thread.ok()) {
      status = thread.status();
      task.state = State::kEnded;
      break;
    }
    threads.push_back(*std::move(thread));
  }
  Park(lock, parent, State::kReady, [&] {
    return std::ranges::all_of(tasks,
                               [](const Task* task) { return task->state == State::kEnded; });
  });
  threads.clear();
  parent.process.tasks.remove_if(
      [&](const Task& one) { return std::ranges::count(tasks, &one) > 0; });
  Depart(lock);
  return status;
}

// ---- Late callbacks.

void Turns::Postpone(absl::AnyInvocable<void()> callback) {
  Lock lock(mutex_);
  Process& process = OwnTask()->process;
  if (process.callback_task == nullptr) {
    Task& task = process.AddTask(State::kWaiting);
    auto thread = os::Thread::Start(kNameOfTask, [this, &task] { RunCallbacks(task); });
    if (!thread.ok()) {  // Calling back at once is as lawful.
      process.tasks.pop_back();
      lock.unlock();
      return RunOutside([&] { callback(); });
    }
    task.until = [&process] { return process.has_callbacks_to_run(); };
    process.callback_task = &task;
    process.callback_thread = *std::move(thread);
  }
  if (process.needs_callback_task) process.callbacks.push_back(std::move(callback));
}

void Turns::RunCallbacks(Task& task) {
  const Adoption adoption(*this, task);
  Process& process = task.process;
  Lock lock(mutex_);
  for (AwaitTurn(lock, task); process.needs_callback_task;) {
    if (!process.has_callbacks_to_run()) {
      Park(lock, task, State::kWaiting, [&] { return process.has_callbacks_to_run(); });
      continue;
    }
    absl::AnyInvocable<void()> callback = std::move(process.callbacks.front());
    process.callbacks.pop_front();
    ++process.callbacks_started;
    Depart(lock);
    const std::exception_ptr thrown = ThrownBy([&] { std::exchange(callback, nullptr)(); });
    lock = Arrive();
    if (thrown) process.thrown_by_callback = thrown;
    ++process.callbacks_run;
    Park(lock, task, State::kReady);  // A task that the callback has woken may go first.
  }
  task.state = State::kEnded;
}

void Turns::AwaitCallbacks() {
  Task* task = OwnTask();
  if (task == nullptr) return;
  const Process& process = task->process;
  Lock lock(mutex_);
  if (process.callback_task == nullptr || process.callback_task == task) return;
  const std::size_t owed = process.callbacks_started + process.callbacks.size();
  const int depth = GoOutside();
  Park(lock, *task, State::kReady, [&] { return process.callbacks_run >= owed; });
  TakeInside(lock, depth);
}

}  // namespace oncelog::harness
