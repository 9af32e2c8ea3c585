#include "memory/famine.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace oncelog::test {
namespace {

Famine::Terms famine_terms;
std::atomic<bool> famine_is_on = false;
std::atomic<std::int64_t> allocations_seen = 0;
std::atomic<std::int64_t> allocations_refused = 0;
thread_local bool began_famine = false;
thread_local int times_spared = 0;

bool IsRefused(std::size_t size) {
  if (!famine_is_on || times_spared > 0 || size < famine_terms.least_bytes) return false;
  if (began_famine == famine_terms.other_threads) return false;
  const std::int64_t number = allocations_seen++;
  if (famine_terms.once ? number != famine_terms.after : number < famine_terms.after) return false;
  ++allocations_refused;
  return true;
}

void* TryToAllocate(std::size_t size, std::align_val_t alignment = {}) {
  void* memory = nullptr;
  const std::size_t bytes =
      std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  return IsRefused(size) || posix_memalign(&memory, bytes, size) != 0 ? nullptr : memory;
}

void* AllocateOrThrow(std::size_t size, std::align_val_t alignment = {}) {
  if (void* memory = TryToAllocate(size, alignment)) return memory;
  throw std::bad_alloc();
}

}  // namespace

Famine::Famine(const Terms& terms) {
  famine_terms = terms;
  allocations_seen = allocations_refused = 0;
  famine_is_on = began_famine = true;
}
Famine::~Famine() { famine_is_on = began_famine = false; }
std::int64_t Famine::refused() { return allocations_refused; }

void NoRoomForThreads::SetStackBytes(std::size_t bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

Spared::Spared() { ++times_spared; }
Spared::~Spared() { --times_spared; }

}  // namespace oncelog::test

// AddressSanitizer has its own of each form, so any that allocates a single object is replaced.
// Inlined, they would look to g++ like a malloc() that is matched with a delete.
[[gnu::noinline]] void* operator new(std::size_t size) {
  return oncelog::test::AllocateOrThrow(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return oncelog::test::AllocateOrThrow(size, alignment);
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return oncelog::test::TryToAllocate(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
