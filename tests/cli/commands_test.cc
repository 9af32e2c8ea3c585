// The commands other than `produce`, on logs that a host has written or still has open.
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "cli/shell.h"
#include "support/child.h"
#include "support/eventually.h"

namespace oncelog::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Tool = ShellTest;

TEST_F(Tool, ConsumeSelectsBesideARunningHost) {
  const auto log = HostWithTopic({.partitions = 2});
  Put(*log, "a", 1000);
  Put(*log, "b", 86'400'000);
  const TransactionId first = Begin(*log, "first");
  ASSERT_OK(log->transactions().Commit(Begin(*log, "second")));
  ASSERT_OK(log->transactions().Commit(first));
  ASSERT_OK(log->transactions().Abort(Begin(*log, "aborted")));
  Begin(*log, "open");
  Put(*log, "behind");
  ASSERT_OK(log->Append({"t", 1}, {{.value = "other"}}));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "a b first second other "},
      {"--partition 1", "other "},
      {"--count 0", ""},
      {"--partition 0 --from-offset 1 --count 2", "b first "},
      {"--from-time 1970-01-02 --count 1", "b "},
      {"--from-time '1970-01-02 01:00+01:00' --count 1", "b "},
      {"--from-time 86400001 --count 1", "first "},
      {"--from-offset end", ""},
      {"--isolation read_uncommitted", "a b first second aborted open behind other "},
      {"--isolation commit-order", "a b second first behind other "},
  };
  for (const auto& [flags, values] : cases) {
    EXPECT_EQ(Out("oncelog consume log t " + flags + " | tr '\\n' ' '"), values) << flags;
  }
  EXPECT_THAT(Run("oncelog consume log t").err, HasSubstr("a transaction is still open"));
}

TEST_F(Tool, ConsumeStopsWhereThePartitionsEndedWhenItBegan) {
  const auto log = HostWithTopic({.partitions = 2});
  const std::string more_than_a_pipe_holds(2 << 20, 'v');
  Put(*log, more_than_a_pipe_holds);
  ASSERT_OK(log->Append({"t", 1}, {{.value = "early"}}));
  Out("mkfifo pipe");
  const pid_t consumer = Start("exec oncelog consume log t >pipe");
  std::ifstream pipe(directory_ / "pipe");
  EXPECT_EQ(pipe.peek(), 'v');
  ASSERT_OK(log->Append({"t", 1}, {{.value = "late"}}));
  std::vector<std::string> lines;
  for (std::string line; std::getline(pipe, line);) lines.push_back(line.substr(0, 5));
  EXPECT_THAT(lines, testing::ElementsAre("vvvvv", "early"));
  EXPECT_EQ(ExitCodeOf(consumer), 0);
}

TEST_F(Tool, ConsumePrintsAllThatAKilledWriterAcknowledged) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    ASSERT_TRUE(InChild([&] {
      Log& log = *Host({.durability = durability, .background_threads = false}).release();
      ASSERT_OK(log.CreateTopic("t"));
      Put(log, "plain");
      ASSERT_OK(log.transactions().Commit(Begin(log, "last")));
      Begin(log, "doomed");
      Put(log, "behind");
    }));
    const Ran held_back = Run("oncelog consume log t");
    EXPECT_EQ(held_back.out, "plain\nlast\n") << durability;
    EXPECT_THAT(held_back.err, HasSubstr("oncelog clean"));
    EXPECT_EQ(Out("oncelog clean log >&2; oncelog consume log t; rm -r log"),
              "plain\nlast\nbehind\n");
  }
}

TEST_F(Tool, FollowSeesNewRecordsAndPartitions) {
  const auto log = HostWithTopic();
  Put(*log, "a");
  const pid_t follower = Start("exec timeout 100 oncelog consume log t --follow --count 3 >seen");
  EXPECT_TRUE(Eventually([&] { return Read("seen") == "a\n"; }));
  ASSERT_OK(log->transactions().Commit(Begin(*log, "b")));
  EXPECT_TRUE(Eventually([&] { return Read("seen") == "a\nb\n"; }));
  ASSERT_OK(log->AlterTopic("t", {.partitions = 2}));
  ASSERT_OK(log->Append({"t", 1}, {{.value = "c"}}));
  EXPECT_EQ(ExitCodeOf(follower), 0);
  EXPECT_EQ(Read("seen"), "a\nb\nc\n");
}

