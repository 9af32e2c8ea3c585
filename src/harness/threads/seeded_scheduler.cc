#include "harness/threads/seeded_scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace oncelog::harness {
namespace {

// A thread that yields this often without blocking may be waiting for time to pass, so it sleeps.
constexpr int kYieldsBeforeSleep = 100;
constexpr std::chrono::milliseconds kSleepOfSpinner{1};

// Any wait on a futex may return early, and callers must cope.
constexpr int kPercentOfSpuriousWakes = 2;

std::string NameOfLock(os::LockRank rank) {
  if (rank == os::LockRank::kStore) return "the store's lock";
  if (rank == os::LockRank::kLeaf) return "a leaf lock";
  return absl::StrCat("a lock of rank ", static_cast<int>(rank));
}

double SecondsOf(std::chrono::nanoseconds span) {
  return std::chrono::duration<double>(span).count();
}

}  // namespace

class SeededScheduler::Joiner final : public os::Thread {
 public:
  explicit Joiner(std::shared_ptr<Task> task) : task_(std::move(task)) {}

  // As with a real thread, one that destroys its own handle is detached.
  ~Joiner() override {
    SeededScheduler* scheduler = Current();
    if (scheduler == nullptr || scheduler->running_ == task_.get()) return;
    scheduler->Switch();
    if (task_->state != State::kEnded) scheduler->Await(State::kAwaitsEnd, task_.get());
  }

 private:
  const std::shared_ptr<Task> task_;
};

SeededScheduler::SeededScheduler(ThreadPool& pool, const ScheduleOptions& options)
    : pool_(pool), options_(options), dice_(~options.seed), priorities_(dice_.Next()) {}

ScheduleResult SeededScheduler::Run(ThreadPool& pool, const ScheduleOptions& options,
                                    std::function<void()> body) {
  SeededScheduler scheduler(pool, options);
  scheduler.running_ = scheduler.AddTask("main", Role::kClient, std::move(body)).get();
  scheduler.running_->baton->Give();
  scheduler.finished_.Await();
  return std::move(scheduler.result_);
}

std::shared_ptr<SeededScheduler::Task> SeededScheduler::AddTask(std::string name, Role role,
                                                                std::function<void()> body) {
  auto task = std::make_shared<Task>(Task{
      .name = std::move(name), .role = role, .number = ++tasks_started_, .body = std::move(body)});
  task->baton = &pool_.Assign([this, task]() -> Baton& { return RunTask(*task); });
  priorities_.Place(task.get());
  return task;
}

std::unique_ptr<os::Thread> SeededScheduler::StartTask(std::string name, Role role,
                                                       std::function<void()> body) {
  auto joiner = std::make_unique<Joiner>(AddTask(std::move(name), role, std::move(body)));
  Switch();
  return joiner;
}

std::unique_ptr<os::Thread> SeededScheduler::Start(const char* name, std::function<void()> body) {
  return StartTask(name, Role::kBackground, std::move(body));
}

std::unique_ptr<os::Thread> SeededScheduler::StartClient(std::string name,
                                                         std::function<void()> body) {
  return StartTask(std::move(name), Role::kClient, std::move(body));
}

Baton& SeededScheduler::RunTask(Task& task) {
  Adopt(this);
  task.body();
  task.body = nullptr;  // What it captured may lock or join as it is destroyed.
  if (std::ranges::find(locks_, &task, &HeldLock::holder) != locks_.end()) {
    Fail("a thread ended with a lock held");
  }
  task.state = State::kEnded;
  priorities_.Remove(&task);
  Unblock(State::kAwaitsEnd, &task);
  Baton& next = priorities_.order().empty() ? finished_ : *ChooseNext().baton;
  Adopt(nullptr);
  return next;
}

void SeededScheduler::Switch() {
  if (++result_.steps > options_.most_steps) Fail("livelock: the threads run on and never end");
  const auto time = static_cast<std::uint64_t>(now_.time_since_epoch().count());
  result_.trace = Dice(result_.trace ^ (running_->number + time)).Next();
  priorities_.Step(running_);
  Reschedule();
}

void SeededScheduler::Yield() {
  priorities_.Demote(running_);
  if (++running_->yields >= kYieldsBeforeSleep) {
    Await(State::kAwaitsWake, nullptr, now_ + kSleepOfSpinner);
  }
  Switch();
}

void SeededScheduler::Block(const void* word, os::Instant deadline) {
  if (deadline <= now_) return Yield();
  if (!dice_.Percent(kPercentOfSpuriousWakes)) Await(State::kAwaitsWake, word, deadline);
}

int SeededScheduler::Wake(const void* word, int most) {
  const int woken = Unblock(State::kAwaitsWake, word, most);
  Switch();
  return woken;
}

void SeededScheduler::RunUntilOthersBlock() { Await(State::kAwaitsOthers, nullptr); }

void SeededScheduler::Await(State state, const void* awaited, os::Instant deadline) {
  running_->state = state;
  running_->awaited = awaited;
  running_->deadline = deadline;
  running_->yields = 0;
  Reschedule();
}

int SeededScheduler::Unblock(State state, const void* awaited, int most) {
  int count = 0;
  for (Task* task : priorities_.order()) {
    if (task->state == state && task->awaited == awaited && count < most) {
      task->state = State::kRunnable;
      ++count;
    }
  }
  return count;
}

