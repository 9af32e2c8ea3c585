// Runs the host's callbacks once their answers are durable: the store has one queue for the
// asynchronous calls, and each producer one for its on_delivery.
#ifndef ONCELOG_ENGINE_CALLBACK_QUEUE_H_
#define ONCELOG_ENGINE_CALLBACK_QUEUE_H_

#include <atomic>
#include <cstddef>
#include <list>
#include <variant>

#include "absl/functional/any_invocable.h"
#include "engine/sync_progress.h"
#include "oncelog/types.h"
#include "os/sync.h"

namespace oncelog::engine {

template <typename Result>
using Callback = absl::AnyInvocable<void(Result)>;

// Thread-safe. Callbacks run in order, on one thread at a time and under no lock, so they may call
// the log.
class CallbackQueue {
 public:
  template <typename Result>
  struct Answer {
    Callback<Result> done;
    Result result;
  };
  struct Entry {
    Position position = 0;  // It is due once the journal is synced this far, or never will be.
    bool is_change = false;
    // Each kind is held as it is, since wrapping one callback in another would need memory.
    std::variant<Answer<absl::Status>, Answer<absl::StatusOr<Appended>>,
                 Answer<absl::StatusOr<ProducerIdentity>>, Answer<absl::StatusOr<Sequence>>>
        answer;
  };

  // The memory for one entry. It is taken before a change is made, so that no lack of memory can
  // keep the host from hearing of it.
  using Ticket = std::list<Entry>;
  static void Reserve(Ticket& ticket) {
    if (ticket.empty()) ticket.emplace_back();
  }

  // With `nests`, a callback that calls the log may have the next ones run inside that call.
  CallbackQueue(const SyncProgress& progress, bool nests) : progress_(progress), nests_(nests) {}

  std::size_t size() const { return size_; }

  // Queues the ticket's entry, and leaves a used one in its place if there is any.
  void Add(Ticket& ticket);

  // Runs those that are due. If another thread is doing so, that one runs them; with `wait`, this
  // call then waits for it.
  void Run(bool wait);

  // A thread that is in a callback should not wait for another, which may be waiting for it.
  static bool InCallback();

 private:
  void RunTaken(Ticket& used);

  const SyncProgress& progress_;
  const bool nests_;
  std::atomic<std::size_t> size_ = 0;
  Ticket taken_;  // Only the runner touches it.

  os::Mutex mutex_;
  os::CondVar runner_left_;
  Ticket added_ ABSL_GUARDED_BY(mutex_);
  Ticket used_ ABSL_GUARDED_BY(mutex_);
  const void* runner_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool asked_again_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CALLBACK_QUEUE_H_
