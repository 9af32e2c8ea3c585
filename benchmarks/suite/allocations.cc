// Counts allocations by replacing operator new. Its array and nothrow forms call these.
#include <cstdlib>
#include <new>

#include "suite/measure.h"

namespace oncelog::bench {
namespace {

thread_local std::int64_t allocations = 0;

void* Counted(void* memory) {
  Require(memory != nullptr, "out of memory");
  ++allocations;
  return memory;
}

}  // namespace

std::int64_t AllocationsByThisThread() { return allocations; }

}  // namespace oncelog::bench

// Inlined, they would look to g++ like a malloc() that is matched with a delete.
[[gnu::noinline]] void* operator new(std::size_t size) {
  return oncelog::bench::Counted(std::malloc(size));
}
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return oncelog::bench::Counted(std::aligned_alloc(static_cast<std::size_t>(alignment), size));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept {
  std::free(memory);
}
