// One client's asynchronous calls, and the rules for their callbacks.
#ifndef ONCELOG_TESTS_THREADS_ASYNC_CALLS_H_
#define ONCELOG_TESTS_THREADS_ASYNC_CALLS_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "os/sync.h"
#include "support/status.h"
#include "threads/opening.h"
#include "threads/require.h"

namespace oncelog::threads {

// Destruction waits for the callbacks.
class AsyncCalls {
 public:
  explicit AsyncCalls(Opening& opening) : opening_(opening) {}
  ~AsyncCalls() { Await(); }

  // `start` makes the call with the callback that it is given. That checks that it runs once, in
  // order and without delay, and then gives `then` the result as Opening::Call() would.
  template <typename Start, typename Then>
  void Make(std::string_view what, Errors expected, const Start& start, Then then) {
    const auto call = std::make_shared<Opening::AsyncCall>();
    const auto done = [=, this, caller = os::ThisThread(),
                       idle = opening_.world.timeline.idle()](auto result) {
      BeginCallback(call, caller, idle);
      if (absl::Status heard = opening_.Hear(what, expected, test::StatusOf(result)); !heard.ok()) {
        result = std::move(heard);
      }
      then(result);
      opening_.Step();
      if (--unfinished_ == 0) unfinished_.WakeAll();
    };
    ++unfinished_;
    const auto make = [&] {
      call->began = opening_.world.timeline.Next();
      opening_.awaited_callbacks.push_back(call);
      start(done);
      call->returned = opening_.world.timeline.Next();
      return absl::OkStatus();
    };
    opening_.Call("an asynchronous call", {}, Pace::kPrompt, make).IgnoreError();
  }

  void Await() {
    test::Scheduler().SetActivity("the wait for its callbacks");
    for (std::uint32_t left = unfinished_; left > 0; left = unfinished_)
      unfinished_.WaitWhile(left);
    test::Scheduler().SetActivity({});
  }

 private:
  void BeginCallback(const std::shared_ptr<Opening::AsyncCall>& call, const void* caller,
                     IdleTime idle_at_call) {
    RequireNoLocksInCallback();
    Require(std::erase(opening_.awaited_callbacks, call) == 1, "a callback ran twice");
    Require(opening_.disk_failed() || opening_.world.timeline.idle() == idle_at_call,
            "lost wake-up: the callback of tick %d waited while all was idle", call->began);
    const bool inside_call = call->returned == kNotYet && caller == os::ThisThread();
    if (inside_call) return;
    ++opening_.world.tally["deferred callbacks"];
    for (const auto& other : opening_.awaited_callbacks) {
      Require(other->returned > call->began, "the callback of tick %d overtook that of tick %d",
              call->began, other->began);
    }
  }

  Opening& opening_;
  os::Futex unfinished_;
};

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_ASYNC_CALLS_H_