TEST_F(Tool, FollowSaysWhatHoldsItUp) {
  const auto log = HostWithTopic();
  const TransactionId open = Begin(*log, "a");
  ASSERT_OK(log->Sync());
  const pid_t follower =
      Start("exec timeout 100 oncelog consume log t --follow --count 1 >seen 2>told");
  EXPECT_TRUE(Eventually([&] { return Read("told").find("still open") != std::string::npos; }));
  ASSERT_OK(log->transactions().Commit(open));
  EXPECT_EQ(ExitCodeOf(follower), 0);
  EXPECT_EQ(Read("seen"), "a\n");
}

TEST_F(Tool, NoControlByteReachesATerminal) {
  const std::string evil = "\x1b[2J\xc2\x9b\x9b\n\aé";
  const auto log = HostWithTopic();
  Put(*log, evil);
  ASSERT_OK(log->ResetOffsets(evil, {{{"t", 0}, 0}}));
  ASSERT_OK(log->transactions().Prepare(Begin(*log, evil)));
  ASSERT_OK(log->InitProducer(evil));
  const TransactionId marking = Begin(*log, "marking");
  ASSERT_OK(log->transactions().SetBookmark(marking, evil, evil));
  ASSERT_OK(log->transactions().Commit(marking));
  Write("evil", evil);
  EXPECT_EQ(Out("oncelog consume log t --raw"), evil);
  EXPECT_EQ(OnTerminal("oncelog consume log t --count 1"),
            "\\x1b[2J\\xc2\\x9b\\x9b\\x0a\\x07é\r\n");
  for (const std::string command :
       {"consume log t --raw", "consume log t --json", "groups log", "groups log --json",
        "transactions log", "producers log", "bookmarks log", "bookmarks log \"x$(<evil)\"",
        "stats log --prometheus", "consume log \"$(<evil)\"", "stats \"$(<evil)\"", "\"$(<evil)\"",
        "produce new t --json <evil"}) {
    const std::string shown = OnTerminal("oncelog " + command);
    EXPECT_NE(shown, "") << command;
    EXPECT_EQ(shown.find_first_of("\x9b\a"), std::string::npos) << command;
    EXPECT_THAT(shown, Not(HasSubstr("\x1b[2J"))) << command;
  }
}

TEST_F(Tool, ProgressShowsOnlyOnATerminal) {
  EXPECT_THAT(OnTerminal("timeout 120 sh -c 'until grep -q loading .shown; do sleep 0.05; done' |\n"
                         "oncelog produce log t"),
              HasSubstr("loading 0 B"));
  EXPECT_EQ(Run("(echo a; sleep 0.7) | oncelog produce log t").err,
            "oncelog: stored 1 record in t\n");
}

TEST_F(Tool, TopicsAreCreatedAlteredCleanedAndDeleted) {
  Out("oncelog topics create log t --compact --retention 36h --retention-bytes 2GiB\n"
      "printf 'k=old\\nk=new\\n' | oncelog produce log t --key-separator =\n"
      "oncelog topics alter log t --partitions 2 --retention-bytes none --tombstone-retention 1s");
  EXPECT_EQ(Out("oncelog topics log --json"),
            R"([{"topic":"t","partitions":2,"offsets":2,"retention_ms":129600000,)"
            R"("retention_bytes":null,"compression":"none","compact":true,)"
            R"("tombstone_retention_ms":1000}])"
            "\n");
  EXPECT_EQ(Out("oncelog topics log t"),
            "PARTITION  START  LAST_STABLE  END\n"
            "0          0      2            2\n"
            "1          0      0            0\n");
  EXPECT_TRUE(Fails("echo a | oncelog produce log t", 2, "line 1: it has no key"));
  EXPECT_EQ(Out("oncelog clean log >&2; oncelog consume log t"), "new\n");
  EXPECT_EQ(Out("oncelog topics delete log t; oncelog topics log --json"), "[]\n");
}

