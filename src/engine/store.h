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

  // The lock, for one request. What that has for the logger is given after the unlock.
  class ABSL_SCOPED_LOCKABLE Hold {
   public:
    [[gnu::always_inline]] explicit Hold(Store& store) ABSL_EXCLUSIVE_LOCK_FUNCTION(store.mutex_)
        : store_(store) {
      store.mutex_.lock();
    }
    [[gnu::always_inline]] ~Hold() noexcept(false)
        ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      const ReadAccess& log = *store_.log_;
      if (log.failed_growth_.ok() && log.reports_.empty()) {
        store_.mutex_.unlock();
      } else {
        store_.TidyAndUnlock();
      }
    }

   private:
    Store& store_;
  };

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

  // `on_answer` sees the result and its position while the lock is still held.
  template <typename Access, typename Body, typename OnAnswer,
            typename Result = std::invoke_result_t<Body, Access&>>
  [[gnu::always_inline]] Pending<Result> Run(const Body& body, const OnAnswer& on_answer) {
    constexpr bool kIsChange = std::is_same_v<Access, WriteAccess>;
    if (context_.IsCutOff()) [[unlikely]]
      return Pending<Result>(context_.ClosedError());
    const Hold hold(*this);
    for (absl::Status setback;; setback = PassObstacle()) {
      log_->required_ = 0;
      log_->provisional_ = false;
      Access* const log = setback.ok() ? Admit<Access>() : nullptr;
      const auto attempt = [&]() __attribute__((always_inline)) { return body(*log); };
      Result result = log != nullptr ? OrOutOfMemory(attempt) : Result(Refuse(setback, kIsChange));
      if (log_->will_retry()) [[unlikely]]
        continue;
      Position position = log_->required_;
      if (result.ok() && !log_->provisional_ && log->acknowledged() < log->end()) {
        position = log->end();
      }
      on_answer(result, position);
      return Pending<Result>(*this, std::move(result), position, kIsChange);
    }
  }
  static constexpr auto kNoObserver = [](const auto& /*result*/, Position /*position*/) {};

 public:
  Store(Context& context, std::unique_ptr<ReadAccess> log);

  Context& context() const { return context_; }

  // Runs `body(WriteAccess&, args...)`.
  template <typename Body, typename... Args>
  [[gnu::always_inline]] auto Change(const Body& body, const Args&... args) {
    const auto bound = [&](WriteAccess& log)
                           __attribute__((always_inline)) { return body(log, args...); };
    return Run<WriteAccess>(bound, kNoObserver);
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
    return Run<ReadAccess>(bound, kNoObserver);
  }

  // A provisional query that does not catch up, for readers: Visibility keeps them to what is
  // acknowledged. It waits only for what `body` requires. Here and in Upkeep(), a body that cannot
  // fail may return a plain value or nothing.
  template <typename Body>
  [[gnu::always_inline]] auto Peek(const Body& body) {
    return Run<ReadAccess>(Provisionally(body), kNoObserver).Await();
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

  // Puts `done` on a queue, with a ticket that was reserved. The caller sees to running the queue.
  template <typename Result>
  static void Then(Pending<Result> pending, Callback<Result> done, CallbackQueue& queue,
                   CallbackQueue::Ticket& ticket) {
    ticket.front() = {pending.position_, pending.is_change_,
                      CallbackQueue::Answer<Result>{std::move(done), std::move(pending.result_)}};
    queue.Add(ticket);
  }
  // Then(), on the queue of the asynchronous calls. The sync job runs that.
  template <typename Result>
  void WhenSynced(Position position, Result result, bool is_change, Callback<Result> done,
                  CallbackQueue::Ticket& ticket) {
    Then({*this, std::move(result), position, is_change}, std::move(done), callbacks_, ticket);
    context_.RequestSync(position);
  }
  // Runs what is due on that queue.
  void RunCallbacks(bool wait = !CallbackQueue::InCallback());

  // Leads a flush or joins one, until `barrier` is reached. Errors: kOutcomeUnknown.
  absl::Status Wait(Barrier barrier);
  // The same for all that is written and sealed so far. Errors: also those of a change.
  absl::Status Flush();
  // As Log::Sync() on a writer, but it runs no callbacks.
  absl::Status Sync();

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
  CallbackQueue callbacks_{context_.progress, /*nests=*/true};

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
  constexpr bool kIsChange = std::is_same_v<Access, WriteAccess>;
  if (absl::Status status = kIsChange ? absl::OkStatus() : CatchUp(); !status.ok()) {
    return done(std::move(status));
  }
  if (context_.intercepted()) {
    const auto perform = [&] { return Run<Access>(body, kNoObserver).Await(); };
    Result result = request ? context_.Intercept(*request, perform) : perform();
    return context_.CallBack([done = std::move(done), result = std::move(result)]() mutable {
      done(std::move(result));
    });
  }
  const auto with_ticket = [&](Access& log) -> Result {
    RETURN_IF_ERROR(ReserveCallback());
    return body(log);
  };
  const auto queue = [&](const Result& result, Position position) {
    mutex_.AssertHeld();
    if (context_.progress.HasReached({position})) return;
    WhenSynced(position, result, kIsChange, std::exchange(done, nullptr), ticket_);
  };
  Pending<Result> pending = Run<Access>(with_ticket, queue);
  if (done) done(std::move(pending).Await());
}

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_STORE_H_
