// The commands that change a log, while a host holds it.
#include <string>

#include "cli/shell.h"
#include "support/child.h"

namespace oncelog::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::PrintToString;

class Live : public ShellTest {
 protected:
  void SetUp() override {
    log_ = Host({.segment_bytes = 64 << 10, .admin_socket = true});
    ASSERT_OK(log_->CreateTopic("t"));
  }

  std::unique_ptr<Log> log_;
};

TEST_F(Live, WithoutTheOptionEachCommandNamesIt) {
  log_.reset();
  log_ = Host();
  EXPECT_EQ(Out(R"(for words in "topics create log u" "topics alter log t --retention 1d" \
                     "topics delete log t" "groups reset log g --to-offset 0" \
                     "groups delete log g" "transactions commit log 1" \
                     "transactions abort log 1" "clean log"; do
                   { oncelog $words 2>&1 || echo "exit $?"; } &
                 done | grep -Eo 'LogOptions::admin_socket|exit .*' | sort | uniq -c | xargs)"),
            "8 LogOptions::admin_socket 8 exit 4\n");
}

TEST_F(Live, TopicsAreCreatedAlteredCleanedAndDeleted) {
  Out("oncelog topics create log u --compact --retention 2h\n"
      "oncelog topics alter log u --partitions 2");
  EXPECT_EQ(Must(log_->OptionsOf("u")),
            (TopicOptions{.partitions = 2, .compact = true, .retention = std::chrono::hours(2)}));
  ASSERT_OK(log_->Append({"u", 0}, {{"k", "old"}, {"k", "new"}}));
  EXPECT_EQ(Out("oncelog clean log >&2; oncelog consume log u"), "new\n");
  EXPECT_TRUE(Fails("oncelog topics create log u", 1, "oncelog topics alter"));
  Out("oncelog topics delete log u");
  EXPECT_ERROR(log_->OptionsOf("u"), kUnknownTopic);
  EXPECT_TRUE(Fails("oncelog topics delete log u", 3, "'u'"));
}

TEST_F(Live, AGroupIsResetOrDeletedOnlyWhileNoConsumerUsesIt) {
  Put(*log_, "a");
  auto member = Must(log_->NewConsumer({.group = "g"}));
  ASSERT_OK(member->Subscribe({"t"}));
  Records records;
  ASSERT_OK(member->Poll(Duration(0), records));
  ASSERT_OK(member->Commit());
  EXPECT_TRUE(Fails("oncelog groups reset log g --to-offset start", 1, "member"));
  EXPECT_TRUE(Fails("oncelog groups delete log g", 1, "member"));
  ASSERT_OK(member->Assign({{"t", 0}}));
  EXPECT_TRUE(Fails("oncelog groups reset log g --to-offset start", 1, "Assign()"));
  EXPECT_TRUE(Fails("oncelog groups delete log g", 1, "Assign()"));
  ASSERT_OK(member->Subscribe({"t"}));
  for (int again = 0; again < 2; ++again) ASSERT_OK(member->Assign({{"t", 0}}));
  member.reset();
  EXPECT_THAT(Out("oncelog groups reset log g --to-offset start --json"), HasSubstr(R"("lag":1)"));
  EXPECT_EQ(Must(log_->CommittedOffsets("g")), (Offsets{{{"t", 0}, 0}}));
  Out("oncelog groups delete log g");
  EXPECT_THAT(Must(log_->ListGroups()), testing::IsEmpty());
}

TEST_F(Live, AnOpenTransactionCanOnlyBeAbortedAndItsOwnerDoesItAgain) {
  const auto producer = Must(log_->NewProducer({.transactional_id = "p"}));
  ASSERT_OK(producer->InitTransactions());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send("t", {.value = "half"}));
  ASSERT_OK(producer->Flush());
  const std::string id = PrintToString(log_->transactions().ListOpen().at(0).id);
  EXPECT_TRUE(Fails("oncelog transactions commit log " + id, 1, "not prepared"));
  Out("oncelog transactions abort log " + id);
  EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send("t", {.value = "whole"}));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Out("oncelog consume log t"), "whole\n");
}

TEST_F(Live, IfOpenSparesATransactionThatWasPreparedMeanwhile) {
  const TransactionId open = Begin(*log_, "open");
  const TransactionId prepared = Begin(*log_, "prepared");
  ASSERT_OK(log_->transactions().Prepare(prepared));
  const std::string abort = "oncelog transactions abort log --if-open ";
  EXPECT_TRUE(Fails(abort + PrintToString(prepared), 1, "is prepared"));
  Out(abort + PrintToString(open));
  EXPECT_EQ(Must(log_->transactions().StateOf(open)), TransactionState::kAborted);
  EXPECT_OK(log_->transactions().Commit(prepared));
}

TEST_F(Live, AnInboxsTopicTakesNoRetentionAndTheCureForOneWorks) {
  ASSERT_OK(Inbox::Open(*log_, {.name = "n"}));
  const std::string alter = "oncelog topics alter log oncelog.inbox.n ";
  EXPECT_TRUE(Fails(alter + "--retention 7d", 1, "InboxOptions::remember"));
  EXPECT_TRUE(Fails(alter + "--retention-bytes 1GiB", 1, "InboxOptions::remember"));

  ASSERT_OK(log_->AlterTopic("oncelog.inbox.n", {.compact = true, .retention_bytes = 1 << 30}));
  const std::string cure = "--retention none --retention-bytes none";
  EXPECT_ERROR(Inbox::Open(*log_, {.name = "n"}), kInvalidArgument, cure);
  Out(alter + cure);
  EXPECT_OK(Inbox::Open(*log_, {.name = "n"}));
}

TEST_F(Live, ProduceSaysWhatAShellUserCanDo) {
  EXPECT_TRUE(Fails("echo a | oncelog produce log t", 4, "stop that program first"));
}

TEST_F(Live, StatsHasTheHostsCounters) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  for (int i = 0; i < 2; ++i) ASSERT_OK(log_->Append(producer, {"t", 0}, 0, {{.value = "a"}}));
  EXPECT_THAT(Out("oncelog stats log --json"),
              HasSubstr(R"("records_appended":1,"duplicates_dropped":1,"commits":0,)"));
  EXPECT_THAT(Out("oncelog stats log"), ContainsRegex("duplicates_dropped +1\n"));
  EXPECT_THAT(Out("oncelog stats log --prometheus"), ContainsRegex("\noncelog_dup[a-z_]+ 1\n"));
}

TEST_F(Live, TheSocketIsNoPartOfTheLogAlsoAfterAKill) {
  Put(*log_, "a");
  const std::string use_all =
      "rm -rf copy saved; oncelog verify log >&2; oncelog backup log copy >&2\n"
      "test ! -e copy/admin.socket; test -S log/admin.socket; oncelog consume copy t\n";
  EXPECT_EQ(Out(use_all), "a\n");
  log_.reset();
  ExpectInChild([&] {
    EXPECT_NE(Host({.background_threads = false, .admin_socket = true}).release(), nullptr);
  });
  EXPECT_EQ(Out(use_all + "oncelog salvage log saved >&2; oncelog stats log >&2\n" +
                "oncelog topics create log u; test ! -e log/admin.socket; oncelog consume saved t"),
            "a\na\n");
}

}  // namespace
}  // namespace oncelog::test
