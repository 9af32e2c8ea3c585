// Not public API. Asks for huge pages for a large table, whose lookups would otherwise each walk
// the page tables.
#ifndef ONCELOG_INTERNAL_HUGE_ALLOCATOR_H_
#define ONCELOG_INTERNAL_HUGE_ALLOCATOR_H_

#include <cstddef>
#include <new>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace oncelog::internal {

template <typename T>
struct HugeAllocator {
  using value_type = T;
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  static bool IsHuge(std::size_t count) { return count * sizeof(T) >= kHugePage; }
  static std::align_val_t AlignmentFor(std::size_t count) {
    return std::align_val_t{IsHuge(count) ? kHugePage : alignof(T)};
  }

  static T* allocate(std::size_t count) {
    void* const memory = ::operator new(count * sizeof(T), AlignmentFor(count));
#ifdef MADV_HUGEPAGE
    if (IsHuge(count)) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  static void deallocate(T* memory, std::size_t count) {
    ::operator delete(memory, AlignmentFor(count));
  }
  bool operator==(const HugeAllocator&) const = default;
};

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_HUGE_ALLOCATOR_H_
