// Callbacks that wait for the journal to be durable.
#ifndef ONCELOG_ENGINE_COMPLETIONS_H_
#define ONCELOG_ENGINE_COMPLETIONS_H_

#include <cstddef>
#include <mutex>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "base/shortage.h"
#include "engine/callback_scope.h"
#include "engine/core.h"

namespace oncelog::engine {

template <typename T>
using Callback = absl::AnyInvocable<void(absl::StatusOr<T>)>;
using StatusCallback = absl::AnyInvocable<void(absl::Status)>;

class Completions {
 public:
  explicit Completions(Core& core) : core_(core) {}

  // With the lock:
  bool empty() const { return waiting_.empty(); }
  // kUnavailable while an asynchronous call has to be refused.
  absl::Status CheckRoom() const;
  // Takes `done`, which will run once all that is written so far is synced, or has failed to be.
  // Without memory for that it returns false, and the caller keeps `done` and must wait itself.
  template <typename Kind = StatusCallback, typename Done>
  [[nodiscard]] bool TryAdd(Done& done, const Appended& result = {}) {
    return HadMemoryFor([&] {
      if (waiting_.size() == waiting_.capacity()) waiting_.reserve(2 * waiting_.size() + 16);
      waiting_.push_back({core_.end(), result, Kind(std::move(done))});
      core_.alarm(Job::kSync).Wake();
    });
  }
  // TryAdd(), or else it waits and runs `done` itself. It may release the lock.
  template <typename Done>
  void Add(Lock& lock, Done done) {
    if (!TryAdd(done)) done(core_.Sync(lock, core_.end()));
  }

  // Without the lock: runs those that are due, in order, unless another thread is doing so; with
  // `wait`, it waits for that thread.
  void Run(bool wait = !CallbackScope::active());

 private:
  struct Completion {
    Position position = 0;
    Appended result = {};
    std::variant<StatusCallback, Callback<Appended>> done = {};
  };
  bool TakeDue();

  Core& core_;
  std::vector<Completion> waiting_;

  std::recursive_mutex runner_mutex_;  // A callback may call Sync().
  std::vector<Completion> due_;
  std::size_t next_due_ = 0;
  Position durable_ = 0;
  absl::Status failure_;  // For those in due_ that lie past durable_.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_COMPLETIONS_H_
