// CheckExactlyOnce() against bugs from public reports, and against correct apps.
#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "field/case.h"
#include "support/scratch.h"
#include "support/words.h"

namespace oncelog::field {

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }
void PrintTo(const CorrectApp& app, std::ostream* out) { *out << app.name; }

namespace {

using harness::Finding;

harness::Report Check(Case checked) {
  checked.options.seed = test::Seed();
  return CheckExactlyOnce(checked.scenario, checked.options);
}

testing::AssertionResult Passes(Case checked) {
  checked.options.max_runs = test::kRunsOfLongCheck;
  return test::Found(Check(checked), Finding::kNone);
}

class FieldBug : public testing::TestWithParam<Bug> {};
INSTANTIATE_TEST_SUITE_P(Streams, FieldBug, testing::ValuesIn(BugsOfStreams()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Connectors, FieldBug, testing::ValuesIn(BugsOfConnectors()),
                         testing::PrintToStringParamName());

TEST_P(FieldBug, IsCaught) {
  Case buggy = GetParam().make(/*mended=*/false);
  buggy.options.combinations = 0;  // So it takes no luck.
  const harness::Report report = Check(buggy);
  EXPECT_NE(report.finding, Finding::kNone) << report;
  EXPECT_NE(report.finding, Finding::kBadScenario) << report;
  EXPECT_NE(report.replay, "clean") << report;
}

TEST_P(FieldBug, PassesOnceMended) { EXPECT_TRUE(Passes(GetParam().make(/*mended=*/true))); }

class FieldApp : public testing::TestWithParam<CorrectApp> {};
INSTANTIATE_TEST_SUITE_P(, FieldApp, testing::ValuesIn(CorrectApps()),
                         testing::PrintToStringParamName());

TEST_P(FieldApp, IsNotAccused) { EXPECT_TRUE(Passes(GetParam().make())); }

}  // namespace
}  // namespace oncelog::field
