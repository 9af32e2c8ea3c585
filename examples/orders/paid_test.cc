// Unit tests for a windowed join.
#include "paid.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

namespace paid {
namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)
using Messages = std::vector<Message>;

oncelog::Timestamp Minute(int number) { return oncelog::Timestamp(std::chrono::minutes(number)); }

absl::Status FeedBoth(oncelog::Log& log) {
  TRY(Feed(log, "orders", {{"a", "", Minute(1)}, {"b", "", Minute(3)}, {"c", "", Minute(4)}}));
  return Feed(log, "payments", {{"b", "", Minute(2)}, {"a", "", Minute(11)}});
}

TEST(Paid, AnOrderIsUnpaidOnceATickClosesItsWindow) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(FeedBoth(log), Succeeds());
  ASSERT_THAT(paid::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "verdicts"), SucceedsWith(Messages{{"b", "paid"}, {"a", "paid"}}));

  ASSERT_THAT(Feed(log, "orders", {{std::nullopt, "tick", Minute(16)}}), Succeeds());
  ASSERT_THAT(paid::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "verdicts"), ValuesAre("paid", "paid", "unpaid"));
}

TEST(Paid, APaymentThatLagsByLessThanTheGraceStillCounts) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(Feed(log, "payments", {}), Succeeds());
  ASSERT_THAT(Feed(log, "orders", {{"a", "", Minute(1)}, {"b", "", Minute(12)}}), Succeeds());
  ASSERT_THAT(paid::Run(log), Succeeds());
  ASSERT_THAT(Feed(log, "payments", {{"a", "", Minute(11)}}), Succeeds());
  ASSERT_THAT(paid::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "verdicts"), SucceedsWith(Messages{{"a", "paid"}}));
}

TEST(Paid, IsExactlyOnce) {
  const auto setup = [](oncelog::Log& log) {
    TRY(FeedBoth(log));
    return Feed(log, "orders", {{std::nullopt, "tick", Minute(16)}});
  };
  EXPECT_THAT(CheckExactlyOnce({.setup = setup, .app = paid::Run}), IsExactlyOnce());
}

}  // namespace
}  // namespace paid
