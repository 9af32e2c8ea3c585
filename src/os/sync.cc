#include "os/sync.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "os/cpu.h"
#include "os/fork_detector.h"

namespace oncelog::os {
namespace {

// Owned by its thread, which may outlive the Thread by destroying it.
struct ThreadJob {
  std::string name;
  std::function<void()> body;

  static void* Run(void* argument) {
    const std::unique_ptr<ThreadJob> job(static_cast<ThreadJob*>(argument));
    pthread_setname_np(pthread_self(), job->name.c_str());
    job->body();
    return nullptr;
  }
};

class PosixThread final : public Thread {
 public:
  // Returns 0 and takes the job, or else an errno value.
  int Start(std::unique_ptr<ThreadJob>& job) {
    const int code = pthread_create(&thread_, nullptr, ThreadJob::Run, job.get());
    started_ = code == 0;
    if (started_) std::ignore = job.release();
    return code;
  }

  ~PosixThread() override {
    if (!started_ || process_.forked()) return;  // After a fork the thread stayed with the parent.
    if (pthread_equal(pthread_self(), thread_) != 0) {
      pthread_detach(thread_);
    } else {
      pthread_join(thread_, nullptr);
    }
  }

 private:
  pthread_t thread_ = {};
  bool started_ = false;
  const ForkDetector process_;
};

timespec ToTimespec(std::chrono::nanoseconds time) {
  return {time.count() / 1'000'000'000, time.count() % 1'000'000'000};
}

// False, with errno set, unless it was woken.
bool SleepOnWord(const void* word, int flags, std::uint32_t seen, Instant deadline) {
  const timespec until = ToTimespec(deadline.time_since_epoch());
  // Unlike FUTEX_WAIT, this one takes a time on the monotonic clock and not a span.
  return syscall(SYS_futex, word, FUTEX_WAIT_BITSET | flags, seen,
                 deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY) == 0;
}

}  // namespace

void BackingOff::LockContended() {
  for (int pauses = 4; pauses <= 1024; pauses *= 2) {
    for (int i = 0; i < pauses; ++i) Pause();
    if (starved_ == 0 && try_lock()) return;
  }
  const Instant deadline = Now() + std::chrono::milliseconds(1);
  for (std::uint32_t ahead = starved_; ahead != 0 && Now() < deadline; ahead = starved_) {
    starved_.WaitWhile(ahead, deadline);
  }
  if (starved_ == 0 && LockBy(deadline)) return;
  ++starved_;
  LockBy(kNever);
  if (--starved_ == 0) starved_.WakeAll();
}

// Whoever has slept cannot know if others still do, so it leaves the lock marked as awaited.
bool BackingOff::LockBy(Instant deadline) {
  while (state_.exchange(kAwaited, std::memory_order_acquire) != kFree) {
    if (Now() >= deadline) return false;
    state_.WaitWhile(kAwaited, deadline);
  }
  return true;
}

void Futex::WaitWhile(std::uint32_t seen, Instant deadline) const {
  if (Scheduler* scheduler = Scheduler::Current()) {
    scheduler->Switch();
    if (load() == seen) scheduler->Block(this, deadline);
    return;
  }
  SleepOnWord(this, FUTEX_PRIVATE_FLAG, seen, deadline);
}

void Futex::Wake(int most) const {
  if (Scheduler* scheduler = Scheduler::Current()) {
    scheduler->Wake(this, most);
  } else {
    syscall(SYS_futex, this, FUTEX_WAKE_PRIVATE, most, nullptr, nullptr, 0);
  }
}

int Bell::Ring() const {
  if (word_ == nullptr) return 0;
  if (Scheduler* scheduler = Scheduler::Current()) return scheduler->Wake(word_, INT32_MAX);
  const auto woken = syscall(SYS_futex, word_, FUTEX_WAKE, INT32_MAX, nullptr, nullptr, 0);
  return woken < 0 ? 0 : static_cast<int>(woken);
}

bool Bell::WaitWhile(std::uint32_t seen, Instant deadline) const {
  if (word_ == nullptr) return false;
  // A simulation's files are memory, and all the mappings of one share an address.
  if (Scheduler* scheduler = Scheduler::Current()) {
    scheduler->Switch();
    if (std::memcmp(word_, &seen, sizeof seen) != 0) return false;
    scheduler->Block(word_, deadline);
    return true;
  }
  return SleepOnWord(word_, 0, seen, deadline) || errno == ETIMEDOUT || errno == EINTR;
}

bool Signal::Wait(Instant deadline) {
  if (std::uint32_t quiet = kQuiet; state_.compare_exchange_strong(quiet, kSleeping)) {
    state_.WaitWhile(kSleeping, deadline);
  }
  return state_.exchange(kQuiet) == kNotified;
}

bool Signal::Listen(Bell bell, std::uint32_t seen, Instant deadline) {
  bell_ = bell;
  ++listening_;
  std::uint32_t quiet = kQuiet;
  const bool listens = state_.compare_exchange_strong(quiet, kListening);
  const bool slept = !listens || bell.WaitWhile(seen, deadline);
  const bool notified = state_.exchange(kQuiet) == kNotified;
  ++listening_;
  if (listens && notified) listening_.WakeAll();
  return slept;
}

// Nobody may store to the bell's word, so a ring is lost on a thread that is just about to sleep.
// It is repeated until that thread is out.
void Signal::RouseListener() {
  constexpr std::chrono::microseconds kRepeat(200);
  for (const std::uint32_t turn = listening_; turn % 2 == 1 && listening_ == turn;) {
    bell_.load().Ring();
    listening_.WaitWhile(turn, Now() + kRepeat);
  }
}

absl::StatusOr<std::unique_ptr<Thread>> Thread::Start(const char* name,
                                                      std::function<void()> body) {
  if (Scheduler* scheduler = Scheduler::Current()) return scheduler->Start(name, std::move(body));
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  // A thread's own faults cannot go elsewhere; blocking them would bypass the host's crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP}) {
    sigdelset(&blocked, fault);
  }
  auto job = std::make_unique<ThreadJob>(ThreadJob{name, std::move(body)});
  auto thread = std::make_unique<PosixThread>();
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int code = thread->Start(job);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (code == 0) return thread;
  return Shortage(Formatted(
      "cannot start the thread '%s': %s; raise the limit on threads (ulimit -u) or on memory "
      "(ulimit -v); a log can also do without, if background_threads is false",
      name, std::generic_category().message(code)));
}

const void* ThisThread() {
  thread_local const char own = 0;
  return &own;
}

Instant Now() {
  Scheduler* scheduler = Scheduler::Current();
  return scheduler != nullptr ? scheduler->Now() : std::chrono::steady_clock::now();
}

void SleepUntil(Instant deadline) {
  const Futex never;
  while (Now() < deadline) never.WaitWhile(0, deadline);
}

void Yield() {
  if (Scheduler* scheduler = Scheduler::Current()) return scheduler->Yield();
  sched_yield();
}

}  // namespace oncelog::os