TEST_F(Tool, AVerbCountsOnlyRightAfterItsCommand) {
  Out("oncelog topics create log delete; oncelog groups reset log reset --topic delete "
      "--to-offset 0");
  EXPECT_TRUE(Fails("oncelog topics elsewhere delete log delete", 2, "not expected"));
  EXPECT_THAT(Out("oncelog topics log delete"), HasSubstr("LAST_STABLE"));
  EXPECT_THAT(Out("oncelog groups --json log reset"), HasSubstr(R"("group":"reset")"));
}

TEST_F(Tool, GroupsShowLagAndAreReset) {
  {
    const auto log = HostWithTopic();
    for (const int time : {1000, 2000, 3000}) Put(*log, "a", time);
    ASSERT_OK(log->ResetOffsets("g", {{{"t", 0}, 1}}));
    EXPECT_EQ(Out("oncelog groups log --json"),
              R"([{"group":"g","topic":"t","partition":0,"offset":1,"end":3,"lag":2}])"
              "\n");
    EXPECT_THAT(Out("oncelog stats log"), ContainsRegex("lag +2 offsets in 1 group\n"));
    EXPECT_THAT(Out("oncelog stats log --json"), HasSubstr(R"({"topics":1,"partitions":1,)"));
    EXPECT_THAT(Out("oncelog stats log --prometheus"),
                HasSubstr(R"(oncelog_group_lag{group="g",topic="t",partition="0"} 2)"));
  }
  const std::string reset = "oncelog groups reset log g --json ";
  EXPECT_THAT(Out(reset + "--to-time 2500"), HasSubstr(R"("offset":2)"));
  EXPECT_THAT(Out(reset + "--to-offset end"), HasSubstr(R"("lag":0)"));
  EXPECT_THAT(Out(reset + "--to-offset 0 --topic t --partition 0"), HasSubstr(R"("lag":3)"));
  EXPECT_TRUE(Fails(reset, 2, "--to-offset"));
  EXPECT_TRUE(Fails(reset + "--to-offset 4", 3, "ends at 3"));
  EXPECT_EQ(Out("oncelog groups delete log g; oncelog groups log --json"), "[]\n");
}

TEST_F(Tool, PreparedTransactionsAreListedAndDecided) {
  std::vector<std::string> ids;
  {
    const auto log = HostWithTopic();
    for (const char* name : {"yes", "no"}) {
      const TransactionId id = Begin(*log, name);
      ASSERT_OK(log->transactions().Prepare(id));
      ids.push_back(testing::PrintToString(id));
    }
    EXPECT_THAT(Out("oncelog transactions log"),
                ContainsRegex(ids[0] + " +yes +prepared .* t/0\n"));
  }
  EXPECT_EQ(Out("oncelog transactions commit log " + ids[0] + "; oncelog transactions abort log " +
                ids[1] + "; oncelog transactions log --json; oncelog consume log t"),
            "[]\nyes\n");
  EXPECT_TRUE(Fails("oncelog transactions commit log " + ids[1], 1, "abort"));
  EXPECT_TRUE(Fails("oncelog transactions abort log " + ids[0], 1, "commit"));
}

TEST_F(Tool, ProducersAndBookmarksAreListedBesideARunningHost) {
  const auto log = HostWithTopic();
  EXPECT_EQ(Out("oncelog producers log --json; oncelog bookmarks log --json"), "[]\n[]\n");
  ASSERT_OK(log->Append(Must(log->InitProducer("sensor")), {"t", 0}, 0, {{}, {}}));
  const TransactionId id = Begin(*log, "till");
  ASSERT_OK(log->transactions().SetBookmark(id, "till/1", std::string(100, 'x')));
  ASSERT_OK(log->transactions().SetBookmark(id, "other", "7"));
  ASSERT_OK(log->Sync());
  EXPECT_THAT(Out("oncelog producers log"), ContainsRegex(" sensor .* t/0:2\n.* till .* t/0:1\n"));
  ASSERT_OK(log->transactions().Commit(id));
  EXPECT_THAT(Out("oncelog bookmarks log"), ContainsRegex("other .* 7\ntill/1 .* x{60}[.]{3}\n"));
  EXPECT_THAT(Out("oncelog bookmarks log till"), ContainsRegex("^[^\n]*\ntill/1 .* x{100}\n$"));
}

