// Unit tests for an app that goes by its records' time.
#include "orders.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

namespace orders {
namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)

oncelog::Timestamp At(int second) { return oncelog::Timestamp(std::chrono::seconds(second)); }

absl::Status FeedBoth(oncelog::Log& log) {
  TRY(Feed(log, "orders",
           {{"1", "tea", At(10)},
            {"2", "jam", At(20)},
            {"1", "milk", At(30)},
            {"1", "rye", At(70)},
            {"2", "oats", At(130)}}));
  return Feed(log, "customers",
              {{"1", "Ada", At(0)}, {"2", "Bob", At(20)}, {"1", "Ada L.", At(65)}});
}

TEST(Orders, JoinsEachOrderWithItsCustomerAsOfThenAndCountsByTheMinute) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(FeedBoth(log), Succeeds());
  ASSERT_THAT(orders::Run(log), Succeeds());
  using Messages = std::vector<Message>;
  EXPECT_THAT(
      ReadAll(log, "named-orders"),
      SucceedsWith(Messages{
          {"Ada", "tea"}, {"Bob", "jam"}, {"Ada", "milk"}, {"Ada L.", "rye"}, {"Bob", "oats"}}));
  EXPECT_THAT(ReadAll(log, "orders-a-minute"),
              SucceedsWith(Messages{{"Ada", "2"}, {"Bob", "1"}, {"Ada L.", "1"}}));
}

TEST(Orders, IsExactlyOnce) {
  const auto app = [](oncelog::Log& log) { return orders::Run(log); };
  EXPECT_THAT(CheckExactlyOnce({.setup = FeedBoth, .app = app}), IsExactlyOnce());
}

}  // namespace
}  // namespace orders
