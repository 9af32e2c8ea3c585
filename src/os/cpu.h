// Hints to the processor.
#ifndef ONCELOG_SRC_OS_CPU_H_
#define ONCELOG_SRC_OS_CPU_H_

#include <cstddef>
#include <cstdint>

namespace oncelog::os {

inline constexpr std::size_t kCacheLine = 64;

// A hint that the bytes `ahead` of `at`, which need not exist, are about to be read or written.
[[gnu::always_inline]] inline void Prefetch(const void* at, std::uintptr_t ahead = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead));
  asm volatile("");  // Or g++ drops the calls of a function that does nothing else.
}

// The same for so many cache lines in a row.
template <int kLines>
[[gnu::always_inline]] inline void PrefetchLines(const void* at, std::uintptr_t ahead) {
  for (int line = 0; line < kLines; ++line) Prefetch(at, ahead + line * kCacheLine);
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
