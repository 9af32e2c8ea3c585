// The one gate into the engine. The Store alone owns the lock, the state and the journal.
//
// A request is a function, which the store runs under its lock with a ReadAccess or a WriteAccess.
// What that returns is Pending: it carries how far the journal must be durable before anyone may
// hear it, and it leaves only by waiting for that, in Await() or in a callback.
//
// Neither the host's code nor a wait for the disk runs under the lock. A function that needs one
// asks to be run again afterwards, so until it succeeds it must do nothing that cannot be repeated.
#ifndef ONCELOG_ENGINE_STORE_H_
#define ONCELOG_ENGINE_STORE_H_

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "engine/callback_queue.h"
#include "engine/group_commit.h"
#include "engine/write_access.h"

namespace oncelog::engine {

class Store;

// `Result` is a Status or a StatusOr.
template <typename Result>
class [[nodiscard]] Pending {
 public:
  // A refusal, which waits for nothing.
  explicit Pending(absl::Status refusal) : result_(std::move(refusal)) {}

  // Whether the request was accepted. That is not yet for the host to hear.
  bool accepted() const { return result_.ok(); }

  // If the disk fails first, a change gives kOutcomeUnknown and a query kIo.
  Result Await() &&;

 private:
  friend class Store;
  Pending(Store& store, Result result, Position position, bool is_change)
      : result_(std::move(result)), store_(&store), position_(position), is_change_(is_change) {}

  Result result_;
  Store* store_ = nullptr;
  Position position_ = 0;
  bool is_change_ = false;
};

// Thread-safe. A request that runs out of memory gives kUnavailable. Requests are refused with
// kClosed; changes also with kInvalidState on a read-only log, and with kIo after a failed write.
class Store {
  // These come first, since the calls below need their return types.

  // Null if the request is to be refused.
  template <typename Access>
  [[gnu::always_inline]] Access* Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (context_.closed) return nullptr;
    if constexpr (std::is_same_v<Access, WriteAccess>) {
      return writable_ != nullptr && writable_->journal().failure().ok() ? writable_ : nullptr;
    } else {
      return log_->is_torn_ ? nullptr : log_.get();
    }
  }

  template <typename Body>
  static auto Provisionally(const Body& body) {
    return [&body](auto& log) {
      log.MarkProvisional();
      using Value = decltype(body(log));
      if constexpr (std::is_void_v<Value>) {
        body(log);
        return absl::OkStatus();
      } else if constexpr (requires { StatusOf(body(log)); }) {
        return body(log);
      } else {
        return absl::StatusOr<Value>(body(log));
      }
    };
  }

  // `on_answer` sees the answer while the lock is still held.
  template <typename Access, typename Body, typename OnAnswer,
            typename Result = std::invoke_result_t<Body, Access&>>
  [[gnu::always_inline]] Pending<Result> Run(const Body& body, const OnAnswer& on_answer) {
    constexpr bool kIsChange = std::is_same_v<Access, WriteAccess>;
    if (context_.forked()) [[unlikely]]
      return Pending<Result>(context_.ClosedError());
    context_.NoteCall();
    mutex_.lock();
    for (absl::Status setback;; setback = PassObstacle()) {
      Access* const log = setback.ok() ? Admit<Access>() : nullptr;
      const auto attempt = [&]() __attribute__((always_inline)) { return body(*log); };
      Result result = log != nullptr ? OrOutOfMemory(attempt) : Result(Refuse(setback, kIsChange));
      Position position = std::exchange(log_->required_, 0);
      const bool provisional = std::exchange(log_->provisional_, false);
      if (log_->will_retry()) [[unlikely]]
        continue;
      if (result.ok() && !provisional && log->acknowledged() < log->end()) position = log->end();
      Pending<Result> pending(*this, std::move(result), position, kIsChange);
      on_answer(pending);
      log_->failed_growth_.ok() && log_->reports_.empty() ? mutex_.unlock() : TidyAndUnlock();
      return pending;
    }
  }

 public:
  Store(Context& context, std::unique_ptr<ReadAccess> log);

  Context& context() const { return context_; }

  // Runs `body(WriteAccess&, args...)`.
  template <typename Body, typename... Args>
  [[gnu::always_inline]] auto Change(const Body& body, const Args&... args) {
    const auto bound = [&](WriteAccess& log)
                           __attribute__((always_inline)) { return body(log, args...); };
    return Run<WriteAccess>(bound, [](const auto&) {});
  }

  // Change() and Await(), for a call that an interceptor is to see.
  template <typename Body, typename... Args>
  auto Perform(const Request& request, const Body& body, const Args&... args) {
    return context_.Intercept(request, [&] { return Change(body, args...).Await(); });
  }

  // Runs `body(ReadAccess&, args...)`. A read-only log first catches up with its writer.
  template <typename Body, typename... Args>
  auto Query(const Body& body, const Args&... args) {
    const auto bound = [&](ReadAccess& log) { return body(log, args...); };
    using Answer = Pending<std::invoke_result_t<decltype(bound), ReadAccess&>>;
    if (absl::Status status = CatchUp(); !status.ok()) return Answer(std::move(status));
    return Run<ReadAccess>(bound, [](const auto&) {});
  }

