// However a check ends, nothing that it started lives on.
#include <csignal>
#include <string>

#include "check/fixture.h"
#include "gmock/gmock.h"
#include "support/eventually.h"

namespace oncelog::test {
namespace {

class Processes : public CheckTest {
 protected:
  // It has a child, a stopped child, and an orphan in a session of its own. All ignore SIGTERM.
  Processes() {
    Write("unruly", R"(trap '' TERM INT HUP
                       sleep 600 & echo $! >>pids
                       sleep 600 & echo $! >>pids; kill -STOP $!
                       (setsid sleep 600 & echo $! >>pids)
                       echo $$ >>pids
                       touch ready
                       exec "$@")");
  }

  int Survivors() const {
    EXPECT_EQ(Out("wc -l <pids"), "4\n");
    return std::stoi(Out("for pid in $(<pids); do test ! -e /proc/$pid || echo; done | wc -l"));
  }

  std::string Directories() const { return Out("find . -name 'oncelog-check-*'"); }

  int SignalOnceReady(int signal) const {
    Out("rm -f pids ready");
    const pid_t check =
        Start("exec env --default-signal oncelog check --input in=letters -- sh unruly sleep 600");
    EXPECT_TRUE(Eventually([&] { return Run("test -e ready").code == 0; }));
    kill(check, signal);
    return ExitCodeOf(check);
  }
};

TEST_F(Processes, EndWithTheirProgram) {
  EXPECT_TRUE(Fails("oncelog check --input in=letters -- sh unruly false", 2, "exited with 1"));
  EXPECT_EQ(Survivors(), 0);
  EXPECT_EQ(Directories(), "");
}

TEST_F(Processes, EndBeforeAnInterruptedCheckDoes) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    EXPECT_EQ(SignalOnceReady(signal), 128 + signal);
    EXPECT_EQ(Survivors(), 0);
    EXPECT_EQ(Directories(), "");
  }
}

TEST_F(Processes, EndAfterACheckIsKilled) {
  EXPECT_EQ(SignalOnceReady(SIGKILL), 128 + SIGKILL);
  EXPECT_TRUE(Eventually([&] { return Survivors() == 0; }));
}

}  // namespace
}  // namespace oncelog::test
