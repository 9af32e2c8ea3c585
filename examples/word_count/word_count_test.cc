// Unit tests for a stateful stream app, with no broker, disk, thread or sleep.
#include "word_count.h"

#include <gtest/gtest.h>
#include <oncelog/matchers.h>

namespace {

using namespace oncelog::harness;  // NOLINT(google-build-using-namespace)

TEST(WordCount, CountsEachWord) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(Feed(log, "words", {{"to", ""}, {"be", ""}, {"to", ""}}), Succeeds());
  ASSERT_THAT(word_count::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "counts"), ValuesAre("1", "1", "2"));
}

TEST(WordCount, SetsAsideARecordWithoutAWord) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(Feed(log, "words", {"no key"}), Succeeds());
  ASSERT_THAT(word_count::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "rejects"),
              SucceedsWith(testing::ElementsAre(HasHeader("reason", "the record has no word"))));
}

TEST(WordCount, GoesOnAfterAPowerCutInACommit) {
  Simulation simulation;
  oncelog::Log& log = simulation.log();
  ASSERT_THAT(Feed(log, "words", {{"to", ""}}), Succeeds());
  ASSERT_THAT(word_count::Run(log), Succeeds());

  ASSERT_THAT(Feed(log, "words", {{"to", ""}}), Succeeds());
  simulation.FailNext(Call::kCommitTransaction, Fault::kPowerCut);
  EXPECT_THAT(word_count::Run(log), FailsWith(oncelog::Error::kClosed));
  ASSERT_THAT(simulation.Restart(), Succeeds());
  ASSERT_THAT(word_count::Run(log), Succeeds());
  EXPECT_THAT(ReadAll(log, "counts"), ValuesAre("1", "2"));
}

TEST(WordCount, IsExactlyOnce) {
  const auto setup = [](oncelog::Log& log) {
    return Feed(log, "words", {{"to", ""}, {"be", ""}, "no key", {"to", ""}}, {.partitions = 2});
  };
  EXPECT_THAT(CheckExactlyOnce({.setup = setup, .app = word_count::Run}), IsExactlyOnce());
}

}  // namespace