void SeededScheduler::Reschedule() {
  Baton& own = *running_->baton;
  Baton& next = *ChooseNext().baton;
  if (&next == &own) return;
  ++result_.switches;
  next.Give();
  own.Await();
}

SeededScheduler::Task* SeededScheduler::FirstIn(State state) const {
  for (Task* task : priorities_.order()) {
    if (task->state == state) return task;
  }
  return nullptr;
}

SeededScheduler::Task& SeededScheduler::ChooseNext() {
  Task* next = FirstIn(State::kRunnable);
  if (next == nullptr) next = FirstIn(State::kAwaitsOthers);
  if (next == nullptr) {
    AdvanceTime();
    next = FirstIn(State::kRunnable);
    alone_ = true;
  } else if (next != running_) {
    alone_ = false;
  }
  next->state = State::kRunnable;
  if (next->role == Role::kClient) client_last_ran_ = now_;
  running_ = next;
  return *next;
}

void SeededScheduler::AdvanceTime() {
  os::Instant earliest = os::kNever;
  bool client_has_deadline = false;
  for (const Task* task : priorities_.order()) {
    earliest = std::min(earliest, task->deadline);
    client_has_deadline |= task->role == Role::kClient && task->deadline != os::kNever;
  }
  if (earliest == os::kNever) Fail("deadlock: every thread waits, and none has a deadline");
  if (!client_has_deadline && earliest - client_last_ran_ > options_.patience) {
    Fail("deadlock or lost wake-up: only the timers of background threads still run");
  }
  now_ = earliest;
  for (Task* task : std::vector(priorities_.order())) {
    if (task->deadline > now_) continue;
    task->state = State::kRunnable;
    priorities_.Place(task);
  }
}

const SeededScheduler::HeldLock* SeededScheduler::FindLock(const void* mutex) const {
  const auto found = std::ranges::find(locks_, mutex, &HeldLock::mutex);
  return found == locks_.end() ? nullptr : &*found;
}

void SeededScheduler::Acquire(const void* mutex, os::LockRank rank) {
  for (const HeldLock& lock : locks_) {
    if (lock.holder == running_ && lock.rank >= rank) {
      Fail(absl::StrCat("lock order: ", running_->name, " takes ", NameOfLock(rank), " under ",
                        NameOfLock(lock.rank), "; see os/lock_order.h"));
    }
  }
  Switch();
  while (FindLock(mutex) != nullptr) Await(State::kAwaitsMutex, mutex);
  locks_.push_back({mutex, rank, running_});
}

bool SeededScheduler::TryAcquire(const void* mutex, os::LockRank rank) {
  Switch();
  if (FindLock(mutex) != nullptr) return false;
  locks_.push_back({mutex, rank, running_});
  return true;
}

void SeededScheduler::Release(const void* mutex) {
  if (!Holds(mutex)) Fail("a thread unlocks a mutex that it does not hold");
  std::erase_if(locks_, [&](const HeldLock& lock) { return lock.mutex == mutex; });
  Unblock(State::kAwaitsMutex, mutex);
  Switch();
}

bool SeededScheduler::Holds(const void* mutex) const {
  const HeldLock* lock = FindLock(mutex);
  return lock != nullptr && lock->holder == running_;
}

void SeededScheduler::ForbidLocks(os::LockRank first, os::LockRank last, std::string_view action) {
  for (const HeldLock& lock : locks_) {
    if (lock.holder == running_ && lock.rank >= first && lock.rank <= last) {
      Fail(absl::StrFormat("%s holds %s across this: %s", running_->name, NameOfLock(lock.rank),
                           action));
    }
  }
}

std::string SeededScheduler::Describe(const Task& task) const {
  std::string text = task.name;
  if (!task.activity.empty()) absl::StrAppendFormat(&text, ", in %s,", task.activity);
  if (task.state == State::kAwaitsMutex) {
    const HeldLock& lock = *FindLock(task.awaited);
    absl::StrAppend(&text, " waits for ", NameOfLock(lock.rank), " held by ", lock.holder->name);
  } else if (task.state == State::kAwaitsEnd) {
    absl::StrAppend(&text, " waits for the end of ", static_cast<const Task*>(task.awaited)->name);
  } else if (task.state == State::kAwaitsOthers) {
    text += " waits for the others to block";
  } else if (task.state == State::kAwaitsWake) {
    text += " waits for a wake-up";
    if (task.deadline != os::kNever) {
      absl::StrAppendFormat(&text, ", or until %.3f s", SecondsOf(task.deadline - kBoot));
    }
  } else {
    text += &task == running_ ? " is running" : " could run";
  }
  for (const HeldLock& lock : locks_) {
    if (lock.holder == &task) absl::StrAppend(&text, "; it holds ", NameOfLock(lock.rank));
  }
  return text;
}

void SeededScheduler::Fail(std::string_view what) {
  result_.failure = absl::StrFormat("%s\nSeed %d, step %d, at %.3f s:", what, options_.seed,
                                    result_.steps, SecondsOf(now_ - kBoot));
  std::vector<Task*> tasks = priorities_.order();
  std::ranges::sort(tasks, {}, &Task::number);
  for (const Task* task : tasks) absl::StrAppend(&result_.failure, "\n  ", Describe(*task));
  Adopt(nullptr);
  finished_.Give();
  // Unwinding would run destructors that wait for the other threads, which will never run again.
  Baton never;
  while (true) never.Await();
}

}  // namespace oncelog::harness
