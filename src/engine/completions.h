// Callbacks that wait for the journal to be durable.
#ifndef ONCELOG_ENGINE_COMPLETIONS_H_
#define ONCELOG_ENGINE_COMPLETIONS_H_

#include <cstddef>
#include <mutex>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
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
  // `done` will run once all that is written so far is synced, or has failed to be.
  void Add(std::variant<StatusCallback, Callback<Appended>> done, const Appended& result = {});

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
