// Producer ids, epochs and transaction ids as numbers.
#ifndef ONCELOG_SRC_BASE_IDS_H_
#define ONCELOG_SRC_BASE_IDS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace oncelog {

template <typename Id>
  requires std::is_enum_v<Id>
constexpr std::int64_t NumberOf(Id id) {
  return static_cast<std::int64_t>(id);
}

namespace internal {

// Unseeded, unlike absl::Hash, so that a table iterates the same way in each run of a simulation.
struct IdHash {
  template <typename Id>
  std::size_t operator()(Id id) const {
    const std::uint64_t mixed = static_cast<std::uint64_t>(id) * 0x9e3779b97f4a7c15U;
    return mixed ^ (mixed >> 32);
  }
};

}  // namespace internal

}  // namespace oncelog

#endif  // ONCELOG_SRC_BASE_IDS_H_
