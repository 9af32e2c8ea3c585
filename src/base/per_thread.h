// Scratch objects that each thread reuses.
#ifndef ONCELOG_BASE_PER_THREAD_H_
#define ONCELOG_BASE_PER_THREAD_H_

#include <cxxabi.h>

#include <utility>

namespace oncelog {

// This thread's T. Unlike a plain thread_local it can be used while the thread or the program ends,
// as a static Log's destructor does: it is then made again, and on a thread destroyed again.
template <typename T>
T& PerThread() {
  thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    static char in_this_library = 0;  // Keeps a plugin loaded until the destructor has run.
    const auto destroy = [](void* /*unused*/) { delete std::exchange(object, nullptr); };
    // The C library aborts if it has no memory to note the destructor. So the object comes first,
    // which in a shortage nearly always throws before that.
    object = new T;
    abi::__cxa_thread_atexit(destroy, nullptr, &in_this_library);
  }
  return *object;
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_PER_THREAD_H_
