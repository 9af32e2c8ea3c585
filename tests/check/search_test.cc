// What a check finds, and what it lets pass.
#include <string>

#include "check/fixture.h"
#include "gmock/gmock.h"

namespace oncelog::test {
namespace {

using Search = CheckTest;
using testing::ContainsRegex;

TEST_F(Search, PassesTheCorrectAppAtEveryPointThatItReaches) {
  const Ran ran = Auctioneer("--budget 10m");
  EXPECT_THAT(ran, Gives(0, AllOf(ContainsRegex("^Nothing was found at 1[0-9]{2} of 1[0-9]{2} "
                                                "points \\([0-9]+%\\). That is no proof"),
                                  Not(HasSubstr("budget")),
                                  HasSubstr("Compared in 'receipts': 6 records."))));
  EXPECT_THAT(ran.err, HasSubstr("the clean runs agree on 6 records"));
}

TEST_F(Search, GivesTheManualsFinding) {
  EXPECT_THAT(Run("ln -s '" ONCELOG_SOURCE_DIR "'/{docs,examples} .\n"
                  "sed -n 's|^build/demo/bin/||p' docs/check.md | sh"),
              Gives(7, HasSubstr("Records were duplicated")));
}

TEST_F(Search, CatchesTheOtherClassicBugs) {
  for (const char* bug : {"offsets-first", "no-rewind", "state-in-memory"}) {
    EXPECT_THAT(Auctioneer("--budget 5m", bug), Gives(7, HasSubstr("To replay it"))) << bug;
  }
}

TEST_F(Search, ExplainsAFindingAndReplaysIt) {
  const std::string line = Auctioneer("--json --jobs 3 --budget 5m", "offsets-last").out;
  ASSERT_THAT(line, testing::MatchesRegex(
                        R"(\{"finding":"duplicate","replay":"[^"]+","runs":[0-9]+,"points":[0-9]+,)"
                        R"("tried":[0-9]+,"not_reached":\[\],"explanation":"Records were.*"\}.)"));
  const std::size_t start = line.find("kill");
  const std::string replay = line.substr(start, line.find('"', start) - start);
  EXPECT_THAT(
      Auctioneer("--replay " + replay, "offsets-last"),
      Gives(7, AllOf(HasSubstr("Records were duplicated after " + replay + ".\n"),
                     ContainsRegex("#1 +Fetch:1: bids/0@0 '10', @1 '20'\n"),
                     ContainsRegex("<== kill.*\n +#1 +-- is dead\n +#2 +-- starts\n"),
                     ContainsRegex("Extra records \\(2\\):\n  receipts/0 offset [0-9]+ .*'bid "),
                     HasSubstr("--replay " + replay + "\n"))));
}

struct Flaw {
  const char* habits;
  const char* replay;
  const char* headline;
  const char* sign;  // Of the fault, in the explanation.
};
void PrintTo(const Flaw& flaw, std::ostream* out) { *out << flaw.replay; }

class EachFault : public CheckTest, public testing::WithParamInterface<Flaw> {};

TEST_P(EachFault, BringsOutItsFlaw) {
  const auto& [habits, replay, headline, sign] = GetParam();
  EXPECT_THAT(Copier(std::string("--replay ") + replay, habits),
              Gives(7, AllOf(testing::StartsWith(headline), ContainsRegex(sign))));
}

INSTANTIATE_TEST_SUITE_P(
    Of, EachFault,
    testing::Values(
        Flaw{"gives-up", "abort@EndTxn:2 --patience 3s", "The program stopped working",
             "is silent"},
        Flaw{"no-transactions", "lose-reply@Produce:out:2", "Records were duplicated", "is lost"},
        Flaw{"no-transactions no-retry", "lose-request@Produce:out:2", "Records were lost",
             "Produce:out:2 to out/0 +<=="},
        Flaw{"no-transactions", "kill@OffsetCommit:3", "Records were duplicated", "is dead"},
        Flaw{"no-rewind", "abort@Produce:out:2", "Records were lost", "UNKNOWN_PRODUCER_ID"},
        Flaw{"defers", "abort@TxnOffsetCommit:1", "Records were reordered", "ILLEGAL_GENERATION"},
        Flaw{"ignores-fences", "timeout@EndTxn:2", "Records were lost", "_EPOCH|_FENCED"},
        Flaw{"ignores-fences", "fence@EndTxn:1", "Records were lost", "_EPOCH|_FENCED"},
        Flaw{"counts", "rebalance@AddOffsetsToTxn:2", "Records differ", "UNKNOWN_MEMBER_ID"},
        Flaw{"own-id names-no-member", "zombie@AddOffsetsToTxn:2", "Records were duplicated",
             "#2 +-- starts, as a second copy.*#2 +-- is idle, and is killed.*#1 +-- wakes up"},
        Flaw{"clears-out-at-restart", "kill-after@EndTxn:1", "Records were lost", "value 'a'"},
        Flaw{"keeps-a-pid-file", "kill-after@EndTxn:1", "The program exited with 1 each time",
             "The program printed:.*FileExistsError"}));

TEST_F(Search, ExpiresADeadInstancesTransactionOnceItsSuccessorWaits) {
  EXPECT_THAT(Copier("--replay kill@EndTxn:2", "own-id"), Gives(0, HasSubstr("1 of 1 point")));
}

TEST_F(Search, GivesASecondCopyItsOwnStateDirectory) {
  EXPECT_THAT(Copier("--replay zombie@Fetch:2", "own-id keeps-a-pid-file"),
              Gives(0, HasSubstr("1 of 1 point")));
}

TEST_F(Search, ListsTheTopicsIfOneToIgnoreIsMisspelt) {
  EXPECT_THAT(Copier("--ignore-topic uot", "exits"),
              Gives(2, HasSubstr("choose from extra in out")));
}

TEST_F(Search, DoesNotCountAFaultThatWasNotTried) {
  EXPECT_THAT(Copier("--replay kill@EndTxn:9", "exits"),
              Gives(2, HasSubstr("did not make the request EndTxn:9")));
  EXPECT_THAT(Copier("--replay abort@Fetch:1", "exits"), Gives(2, HasSubstr("change nothing")));
  EXPECT_THAT(Copier("--jobs 1 --replay zombie@EndTxn:1", "takes-a-lock exits"),
              Gives(2, HasSubstr("no fault struck")));
}

TEST_F(Search, SaysWhatShareTheBudgetAllowedAndStartsWithKills) {
  EXPECT_THAT(Copier("--budget 1ms --jobs 2", "exits"),
              Gives(0, ContainsRegex("at 2 of [0-9]+ points \\(1%\\).*The budget left out")));
  EXPECT_THAT(Copier("--budget 1ms --jobs 1", "counts exits"),
              Gives(7, ContainsRegex("after kill-after@(Produce:out|EndTxn):2")));
  EXPECT_THAT(Copier("--budget 1ms --jobs 1 --skip kill --skip KILL-AFTER", "counts exits"),
              Gives(7, HasSubstr("after abort@")));
}

TEST_F(Search, AllowsOutputToFollowThePortions) {
  EXPECT_THAT(Copier("--replay kill@EndTxn:2", "sums-up"),
              Gives(0, HasSubstr("'extra': 1 of 3 records; the rest follow")));
}

TEST_F(Search, ExcusesOnlyTheRecordsThatFollowThePortions) {
  EXPECT_THAT(Copier("--replay kill-after@Produce:out:1", "no-transactions adds-trailers exits"),
              Gives(7, HasSubstr("Records were duplicated")));
}

TEST_F(Search, SaysThatItLeftOutATopicThatWasDrainedOnlyAfterAFault) {
  EXPECT_THAT(Copier("--replay kill-after@EndTxn:1", "clears-out-at-restart reads-it-first exits"),
              Gives(0, HasSubstr("Not compared in some runs: 'out'")));
}

TEST_F(Search, CountsOnlyTheFinalValuesOfATopicThatResetMadeCompacted) {
  Write("letters", "a=1\nb=2\nc=3\n");
  Write("create.py", R"(import os
from confluent_kafka.admin import AdminClient, NewTopic
admin = AdminClient({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"]})
admin.create_topics([NewTopic("out", 1, 1, config={"cleanup.policy": "compact"})])["out"].result()
)");
  const std::string flags = "--key-separator = --replay kill@OffsetCommit:2";
  EXPECT_THAT(Copier(flags, "no-transactions exits"), Gives(7, HasSubstr("duplicated")));
  EXPECT_THAT(Copier(flags + " --reset '/usr/bin/python3 create.py'", "no-transactions exits"),
              Gives(0, HasSubstr("1 of 1 point")));
}

TEST_F(Search, WaitsForAProgramThatHasFetchedCommittedRecordsAgain) {
  EXPECT_THAT(Copier("--replay kill-after@EndTxn:3", "starts-over dawdles"),
              Gives(7, HasSubstr("Records were duplicated")));
}

TEST_F(Search, GivesALookupTableWhole) {
  Write("letters", "=a\n=b\n=c\n");
  Write("table", "c=3\nb=2\na=1\n");
  EXPECT_THAT(Copier("--input table=table --key-separator = --replay kill@OffsetCommit:1",
                     "looks-up no-transactions exits"),
              Gives(7, ContainsRegex("Extra records \\(1\\):\n  out/0 offset 1 .*value '1'")));
}

TEST_F(Search, PassesKeyedInputInSeveralPartitions) {
  Write("letters", "a=1\nb=2\nc=3\nd=4\ne=5\nf=6\n");
  EXPECT_THAT(Copier("--key-separator = --topic in:3 --topic out:2 --replay kill@EndTxn:2"),
              Gives(0, HasSubstr("Not compared: the order")));
}

TEST_F(Search, JudgesAnOutsideStoreByVerify) {
  const std::string flags = "--reset ': >store' --verify 'diff letters store' --replay ";
  EXPECT_THAT(Copier(flags + "kill-after@EndTxn:2", "fills-a-store exits"),
              Gives(0, HasSubstr("1 of 1 point")));
  EXPECT_THAT(Copier(flags + "kill@EndTxn:2", "fills-a-store exits"),
              Gives(7, AllOf(HasSubstr("--verify exited with 1 after kill@EndTxn:2"),
                             HasSubstr("It printed:\n"), HasSubstr("> c\n"))));
}

}  // namespace
}  // namespace oncelog::test
