// A check that cannot rely on its clean runs exits with 2, and says why.
#include "check/fixture.h"
#include "gmock/gmock.h"

namespace oncelog::test {
namespace {

using CleanRuns = CheckTest;

TEST_F(CleanRuns, MustReadTheInput) {
  EXPECT_THAT(Copier("", "starts-at-the-end"),
              Gives(2, AllOf(HasSubstr("did not read all of in/0"), HasSubstr("earliest"))));
}

TEST_F(CleanRuns, MustRepeatExceptWhereThatIsIgnored) {
  EXPECT_THAT(Copier("", "stamps exits"),
              Gives(2, AllOf(HasSubstr("does not repeat"), HasSubstr("extra/0 offset"))));
  EXPECT_THAT(Copier("--ignore-topic extra", "stamps traces exits"),
              Gives(2, AllOf(HasSubstr("does not repeat"), HasSubstr("out/0 offset"))));
  EXPECT_THAT(Copier("--ignore-topic extra --ignore-header trace --replay kill@EndTxn:2",
                     "stamps traces exits"),
              Gives(0, HasSubstr("1 of 1 point")));
  EXPECT_THAT(Copier("--ignore-topic exrta", "exits"), Gives(2, HasSubstr("no topic 'exrta'")));
}

TEST_F(CleanRuns, MustLeaveSomethingToCompare) {
  EXPECT_THAT(Copier("", "fills-a-store exits"), Gives(2, HasSubstr("nothing to compare")));
  EXPECT_THAT(Copier("--ignore-topic out", "exits"), Gives(2, HasSubstr("nothing to compare")));
}

TEST_F(CleanRuns, MustNotBeInEachOthersWay) {
  EXPECT_THAT(Copier("--jobs 3", "takes-a-lock"),
              Gives(2, AllOf(HasSubstr("BlockingIOError"), HasSubstr("--jobs 1"))));
}

TEST_F(CleanRuns, MustPassResetAndVerify) {
  EXPECT_THAT(Copier("--reset 'echo no database; exit 3'"),
              Gives(2, AllOf(HasSubstr("--reset exited with 3"), HasSubstr("no database"))));
  EXPECT_THAT(Copier("--verify 'diff letters store'", "fills-a-store exits"),
              Gives(2, HasSubstr("--verify exited with 1 without any fault")));
  EXPECT_THAT(Copier("--patience 100ms --reset 'sleep 600'"), Gives(2, HasSubstr("did not end")));
}

TEST_F(CleanRuns, MustBecomeIdle) {
  EXPECT_THAT(Run("oncelog check --input in=letters --patience 500ms -- "
                  "sh -c 'while echo tick | kcat -b $0 -P -t out; do sleep 0.2; done' {bootstrap}"),
              Gives(2, HasSubstr("never became idle")));
}

}  // namespace
}  // namespace oncelog::test
