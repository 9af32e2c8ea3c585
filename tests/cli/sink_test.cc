// The sink example as a process, with a database in a file.
#ifdef ONCELOG_SINK_EXAMPLE

#include <csignal>
#include <memory>
#include <random>
#include <string>
#include <thread>

#include "cli/shell.h"
#include "sink/statement.h"
#include "support/eventually.h"
#include "support/scale.h"

namespace oncelog::test {
namespace {

class SinkExample : public ShellTest {
 protected:
  static constexpr const char* kSink = "'" ONCELOG_SINK_EXAMPLE "' log t db";

  void SetUp() override {
    sqlite3_open((directory_ / "db").c_str(), &db_);
    sqlite3_busy_timeout(db_, 60'000);
  }
  void TearDown() override { sqlite3_close(db_); }

  pid_t Follow() const { return Start(std::string("exec 2>>follower ") + kSink + " --follow"); }

  // Empty before there are tables.
  std::string Select(const std::string& what) const {
    sink::Statement statement(db_, ("SELECT " + what).c_str());
    statement.Run().IgnoreError();
    return statement.result();
  }
  std::string Rows() const {
    return Select("count(*) || ' ' || count(DISTINCT value) FROM records");
  }
  std::string Progress() const { return Select("line FROM progress"); }

  sqlite3* db_ = nullptr;
};

TEST_F(SinkExample, StoresEachCommittedRecordOnceThroughKills) {
  std::mt19937_64 random(Seed());
  const auto log = HostWithTopic({.partitions = 3});
  const auto producer = Must(log->NewProducer({.transactional_id = "p"}));
  ASSERT_OK(producer->InitTransactions());
  int committed = 0;
  const auto transact = [&](bool commit) {
    ASSERT_OK(producer->BeginTransaction());
    for (int i = 0; i < 200; ++i) {
      const std::string value = commit ? std::to_string(committed++) : "aborted";
      ASSERT_OK(producer->Send("t", i % 3, {.value = value}));
    }
    ASSERT_OK(producer->Flush());
    ASSERT_OK(commit ? producer->CommitTransaction() : producer->AbortTransaction());
  };
  for (int kills = 0; kills < Scaled(100); ++kills) {
    const std::string before = Progress();
    const pid_t follower = Follow();
    if (kills % 4 != 0) EXPECT_TRUE(Eventually([&] { return Progress() != before; }));
    for (auto left = random() % 6; left > 0; --left) transact(random() % 4 != 0);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    kill(follower, SIGKILL);
    ASSERT_EQ(ExitCodeOf(follower), 128 + SIGKILL) << Read("follower");
  }
  Out(kSink);
  EXPECT_EQ(Rows(), std::to_string(committed) + ' ' + std::to_string(committed));
  EXPECT_EQ(Select("count(*) FROM records WHERE value = 'aborted'"), "0");
}

TEST_F(SinkExample, ANewInstanceFencesTheOld) {
  const auto log = HostWithTopic();
  Put(*log, "a");
  const pid_t old = Follow();
  EXPECT_TRUE(Eventually([&] { return Rows() == "1 1"; }));
  Out(kSink);
  Put(*log, "b");
  EXPECT_EQ(ExitCodeOf(old), 1);
  EXPECT_THAT(Read("follower"), testing::HasSubstr("a newer sink"));
  EXPECT_EQ(Rows(), "1 1");
}

TEST_F(SinkExample, DoesNotGoOnFollowingALogThatWasMovedAside) {
  Out("echo a | oncelog produce log t; oncelog backup log copy");
  const pid_t follower = Follow();
  EXPECT_TRUE(Eventually([&] { return Rows() == "1 1"; }));
  Out("mv log old; mv copy log; echo b | oncelog produce log t");
  EXPECT_EQ(ExitCodeOf(follower), 1);
  EXPECT_THAT(Read("follower"), testing::HasSubstr("moved away"));
  Out(kSink);
  EXPECT_EQ(Rows(), "2 2");
}

TEST_F(SinkExample, RefusesALogThatWasRestoredOrReplaced) {
  Out(std::string("seq 100 | oncelog produce log t; oncelog backup log copy\n") +
      "seq 101 300 | oncelog produce log t; " + kSink + "; mv log right");
  EXPECT_TRUE(Fails(std::string("mv copy log; ") + kSink, 1, "went back"));
  EXPECT_TRUE(Fails(std::string("seq 101 500 | oncelog produce log t; ") + kSink, 1, "t/0: 100"));
  EXPECT_TRUE(
      Fails(std::string("rm -r log; seq 500 | oncelog produce log t; ") + kSink, 1, "replaced"));
  EXPECT_EQ(Rows(), "300 300");
  Out(std::string("rm -r log; mv right log; echo 301 | oncelog produce log t; ") + kSink);
  EXPECT_EQ(Rows(), "301 301");
}

}  // namespace
}  // namespace oncelog::test

#endif  // ONCELOG_SINK_EXAMPLE
