// Step 4 of docs/tutorial.md: unit tests, on a simulated disk and clock.
#include "balances.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

#include <iostream>
#include <map>
#include <string>

namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)

absl::Status FeedEntries(oncelog::Log& log) {
  return Feed(log, "entries", {{"ada", "100"}, {"ada", "-30"}, {"bob", "30"}});
}

TEST(Balances, FollowTheEntries) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(FeedEntries(log), Succeeds());
  ASSERT_THAT(BookAll(log, Book), Succeeds());
  EXPECT_THAT(ReadAll(log, "balances"), ValuesAre("100", "70", "30"));
}

TEST(Balances, AreExactlyOnce) {
  const auto app = [](oncelog::Log& log) { return BookAll(log, Book); };
  EXPECT_THAT(CheckExactlyOnce({.setup = FeedEntries, .app = app}), IsExactlyOnce());
}

TEST(Balances, GoWrongInAMap) {
  const auto app = [](oncelog::Log& log) {
    std::map<std::string, long long> balances;
    return BookAll(log, [&](const oncelog::StoredRecord& entry, oncelog::Context& context) {
      long long& balance = balances[std::string(*entry.key)];
      balance += std::stoll(std::string(*entry.value));
      return context.Send("balances", {.key = entry.key, .value = std::to_string(balance)});
    });
  };
  const Report report = CheckExactlyOnce({.setup = FeedEntries, .app = app});
  EXPECT_THAT(report, Finds(Finding::kDiffers));
  std::cout << report.explanation;
}

}  // namespace