  // A provisional query that does not catch up, for readers: Visibility keeps them to what is
  // acknowledged. It waits only for what `body` requires. Here and in Upkeep(), a body that cannot
  // fail may return a plain value or nothing.
  template <typename Body>
  [[gnu::always_inline]] auto Peek(const Body& body) {
    return Run<ReadAccess>(Provisionally(body), [](const auto&) {}).Await();
  }
  // A provisional change, for background jobs, which answer nobody.
  template <typename Body>
  auto Upkeep(const Body& body) {
    return Change(Provisionally(body)).Await();
  }
  // Whether a change would be refused just now.
  absl::Status CheckWritable() {
    return Upkeep([](WriteAccess& /*log*/) {});
  }
  // Runs `body(ReadAccess&)` also once the log has failed or closed. It writes no frame and gives
  // no answer, and a lack of memory is its caller's to catch.
  template <typename Body>
  void Bookkeep(const Body& body) {
    const os::Lock lock(mutex_);
    body(*log_);
  }

  // Change() or Query(), by `Access`, with a callback in place of Await(). `done` runs at once if
  // there is nothing to wait for, and otherwise in the order of the journal.
  // An interceptor has to see the whole `request`, so under one this call waits.
  // Errors: also kUnavailable while too much is waiting.
  template <typename Access, typename Body, typename Result>
  void Async(const Body& body, Callback<Result> done, const std::optional<Request>& request = {});

  // Has `done` run on `strand`, with a ticket that was reserved. The caller then runs the strand.
  template <typename Result>
  void Then(Pending<Result> pending, Callback<Result> done, CallbackQueue::Strand& strand,
            CallbackQueue::Ticket& ticket) {
    ticket.front() = {pending.position_, pending.is_change_,
                      CallbackQueue::Answer<Result>{std::move(done), std::move(pending.result_)}};
    callbacks_.Add(strand, ticket);
    if (pending.position_ != 0) context_.RequestSync(pending.position_);
  }
  CallbackQueue& callbacks() { return callbacks_; }
  // Runs all that are due. With `wait`, the asynchronous calls' have run when it returns.
  void RunCallbacks(bool wait = !CallbackQueue::InCallback());

  // Leads a flush or joins one, until `barrier` is reached. Errors: kOutcomeUnknown.
  absl::Status Wait(Barrier barrier);
  // The same for all that is written and sealed so far. Errors: also those of a change.
  absl::Status Flush();

  // On a read-only log, reads what its writer has added.
  absl::Status CatchUp() const { return catch_up_ ? OrOutOfMemory(catch_up_) : absl::OkStatus(); }
  void SetCatchUp(std::function<absl::Status()> catch_up) { catch_up_ = std::move(catch_up); }

  // Counts an error of background work, and tells the logger unless it is a repeat.
  void NoteError(const absl::Status& status);

  // The steps of closing. After the first, no request is running and all are refused.
  void RefuseAll();
  // Nothing more reaches the disk, whatever is left unwritten.
  void StopWriting();
  void ReleaseSegments();

 private:
  absl::Status Refuse(const absl::Status& setback, bool is_change)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These two let go of the lock meanwhile.
  absl::Status PassObstacle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Grow(ReadAccess::Room room) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TidyAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_);
  absl::Status ReserveCallback();
  absl::Status JoinFlush(Barrier barrier) ABSL_UNLOCK_FUNCTION(mutex_);
  void LeadFlush() ABSL_UNLOCK_FUNCTION(mutex_);

  Context& context_;
  std::function<absl::Status()> catch_up_;
  CallbackQueue callbacks_{context_.progress};
  CallbackQueue::Strand async_calls_{/*nests=*/true};

  os::Mutex growth_mutex_{os::LockRank::kGrowth};
  os::BusyMutex mutex_{os::LockRank::kStore};
  const std::unique_ptr<ReadAccess> log_ ABSL_PT_GUARDED_BY(mutex_);
  WriteAccess* const writable_ ABSL_PT_GUARDED_BY(mutex_);  // The same, or null.
  GroupCommit group_ ABSL_GUARDED_BY(mutex_);
  CallbackQueue::Ticket ticket_ ABSL_GUARDED_BY(mutex_);  // For the next asynchronous call.
};

template <typename Result>
[[gnu::always_inline]] inline Result Pending<Result>::Await() && {
  if (position_ != 0) {
    const absl::Status status = store_->Wait({position_});
    if (!status.ok()) return is_change_ ? status : Unconfirmed(status);
  }
  return std::move(result_);
}

template <typename Access, typename Body, typename Result>
void Store::Async(const Body& body, Callback<Result> done, const std::optional<Request>& request) {
  if (!done) done = [](const Result&) {};
  if (!std::is_same_v<Access, WriteAccess>) {
    if (absl::Status status = CatchUp(); !status.ok()) return done(std::move(status));
  }
  const auto with_ticket = [&](Access& log) -> Result {
    RETURN_IF_ERROR(ReserveCallback());
    return body(log);
  };
  const auto queue = [&](Pending<Result>& pending) {
    mutex_.AssertHeld();
    if (context_.intercepted() || context_.progress.HasReached({pending.position_})) return;
    Then(std::move(pending), std::exchange(done, nullptr), async_calls_, ticket_);
  };
  const auto perform = [&]() -> Result {
    Pending<Result> pending = Run<Access>(with_ticket, queue);
    return done ? std::move(pending).Await() : absl::CancelledError();
  };
  Result result = request ? context_.Intercept(*request, perform) : perform();
  if (done) done(std::move(result));
}

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_STORE_H_