TEST_F(Tool, BackupAndMirrorWorkBesideARunningHost) {
  auto log = HostWithTopic();
  Put(*log, "a");
  ASSERT_OK(log->transactions().Abort(Begin(*log, "aborted")));
  EXPECT_EQ(Out("oncelog backup log copy >&2; oncelog consume copy t"), "a\n");
  EXPECT_TRUE(Fails("oncelog backup log copy", 2, "not empty"));

  const std::string mirror = "oncelog mirror log far --topic t >&2; oncelog consume far t";
  EXPECT_EQ(Out(mirror), "a\n");
  Put(*log, "b");
  EXPECT_EQ(Out(mirror), "a\nb\n");
  Put(*log, "c");
  log.reset();
  EXPECT_EQ(Out("oncelog mirror log far --delete-after-copy >&2; oncelog consume log t\n"
                "oncelog consume far t"),
            "a\nb\nc\n");
  EXPECT_TRUE(Fails("oncelog mirror log ./log/", 2, "the same"));
  EXPECT_TRUE(Fails("oncelog mirror log far --config x", 2, "kafka://"));
}

TEST_F(Tool, MirrorKeepsAPlaceForEachNameAndSkipsGapsOnlyWhenTold) {
  const auto log = HostWithTopic();
  Put(*log, "a");
  Out("oncelog mirror log far --name oncelog; oncelog mirror log far\n"
      "oncelog mirror log far --name again");
  Put(*log, "gone");
  Put(*log, "b");
  ASSERT_OK(log->DeleteBefore({"t", 0}, 2));
  EXPECT_TRUE(Fails("oncelog mirror log far", 3, "deleted"));
  EXPECT_EQ(Out("oncelog mirror log far --skip-gaps >&2; oncelog consume far t"), "a\na\nb\n");

  const pid_t follower = Start("exec oncelog mirror log far --follow");
  std::string copied = "a\na\nb\n";
  for (const std::string value : {"c", "d"}) {
    Put(*log, value);
    copied += value + "\n";
    EXPECT_TRUE(Eventually([&] { return Out("oncelog consume far t") == copied; }));
  }
  kill(follower, SIGKILL);
  EXPECT_EQ(ExitCodeOf(follower), 128 + SIGKILL);
}

TEST_F(Tool, DamageIsFoundAndWhatIsWholeSalvaged) {
  {
    const auto log = HostWithTopic();
    Put(*log, "before");
    Put(*log, "victim");
    ASSERT_OK(log->transactions().Abort(Begin(*log, "aborted")));
    Put(*log, "after");
    EXPECT_THAT(Out("oncelog verify log"), ContainsRegex("4 records.*\ndamaged: nothing\n"));
    EXPECT_THAT(
        Out("oncelog dump log t"),
        ContainsRegex("\nbatch +t +0 +2 +1 +[0-9]+ +0 +[0-9]+ +aborted .*\nmarker .* asked "));
    EXPECT_THAT(Out("oncelog dump log --json | head -1"),
                HasSubstr(R"({"kind":"batch","topic":"t","partition":0,"first":0,"records":1,)"));
    EXPECT_TRUE(Fails("oncelog dump log other", 3, "no topic"));
    EXPECT_TRUE(Fails("oncelog salvage log early", 4, "log"));
  }
  EXPECT_THAT(Out("oncelog salvage log same"), HasSubstr("damaged: nothing"));
  Out("sed -i s/victim/victor/ log/*.segment");
  EXPECT_TRUE(Fails("oncelog consume log t", 5, "oncelog salvage"));
  EXPECT_TRUE(Fails("oncelog dump log", 5, ".segment at position"));
  EXPECT_TRUE(Fails("oncelog verify log --json", 5, "damaged in 1 place"));
  EXPECT_THAT(Read(".out"),
              HasSubstr(R"([{"kind":"records","topic":"t","partition":0,"first":1,"end":2,)"));
  EXPECT_TRUE(Fails("oncelog salvage log mended", 5, "is ready"));
  EXPECT_THAT(Read(".out"), HasSubstr("lost:\n  t/0: offsets 1 to 1\n"));
  EXPECT_EQ(Out("oncelog verify mended >&2; oncelog consume mended t"), "before\nafter\n");
  EXPECT_TRUE(Fails("oncelog salvage log mended", 2, "not empty"));
  EXPECT_TRUE(Fails("oncelog salvage nowhere mended", 3, "no log"));
}

}  // namespace
}  // namespace oncelog::test
