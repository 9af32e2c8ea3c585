// `oncelog mirror`, when it cannot simply go on.
#include "cli/shell.h"
#include "gmock/gmock.h"

namespace oncelog::test {
namespace {

using MirrorCommand = ShellTest;

TEST_F(MirrorCommand, RefusesARestoredSpoolAndItsAdviceLosesNothing) {
  Out("echo a | oncelog produce log t; cp -r log copy\n"
      "printf 'b\\nc\\n' | oncelog produce log t; oncelog mirror log far --delete-after-copy\n"
      "rm -r log; mv copy log; printf 'x\\ny\\nz\\n' | oncelog produce log t");
  EXPECT_TRUE(Fails("oncelog mirror log far --delete-after-copy", 1, "--realign=t"));
  EXPECT_EQ(Out("oncelog consume log t"), "a\nx\ny\nz\n");
  for (int again = 0; again < 2; ++again) {
    Out("oncelog mirror --realign=t log far --delete-after-copy");
    EXPECT_EQ(Out("oncelog consume far t"), "a\nb\nc\nx\ny\nz\n");
  }
}

TEST_F(MirrorCommand, RefusesTheWayBackUntilToldWhereToStart) {
  Out("echo a | oncelog produce log t; oncelog mirror log far; echo b | oncelog produce far t");
  EXPECT_TRUE(Fails("oncelog mirror far log", 2, "--realign=t=OFFSET"));
  EXPECT_TRUE(Fails("oncelog mirror far log --realign 't=?'", 2, "--realign"));
  EXPECT_TRUE(Fails("oncelog mirror far log --realign t=99", 3, "no offset 99"));
  EXPECT_TRUE(Fails("oncelog mirror far log --realign t=2 --realign other", 3, "no topic 'other'"));
  EXPECT_EQ(Out("oncelog mirror far log >&2; oncelog consume log t"), "a\nb\n");
}

TEST_F(MirrorCommand, SetsARefusedRecordAsideInAFormThatLoadsAgain) {
  Write("in", R"({"key":"k","value":"a"}
{"value":"no key"}
{"key":"l","value":"b"})");
  Out("oncelog produce log t --json <in; oncelog topics create far t --compact");
  EXPECT_TRUE(Fails("oncelog mirror log far", 2, "at offset 1 of 't' partition 0"));
  EXPECT_TRUE(Fails("oncelog mirror log far --set-aside none/aside", 2, "'none/aside'"));
  EXPECT_EQ(Out("oncelog consume far t"), "a\n");

  Write("aside", R"({"value":"earlier, and without a newline"})");
  const Ran ran = Run("oncelog mirror log far --delete-after-copy --set-aside aside");
  EXPECT_EQ(ran.code, 0);
  EXPECT_THAT(ran.err, testing::HasSubstr("set aside offset 1 of 't' partition 0"));
  EXPECT_EQ(Out("oncelog consume far t"), "a\nb\n");
  EXPECT_EQ(Out("oncelog produce log again --json <aside >&2; oncelog consume log again"),
            "earlier, and without a newline\nno key\n");
}

}  // namespace
}  // namespace oncelog::test
