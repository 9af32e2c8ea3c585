#include "harness/threads/turns.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "os/sync.h"

namespace oncelog::harness {
namespace {

// How often a parked task looks whether the running one has blocked.
constexpr std::chrono::microseconds kLookEvery(50);

constexpr std::chrono::milliseconds kStayOfStranger(20);
constexpr std::size_t kStrangersThatStay = 4;

}  // namespace

thread_local Turns::Task* Turns::this_task_ = nullptr;

// Makes the calling thread that task, for a while.
class Turns::Adoption {
 public:
  explicit Adoption(Task& task)
      : task_before_(std::exchange(this_task_, &task)),
        handler_before_(ExchangeCrashPointHandler(&task.turns.crash_points_)) {
    task.probe.Attach();
  }
  ~Adoption() {
    this_task_ = task_before_;
    ExchangeCrashPointHandler(handler_before_);
  }
  Adoption(const Adoption&) = delete;
  Adoption& operator=(const Adoption&) = delete;

 private:
  Task* const task_before_;
  CrashPointHandler* const handler_before_;
};

Turns::Turns(TaskOrder order, CrashPointHandler& crash_points, bool seeks_overlaps)
    : crash_points_(crash_points), order_(order), seeks_overlaps_(seeks_overlaps) {}

Turns* Turns::OfThisThread() { return this_task_ != nullptr ? &this_task_->turns : nullptr; }
Turns::Task* Turns::OwnTask() const { return OfThisThread() == this ? this_task_ : nullptr; }
int Turns::task_number() const { return OwnTask() != nullptr ? OwnTask()->number : 0; }

bool Turns::IsCallbackTask() const {
  const Task* task = OwnTask();
  return task != nullptr && task == task->process.callback_task;
}

Turns::Task& Turns::AddTask(Process& process, State state) {
  return process.tasks.emplace_back(*this, process, static_cast<int>(process.tasks.size()), state);
}

// ---- Inside and outside.

Turns::Lock Turns::Arrive() {
  if (Task* task = OwnTask()) task->in_app = false;
  Lock lock(mutex_);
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
  // The callbacks' thread is the harness's own, so the app is not to blame for it.
  if (inside_ != std::thread::id() && !callback_task_inside_ && !IsCallbackTask()) {
    overlapped_ = true;
    changed_.notify_all();
  }
  changed_.wait(lock, [&] { return inside_ == std::thread::id(); });
  inside_ = std::this_thread::get_id();
  callback_task_inside_ = IsCallbackTask();
  depth_ = depth;
}

int Turns::GoOutside() {
  const int depth = std::exchange(depth_, 0);
  inside_ = std::thread::id();
  changed_.notify_all();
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
    changed_.wait_for(lock, kStayOfStranger, [&] { return overlapped(); });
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
  if (task != nullptr) ++task->callbacks;
  const absl::Cleanup come_back = [&, depth = GoOutside()] {
    lock = Arrive();
    GoInside(lock, depth);
    if (task != nullptr) --task->callbacks;
  };
  Depart(lock);
  callback();
}

// ---- Taking turns.

void Turns::Offer(bool waits) {
  Task* task = OwnTask();
  Lock lock(mutex_);
  if (task == nullptr || task->process.tasks.size() == 1) return;
  const int depth = GoOutside();
  task->waiting_since = ++waits_;
  Park(lock, *task, waits ? State::kWaiting : State::kReady);
  TakeInside(lock, depth);
}

void Turns::Park(Lock& lock, Task& task, State state, std::function<bool()> until) {
  if (task.process.tasks.size() == 1) return;
  task.state = state;
  task.until = std::move(until);
  AwaitTurn(lock, task);
}

void Turns::AwaitTurn(Lock& lock, Task& task) {
  while (task.state != State::kRunning && !task.process.is_over) {
    if (&task.process != process_) {
      changed_.wait(lock);
      continue;
    }
    Dispatch();
    if (task.state != State::kRunning) changed_.wait_for(lock, kLookEvery);
  }
}

void Turns::Dispatch() {
  std::vector<int> ready;
  Task* urgent = nullptr;
  Task* waiting = nullptr;
  std::vector<Task*> running;
  for (Task& task : process_->tasks) {
    if (task.state == State::kRunning) running.push_back(&task);
    if (task.state == State::kRunning || task.state == State::kEnded) continue;
    if (task.until && !task.until()) continue;
    if (task.state == State::kReady) {
      ready.push_back(task.number);
      // The call that runs its callback may be one that other calls would wait for, inside.
      if (task.callbacks > 0) urgent = &task;
    } else if (waiting == nullptr || task.waiting_since < waiting->waiting_since) {
      waiting = &task;
    }
  }
  if (ready.empty() && waiting == nullptr) return;
  // One may have woken another, that was looked at earlier, and then blocked. So look twice.
  const auto is_blocked = [](Task* task) {
    return task->in_app && task->probe.Waits() && task->in_app;
  };
  if (!std::ranges::all_of(running, is_blocked)) return;
  if (running.size() > 1 && !std::ranges::all_of(running, is_blocked)) return;

  Task* next = urgent != nullptr ? urgent : waiting;
  if (urgent == nullptr && !ready.empty()) {
    next = &*std::next(process_->tasks.begin(), order_.Choose(std::move(ready)));
  }
  if (next->state == State::kReady && next->number != last_chosen_) waits_in_a_row_ = 0;
  if (next == waiting && next != process_->callback_task && !running.empty() && !MayWaitAgain()) {
    return;
  }
  last_chosen_ = next->number;
  next->state = State::kRunning;
  changed_.notify_all();
}

// A blocked task may only be sleeping, in real time. A waiting one lets simulated time pass, and at
// full speed would time the sleeper's transaction out.
bool Turns::MayWaitAgain() {
  constexpr int kWaitsAtFullSpeed = 8;
  constexpr std::chrono::microseconds kPause(200);
  const auto now = std::chrono::steady_clock::now();
  if (waits_in_a_row_ >= kWaitsAtFullSpeed && now < last_wait_ + kPause) return false;
  ++waits_in_a_row_;
  last_wait_ = now;
  return true;
}

// ---- Processes and their tasks.

absl::Status Turns::RunProcess(absl::FunctionRef<absl::Status()> body) {
  Process process;
  absl::Status status;
  {
    Lock lock(mutex_);
    const Adoption adoption(AddTask(process, State::kRunning));
    Process* const stalled = std::exchange(process_, &process);
    const absl::Cleanup come_back = [&, depth = GoOutside()] {
      lock = Arrive();
      EndProcess(lock, process);
      TakeInside(lock, depth);
      process_ = stalled;
      changed_.notify_all();
    };
    Depart(lock);
    status = body();
  }
  if (process.thrown) std::rethrow_exception(process.thrown);
  return status;
}

void Turns::EndProcess(Lock& lock, Process& process) {
  if (process.callback_task == nullptr) return;
  process.drops_callbacks = true;
  Park(lock, *OwnTask(), State::kReady, [&] { return !process.in_callback; });
  process.is_over = true;
  changed_.notify_all();
  Depart(lock);
  process.callback_thread.reset();
  process.callbacks.clear();  // What they hold may call the log as it goes.
  lock = Arrive();
}

absl::Status Turns::RunTasks(absl::Span<const std::function<void()>> bodies) {
  Task& parent = *OwnTask();
  std::vector<std::unique_ptr<os::Thread>> threads;
  absl::Status status;
  std::size_t left = 0;
  Lock lock = Arrive();
  Park(lock, parent, State::kReady);
  for (const std::function<void()>& body : bodies) {
    Task& task = AddTask(parent.process, State::kReady);
    auto thread = os::Thread::Start("oncelog-task", [&] {
      const Adoption adoption(task);
      Lock own(mutex_);
      AwaitTurn(own, task);
      Depart(own);
      if (status.ok()) body();
      own = Arrive();
      task.state = State::kEnded;
      --left;
      changed_.notify_all();
    });
    if (!thread.ok()) {
      status = thread.status();
      task.state = State::kEnded;
      break;
    }
    threads.push_back(*std::move(thread));
    ++left;
  }
  Park(lock, parent, State::kReady, [&] { return left == 0; });
  lock.unlock();
  threads.clear();
  lock.lock();
  Depart(lock);
  return status;
}

void Turns::Postpone(absl::AnyInvocable<void()> callback) {
  Lock lock(mutex_);
  Process& process = *process_;
  if (process.callback_task == nullptr) {
    Task& task = AddTask(process, State::kWaiting);
    task.until = [&process] { return process.has_callbacks_to_run(); };
    auto thread = os::Thread::Start("oncelog-task", [this, &task] { RunCallbacks(task); });
    if (!thread.ok()) {  // Calling back at once is as lawful.
      task.state = State::kEnded;
      lock.unlock();
      return RunOutside([&] { callback(); });
    }
    process.callback_task = &task;
    process.callback_thread = *std::move(thread);
  }
  process.callbacks.push_back(std::move(callback));
}

void Turns::RunCallbacks(Task& task) {
  const Adoption adoption(task);
  Process& process = task.process;
  Lock lock(mutex_);
  for (AwaitTurn(lock, task); !process.is_over;) {
    while (process.has_callbacks_to_run()) {
      absl::AnyInvocable<void()> callback = std::move(process.callbacks.front());
      process.callbacks.pop_front();
      process.in_callback = true;
      Depart(lock);
      try {
        std::exchange(callback, nullptr)();
      } catch (...) {
        process.thrown = std::current_exception();
      }
      lock = Arrive();
      process.in_callback = false;
      Park(lock, task, State::kReady);  // A task that the callback has woken may go first.
    }
    task.waiting_since = 0;
    Park(lock, task, State::kWaiting, [&] { return process.has_callbacks_to_run(); });
  }
  task.state = State::kEnded;
}

void Turns::AwaitCallbacks() {
  Task* task = OwnTask();
  if (task == nullptr || task->process.callback_task == nullptr || IsCallbackTask()) return;
  const Process& process = task->process;
  Lock lock(mutex_);
  const int depth = GoOutside();
  Park(lock, *task, State::kReady,
       [&] { return !process.has_callbacks_to_run() && !process.in_callback; });
  TakeInside(lock, depth);
}

}  // namespace oncelog::harness
