// Hints to the processor.
#ifndef ONCELOG_SRC_OS_CPU_H_
#define ONCELOG_SRC_OS_CPU_H_

#include <cstdint>

namespace oncelog::os {

// Hints about the bytes `ahead` of `at`, which need not exist.
inline void PrefetchToWrite(const char* at, std::uintptr_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead),
                     1);
}

inline void PrefetchToRead(const char* at, std::uintptr_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead));
}

// One turn of a spin wait.
inline void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace oncelog::os

#endif  // ONCELOG_SRC_OS_CPU_H_
