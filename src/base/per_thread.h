// Scratch objects that each thread reuses.
#ifndef ONCELOG_BASE_PER_THREAD_H_
#define ONCELOG_BASE_PER_THREAD_H_

#include <utility>

namespace oncelog {

// This thread's T. Unlike a plain thread_local it can be used while the thread or the program ends,
// as a static Log's destructor does; one that is made so late is never destroyed.
template <typename T>
T& PerThread() {
  thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    struct Owner {
      ~Owner() { delete std::exchange(object, nullptr); }
    };
    thread_local bool owned = false;
    if (!std::exchange(owned, true)) {
      [[maybe_unused]] thread_local const Owner owner;
    }
    object = new T;
  }
  return *object;
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_PER_THREAD_H_
