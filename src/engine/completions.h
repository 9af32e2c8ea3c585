// Callbacks that wait for the journal to be durable.
#ifndef ONCELOG_ENGINE_COMPLETIONS_H_
#define ONCELOG_ENGINE_COMPLETIONS_H_

#include <cstddef>
#include <mutex>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/core.h"

namespace oncelog::engine {

using AppendCallback = absl::AnyInvocable<void(absl::StatusOr<Appended>)>;
using StatusCallback = absl::AnyInvocable<void(absl::Status)>;

// Marks this thread as running a user's callback. Such a thread does not wait for the callbacks of
// another, which may be waiting for its own.
class CallbackScope {
 public:
  CallbackScope() { ++depth_; }
  ~CallbackScope() { --depth_; }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;

  static bool active() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

class Completions {
 public:
  explicit Completions(Core& core) : core_(core) {}

  // With the lock:
  bool empty() const { return waiting_.empty(); }
  // kUnavailable while an asynchronous call has to be refused.
  absl::Status CheckRoom() const;
  // `done` will run once all that is written so far is synced, or has failed to be.
  void Add(std::variant<StatusCallback, AppendCallback> done, const Appended& result = {});

  // Without the lock: runs those that are due, in order, unless another thread is doing so; with
  // `wait`, it waits for that thread.
  void Run(bool wait = !CallbackScope::active());

 private:
  struct Completion {
    Position position = 0;
    Appended result = {};
    std::variant<StatusCallback, AppendCallback> done = {};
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
