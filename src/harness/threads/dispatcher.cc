#include "harness/threads/dispatcher.h"

#include <algorithm>
#include <vector>

namespace oncelog::harness {
namespace {

// A task that waits lets simulated time pass. At full speed it would time out the transaction of
// one that computes or sleeps in real time.
constexpr std::chrono::microseconds kPauseBesideBusyTask(200);

// Long enough for most answers from a thread that the harness does not know.
constexpr std::chrono::milliseconds kQuietOfStuckProcess(20);

// After so many turns of the others, a task that waits gets one.
constexpr int kTurnsOfStarvedTask = 256;

bool IsRunning(const Task& task) { return task.state == Task::State::kRunning; }

}  // namespace

void Dispatcher::RemoveEndedProcesses() {
  processes_.remove_if([](const Process& process) { return process.has_ended; });
}

Process& Dispatcher::current() {
  auto process = std::prev(processes_.end());
  while (process != processes_.begin() && (process->is_stuck || process->has_ended)) --process;
  return *process;
}

bool Dispatcher::IsNewest(const Process& process) const {
  const auto lives = [](const Process& other) { return !other.has_ended; };
  return &*std::find_if(processes_.rbegin(), processes_.rend(), lives) == &process;
}

void Dispatcher::Park(Task& task, Task::State state, std::function<bool()> until) {
  task.state = state;
  task.until = std::move(until);
  // A callback that is owed comes before a task that waits, perhaps for that.
  task.waiting_since = &task == task.process.callback_task && task.until ? 0 : ++waits_;
  task.process.is_stuck = false;
}

bool Dispatcher::Dispatch() {
  Process& process = current();
  std::vector<int> ready;
  Task* urgent = nullptr;
  Task* waiting = nullptr;
  for (Task& task : process.tasks) {
    if (IsRunning(task) || task.state == Task::State::kEnded) continue;
    if (task.until && !task.until()) continue;
    if (task.state == Task::State::kReady) {
      ready.push_back(task.number);
      if (task.interrupted_calls > 0) urgent = &task;
    } else if (waiting == nullptr || task.waiting_since < waiting->waiting_since) {
      waiting = &task;
    }
  }
  if (ready.empty() && waiting == nullptr) return FindStuck(process);
  if (!AreAllParkedOrBlocked()) return false;

  Task* next = urgent != nullptr ? urgent : waiting;
  const bool is_starved = waiting != nullptr && turns_since_wait_ >= kTurnsOfStarvedTask;
  if (urgent == nullptr && !ready.empty() && !is_starved) {
    next = &*std::ranges::find(process.tasks, order_.Choose(std::move(ready)), &Task::number);
  } else if (urgent == nullptr && next != process.callback_task && IsAnyBusy()) {
    const RealTime now = std::chrono::steady_clock::now();
    if (now < last_wait_ + kPauseBesideBusyTask) return false;
    last_wait_ = now;
  }
  turns_since_wait_ = waiting == nullptr || next == waiting ? 0 : turns_since_wait_ + 1;
  next->state = Task::State::kRunning;
  return true;
}

bool Dispatcher::AreAllParkedOrBlocked() {
  std::vector<Task*> running;
  for (Process& process : processes_) {
    for (Task& task : process.tasks) {
      if (IsRunning(task)) running.push_back(&task);
    }
  }
  const auto is_blocked = [](Task* task) {
    return task->in_app && task->probe.Waits() && task->in_app;
  };
  // One may have woken another, that was looked at earlier, and then blocked. So look twice.
  return std::ranges::all_of(running, is_blocked) &&
         (running.size() < 2 || std::ranges::all_of(running, is_blocked));
}

bool Dispatcher::IsAnyBusy() {
  return std::ranges::any_of(current().tasks, [](const Task& task) {
    return IsRunning(task) && task.in_app && !task.probe.WaitsForAnother();
  });
}

bool Dispatcher::FindStuck(Process& process) {
  if (&process == &processes_.front()) return false;
  const bool is_quiet = std::ranges::all_of(process.tasks, [](const Task& task) {
    return !IsRunning(task) || (task.in_app && task.probe.WaitsForAnother());
  });
  const RealTime now = std::chrono::steady_clock::now();
  if (!is_quiet || !quiet_since_) quiet_since_ = now;
  if (now - *quiet_since_ < kQuietOfStuckProcess) return false;
  quiet_since_.reset();
  return process.is_stuck = has_been_stuck_ = true;
}

}  // namespace oncelog::harness
