#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/status.h"
#include "harness/threads/turns.h"
#include "oncelog/harness.h"
#include "os/sync.h"

namespace oncelog::harness {
namespace {

// None starts before all can, since they may wait for each other.
absl::Status RunOnThreads(const std::vector<std::function<void()>>& bodies) {
  std::promise<bool> all_started;
  std::vector<std::unique_ptr<os::Thread>> threads;
  threads.reserve(bodies.size());
  const std::shared_future<bool> may_run = all_started.get_future();
  absl::Status status;
  for (const std::function<void()>& body : bodies) {
    auto thread = OrOutOfMemory([&] {
      return os::Thread::Start("oncelog-task", [&body, may_run] {
        if (may_run.get()) body();
      });
    });
    status = thread.status();
    if (!status.ok()) break;
    threads.push_back(*std::move(thread));
  }
  all_started.set_value(status.ok());
  return status;
}

}  // namespace

absl::Status RunTogether(std::vector<std::function<absl::Status()>> tasks) {
  std::mutex mutex;
  absl::Status first_error;
  std::exception_ptr thrown;
  std::vector<std::function<void()>> bodies;
  for (const std::function<absl::Status()>& task : tasks) {
    if (!task) return MakeError(Error::kInvalidArgument, "a task is empty; give it a function");
    bodies.emplace_back([&] {
      try {
        const absl::Status status = task();
        const std::lock_guard lock(mutex);
        first_error.Update(status);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (!thrown) thrown = std::current_exception();
      }
    });
  }
  Turns* turns = Turns::OfThisThread();
  RETURN_IF_ERROR(turns != nullptr ? turns->RunTasks(bodies) : RunOnThreads(bodies));
  if (thrown) std::rethrow_exception(thrown);
  return first_error;
}

}  // namespace oncelog::harness
