#include "base/index_set.h"

#include <random>
#include <set>

#include "gtest/gtest.h"

namespace oncelog {
namespace {

TEST(IndexSet, AgreesWithASetAcrossWordsAndResets) {
  std::mt19937 random(1);
  IndexSet set;
  for (const std::size_t bound : {4097, 0, 64, 1, 9000, 65, 4096}) {
    set.Reset(bound);
    std::size_t count = 0;
    for (const std::size_t index : set) {
      ASSERT_EQ(index, count++);
      set.Erase(index);
    }
    ASSERT_EQ(count, bound);
    std::set<std::size_t> model;
    for (int step = 0; bound > 0 && step < 1000; ++step) {
      const std::size_t index = random() % bound;
      const auto next = model.lower_bound(index);
      ASSERT_EQ(set.From(index), next != model.end() ? *next : IndexSet::kNone);
      if (next != model.end() && model.size() > 2) {
        set.Erase(*next);
        model.erase(next);
      } else {
        set.Insert(index);
        model.insert(index);
      }
    }
  }
}

}  // namespace
}  // namespace oncelog
