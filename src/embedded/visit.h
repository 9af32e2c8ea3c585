// Shows an interceptor where the host's calls, and its callbacks, begin and end.
#ifndef ONCELOG_EMBEDDED_VISIT_H_
#define ONCELOG_EMBEDDED_VISIT_H_

#include <functional>
#include <utility>

#include "engine/open/engine.h"

namespace oncelog::embedded {

// Lasts for one call of the public API, and comes before any lock. Without an interceptor it does
// nothing. With one, other threads or another instance of the app may run at both of its ends.
class Visit {
 public:
  using Kind = engine::HostCall::Kind;

  [[gnu::always_inline]] explicit Visit(const engine::Engine& engine, Kind kind = Kind::kOrdinary,
                                        const char* name = __builtin_FUNCTION())
      : interceptor_(engine.context.environment.interceptor.get()) {
    if (interceptor_ != nullptr) [[unlikely]]
      interceptor_->Enter({name, kind});
  }
  [[gnu::always_inline]] ~Visit() noexcept(false) {
    if (interceptor_ != nullptr) [[unlikely]]
      interceptor_->Leave();
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  engine::Interceptor* const interceptor_;
};

// Has the host's `callback`, if there is one, run through Interceptor::CallHost().
template <typename... Args>
void InterceptCallback(const engine::Context& context, std::function<void(Args...)>& callback) {
  if (!context.intercepted() || !callback) return;
  callback = [interceptor = context.environment.interceptor, own = std::move(callback)](
                 Args... args) { interceptor->CallHost([&] { own(args...); }); };
}

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_VISIT_H_
