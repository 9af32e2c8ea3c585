// Runs the host's callbacks once their answers are durable: those of the asynchronous calls, and
// each producer's on_delivery.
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

// Thread-safe. It holds no lock while a callback runs, so that may call the log.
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

  // Callbacks that run in order, on one thread at a time. A slow one holds up no other strand.
  // Before it is destroyed, all its entries must be due, and Run() must have waited for them.
  class Strand {
   public:
    // With `nests`, a callback that calls the log may have the next ones run inside that call.
    explicit Strand(bool nests) : nests_(nests) {}
    std::size_t size() const { return size_; }

   private:
    friend class CallbackQueue;
    const bool nests_;
    std::atomic<std::size_t> size_ = 0;
    Ticket taken_;  // Only the runner touches it.

    // The queue's mutex guards the rest.
    Ticket added_;
    const void* runner_ = nullptr;
    bool asked_again_ = false;
    std::list<Strand*> idle_node_ = {this};  // Moves to `busy_` while there is work.
    const std::list<Strand*>::iterator node_ = idle_node_.begin();
  };

  explicit CallbackQueue(const SyncProgress& progress) : progress_(progress) {}

  // Queues the ticket's entry, and leaves a used one in its place if there is any.
  void Add(Strand& strand, Ticket& ticket);

  // Runs those that are due. If another thread is doing so, that one runs them; with `wait`, this
  // call then waits for it.
  void Run(Strand& strand, bool wait);
  // For every strand, without waiting.
  void RunAll();

  // A thread that is in a callback should not wait for another, which may be waiting for it.
  static bool InCallback();

 private:
  void Drain(Strand& strand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunTaken(Strand& strand, Ticket& used);

  const SyncProgress& progress_;
  os::Mutex mutex_;
  os::CondVar runner_left_;
  std::list<Strand*> busy_ ABSL_GUARDED_BY(mutex_);  // Those with entries, or with a runner.
  Ticket used_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CALLBACK_QUEUE_H_
