// kcat and Python's confluent-kafka as judges of the test broker.
#include "clients/fixture.h"

namespace oncelog::test {
namespace {

using Kcat = ClientTest;
using Python = ClientTest;

TEST_F(Kcat, WritesWithEachCodec) {
  // Unless they get smaller, librdkafka sends records as they are.
  const std::string value(200'000, 'x');
  Write("line", "key=" + value + "\n");
  for (const std::string codec : {"none", "gzip", "snappy", "lz4", "zstd"}) {
    const Ran ran = Run("kcat -b $broker -P -t t -K= -H name=header -d msg -z " + codec + " <line");
    EXPECT_THAT(ran.err, testing::HasSubstr(codec == "none" ? "uncompressed)" : codec + ")"));
  }
  harness::Message wanted = {"key", value};
  wanted.headers = {{"name", "header"}};
  EXPECT_TRUE(Must(harness::ReadAll(*log_, "t")) == std::vector(5, wanted));
}

TEST_F(Kcat, ReadsAtBothIsolationLevelsAndReachesTheEnd) {
  Out("echo kept | kcat -b $broker -P -t t -X transactional.id=kcat");
  ASSERT_OK(log_->transactions().Abort(Begin(*log_, "aborted")));
  const std::string read =
      "kcat -b $broker -C -t t -e -f '%o:%s ' -X fetch.wait.max.ms=10 -X isolation.level=";
  EXPECT_EQ(Out(read + "read_committed"), "0:kept ");
  Begin(*log_, "open");
  Put(*log_, "behind");
  EXPECT_EQ(Out(read + "read_committed"), "0:kept ");
  EXPECT_EQ(Out(read + "read_uncommitted"), "0:kept 2:aborted 4:open 5:behind ");
}

TEST_F(Kcat, ResumesAsAGroupAndFindsTimes) {
  ASSERT_OK(log_->CreateTopic("t"));
  const std::string read =
      "kcat -b $broker -G g -e -X auto.offset.reset=earliest -X fetch.wait.max.ms=10 t";
  Put(*log_, "a", 1000);
  EXPECT_EQ(Out(read), "a\n");
  Put(*log_, "b", 2000);
  EXPECT_EQ(Out(read), "b\n");
  EXPECT_EQ(Must(log_->CommittedOffsets("g")), (Offsets{{{"t", 0}, 2}}));
  EXPECT_EQ(Out("kcat -b $broker -Q -t t:0:1500"), "t [0] offset 1\n");
}

TEST_F(Kcat, RetryIsDoubledOnlyWithoutIdempotence) {
  for (const std::string idempotent : {"true", "false"}) {
    broker_->FailNext(Call::kAppend, Fault::kLoseAck);
    Out("echo a | kcat -b $broker -E -P -t " + idempotent + " -X enable.idempotence=" + idempotent);
  }
  EXPECT_THAT(ValuesOf("true"), testing::ElementsAre("a"));
  EXPECT_THAT(ValuesOf("false"), testing::ElementsAre("a", "a"));
}

TEST_F(Python, LoopCopiesEachRecordOnceThroughFaults) {
  std::vector<harness::Message> input;
  std::vector<std::string> wanted;
  for (int i = 0; i < 60; ++i) {
    input.emplace_back(std::to_string(i), "word" + std::to_string(i));
    wanted.push_back("WORD" + std::to_string(i));
  }
  ASSERT_OK(harness::Feed(*log_, "in", input, {.partitions = 2}));
  FailEachCallThrice();
  broker_->FailNext(Call::kCommitOffsets, Fault::kRebalance);
  broker_->FailNext(Call::kAppend, Fault::kTimeOut);
  broker_->FailNext(Call::kCommitTransaction, Fault::kFence);
  // Debian's package is for Debian's interpreter, which need not be the first in the path.
  EXPECT_EQ(Out("PATH=/usr/bin:$PATH python3 '" ONCELOG_CLIENTS "/shout.py' $broker 60"),
            "starts again\nstarts again\nstarts again\n");
  EXPECT_EQ(broker_->PendingFaults(), 0);
  EXPECT_THAT(ValuesOf("out"), testing::UnorderedElementsAreArray(wanted));
}

}  // namespace
}  // namespace oncelog::test
