// Abseil's hash maps, made to survive a failed allocation.
//
// When one of those grows, it notes its new capacity before it allocates. If that throws, even its
// destructor runs past the end of the table. These grow by filling a second table instead, so an
// insertion that throws has changed nothing. Lookups are Abseil's own.
#ifndef ONCELOG_BASE_HASH_MAP_H_
#define ONCELOG_BASE_HASH_MAP_H_

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace oncelog {

// For a flat map or set, whose entries need no memory of their own to be put in place. Any call
// that may insert may move them all, even if it finds its key.
template <typename Table>
class SafelyGrowing : private Table {
 public:
  using typename Table::key_type;
  using typename Table::value_type;

  SafelyGrowing() = default;
  SafelyGrowing(SafelyGrowing&& other) noexcept { *this = std::move(other); }
  SafelyGrowing& operator=(SafelyGrowing&& other) noexcept {
    Table taken;
    taken.swap(other);
    Table::swap(taken);
    insertions_left_ = std::exchange(other.insertions_left_, 0);
    return *this;
  }

  using Table::begin;
  using Table::contains;
  using Table::empty;
  using Table::end;
  using Table::erase;
  using Table::extract;
  using Table::find;
  using Table::prefetch;
  using Table::size;

  template <typename... Args>
  auto try_emplace(key_type key, Args&&... args) {
    return WithRoom(
        [&] { return Table::try_emplace(std::move(key), std::forward<Args>(args)...); });
  }
  auto insert(value_type value) {
    return WithRoom([&] { return Table::insert(std::move(value)); });
  }
  auto& operator[](key_type key) { return try_emplace(std::move(key)).first->second; }

  // The next `count` insertions then need no memory.
  void MakeRoom(std::size_t count = 1) {
    if (insertions_left_ < count) [[unlikely]]
      Rebuild(size() + count);
  }

 private:
  template <typename Insert>
  auto WithRoom(const Insert& insertion) {
    MakeRoom();
    const auto result = insertion();
    insertions_left_ -= result.second ? 1 : 0;
    return result;
  }

  // Abseil grows a table once seven eighths of it have been used, by entries or by their erasure.
  // A table that stays small while entries come and go is rebuilt now and then at the same size.
  [[gnu::noinline]] void Rebuild(std::size_t entries) {
    constexpr std::size_t kFirstCapacity = 15;
    // A table that has allocated nothing has a capacity of 0 or 1, depending on Abseil's release.
    const std::size_t least = Table::capacity() < kFirstCapacity ? kFirstCapacity : 127;
    Table next(std::max(2 * entries, least));
    next.merge(static_cast<Table&>(*this));
    Table::swap(next);
    insertions_left_ = Table::capacity() / 8 * 7 - size();
  }

  std::size_t insertions_left_ = 0;  // Before Abseil would grow the table by itself.
};

template <typename... Arguments>
using HashMap = SafelyGrowing<absl::flat_hash_map<Arguments...>>;

}  // namespace oncelog

#endif  // ONCELOG_BASE_HASH_MAP_H_
