// Marks this thread as running a user's callback.
#ifndef ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_
#define ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_

namespace oncelog::engine {

// Such a thread does not wait for the callbacks of another, which may be waiting for its own.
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

}  // namespace oncelog::engine

#endif  // ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_
