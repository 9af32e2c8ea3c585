// Clients' work that a log without background threads does in Maintain().
#ifndef ONCELOG_ENGINE_UPKEEP_DEFERRED_STEPS_H_
#define ONCELOG_ENGINE_UPKEEP_DEFERRED_STEPS_H_

#include <functional>
#include <list>

#include "os/sync.h"

namespace oncelog::engine {

// Thread-safe. A step is called without any lock, until it returns false.
class DeferredSteps {
 public:
  using Step = std::function<bool()>;

  // False once Close() has begun.
  bool Add(const Step& step) {
    const os::Lock lock(mutex_);
    if (!closed_) steps_.push_back(step);
    return !closed_;
  }

  // Calls each once, and returns whether any is left. After Close() it leaves none.
  bool Run() {
    const os::Lock lock(mutex_);
    do {
      std::list<Step> taken;
      taken.swap(steps_);
      if (taken.empty()) break;
      os::Without(mutex_, [&] { taken.remove_if([](const Step& step) { return !step(); }); });
      steps_.splice(steps_.end(), taken);
    } while (closed_);
    return !steps_.empty();
  }

  void Close() {
    {
      const os::Lock lock(mutex_);
      closed_ = true;
    }
    Run();
  }

 private:
  os::Mutex mutex_;
  std::list<Step> steps_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_DEFERRED_STEPS_H_
