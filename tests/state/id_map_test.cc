// IdMap, above all while it changes its size.
#include "oncelog/internal/id_map.h"

#include <algorithm>
#include <map>
#include <random>

#include "gtest/gtest.h"
#include "support/scratch.h"

namespace oncelog::test {
namespace {

using NumbersById = internal::IdMap<std::uint64_t, int>;

std::map<std::uint64_t, int> EntriesOf(const NumbersById& map, std::size_t parts) {
  std::map<std::uint64_t, int> entries;
  for (std::size_t part = 0; part < parts; ++part) {
    map.ForEachIn(part, parts, [&](std::uint64_t id, int value) {
      EXPECT_TRUE(entries.emplace(id, value).second);
    });
  }
  return entries;
}

TEST(IdMap, AgreesWithAnOrderedMapAsItGrowsAndShrinks) {
  std::mt19937_64 random(Seed());
  NumbersById map;
  std::map<std::uint64_t, int> expected;
  const auto any_id = [&] {
    const auto found = expected.lower_bound(random());
    return (found != expected.end() ? found : expected.begin())->first;
  };
  bool growing = true;
  for (int step = 0; growing || !expected.empty(); ++step) {
    growing = growing && expected.size() < 7000;
    if (expected.empty() || (random() % 8 != 0) == growing) {
      const std::uint64_t id = random();
      map.FindOrAdd(id) = expected[id] = step;
      const std::uint64_t other = any_id();
      ASSERT_EQ(*map.Find(other), expected[other]);
    } else {
      const std::uint64_t id = any_id();
      ASSERT_EQ(*std::as_const(map).Find(id), expected[id]);
      map.Erase(id);
      expected.erase(id);
      ASSERT_EQ(std::as_const(map).Find(id), nullptr);
    }
    ASSERT_EQ(map.size(), expected.size());
    // At these sizes it has two tables.
    const std::size_t past = expected.size() - (growing ? 6190 : 985);
    if (past > 40 || step % 8 != 0) continue;
    map = NumbersById(map);
    ASSERT_EQ(EntriesOf(map, 1 + random() % 7), expected);
  }
}

// Counts how often one is made or moved.
struct Touched {
  static inline int count = 0;
  Touched() { ++count; }
  Touched(Touched&& /*other*/) noexcept { ++count; }
  Touched& operator=(Touched&& /*other*/) noexcept {
    ++count;
    return *this;
  }
};

TEST(IdMap, NoCallTouchesMuchOfALargeMap) {
  constexpr int kSmall = 7000;
  constexpr int kLarge = 60'000;
  internal::IdMap<int, Touched> map;
  int most = 0;
  const auto note = [&] {
    const int touched = std::exchange(Touched::count, 0);
    if (map.size() > kSmall) most = std::max(most, touched);
  };
  for (int id = 0; id < kLarge; ++id, note()) map.FindOrAdd(id);
  for (int id = 0; id < kLarge; ++id, note()) map.Erase(id);
  EXPECT_LT(most, 2000);
}

}  // namespace
}  // namespace oncelog::test
