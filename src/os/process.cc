#include "os/process.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::os {
namespace {

const std::atomic<std::uint32_t>* ForkCount() {
  static std::atomic<std::uint32_t> forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return &forks;
}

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
    if (IsCurrent()) {
      pthread_detach(thread_);
    } else {
      pthread_join(thread_, nullptr);
    }
  }

  bool IsCurrent() const override { return pthread_equal(pthread_self(), thread_) != 0; }

 private:
  pthread_t thread_ = {};
  bool started_ = false;
  const ForkDetector process_;
};

}  // namespace

ForkDetector::ForkDetector() : forks_(ForkCount()), forks_at_birth_(forks_->load()) {}

absl::StatusOr<std::unique_ptr<Thread>> Thread::Start(const char* name,
                                                      std::function<void()> body) {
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

void WaitWhileEqual(const std::atomic<std::uint32_t>& word, std::uint32_t seen) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
}

void NapWhileEqual(const std::atomic<std::uint32_t>& word, std::uint32_t seen) {
  const timespec millisecond = {0, 1'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, &millisecond, nullptr, 0);
}

void WakeOne(const std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

void WakeAll(const std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace oncelog::os
