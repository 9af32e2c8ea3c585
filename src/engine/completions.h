// Callbacks that wait for the journal to be durable.
#ifndef ONCELOG_ENGINE_COMPLETIONS_H_
#define ONCELOG_ENGINE_COMPLETIONS_H_

#include <cstddef>
#include <mutex>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/callback_scope.h"
#include "engine/core.h"
#include "os/sync.h"

namespace oncelog::engine {

template <typename T>
using Callback = absl::AnyInvocable<void(absl::StatusOr<T>)>;
using StatusCallback = absl::AnyInvocable<void(absl::Status)>;

class Completions {
 public:
  explicit Completions(Core& core) : core_(core) {}

  // With the lock:
  bool empty() const { return waiting_.empty(); }
  // Takes the memory for one Add(), or throws std::bad_alloc. It holds until the lock is released.
  void ReserveSlot() {
    if (waiting_.size() == waiting_.capacity()) waiting_.reserve(2 * waiting_.size() + 16);
  }
  // kUnavailable while an asynchronous call has to be refused; otherwise ReserveSlot().
  absl::Status CheckRoom();
  // Fills that slot. `done` is given `result` once all that is written so far is synced, or else
  // the reason why it is not.
  template <typename Result>
  void Add(absl::AnyInvocable<void(Result)> done, std::type_identity_t<Result> result) {
    waiting_.push_back({core_.end(), Answer<Result>{std::move(done), std::move(result)}});
    core_.alarm(Job::kSync).Wake();
  }

  // Without the lock: runs those that are due, in order, unless another thread is doing so; with
  // `wait`, it waits for that thread.
  void Run(bool wait = !CallbackScope::active());

 private:
  template <typename Result>
  struct Answer {
    absl::AnyInvocable<void(Result)> done;
    Result result;
  };
  // Each kind is held as it is, since wrapping one callback in another would need memory.
  struct Completion {
    Position position = 0;
    std::variant<Answer<absl::Status>, Answer<absl::StatusOr<Appended>>,
                 Answer<absl::StatusOr<ProducerIdentity>>, Answer<absl::StatusOr<Sequence>>>
        answer;
  };
  bool TakeDue();

  Core& core_;
  std::vector<Completion> waiting_;

  RecursiveMutex runner_mutex_;  // A callback may call Sync().
  std::vector<Completion> due_;
  std::size_t next_due_ = 0;
  Position durable_ = 0;
  absl::Status failure_;  // For those in due_ that lie past durable_.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_COMPLETIONS_H_
