// Kafka's Java client, its TransactionalMessageCopier and Kafka Streams as judges of the test
// broker.
#include <random>

#include "clients/fixture.h"
#include "conformance/helpers.h"
#include "kafka/local_cluster.h"

namespace oncelog::test {
namespace {

class Java : public ClientTest {
 protected:
  ~Java() override { Kill(); }

  static std::string Command(const std::string& arguments) {
    return "exec java -ea -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData "
           "-Djava.io.tmpdir=\"$PWD\" -Dorg.slf4j.simpleLogger.defaultLogLevel=error "
           "-cp \"$('" ONCELOG_CLIENTS "/../jars.sh' '" ONCELOG_CLIENTS "/pom.xml')\" " +
           arguments;
  }
  static std::string Source(const std::string& name) {
    return "'" ONCELOG_CLIENTS "/" + name + ".java' ";
  }

  void Launch(const std::string& arguments) { app_ = Start(Command(arguments) + " >app.log 2>&1"); }

  void Kill() {
    if (app_ == 0) return;
    kill(app_, SIGKILL);
    ExitCodeOf(std::exchange(app_, 0));
  }

  testing::AssertionResult Reaches(const std::function<bool()>& condition) {
    if (Eventually(condition)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << Read("app.log");
  }

  bool InTransaction() { return !log_->transactions().ListOpen().empty(); }

  void ExpectClientPasses(const std::string& address) {
    const Ran ran = Run(Command(Source("Client") + address + " " + Unique("java")));
    EXPECT_EQ(ran.out, "all is as expected\n") << ran.err;
  }

 private:
  pid_t app_ = 0;
};

TEST_F(Java, SchemasAgreeWithEveryVersionThatIsOffered) {
  ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
  EXPECT_GT(std::stoi(Out(Command(Source("Versions") + "$broker"))), 90);
}

TEST_F(Java, ClientFindsWhatItExpects) { ExpectClientPasses(broker_->address()); }
TEST_F(Java, ClientExpectsWhatKafkaDoes) { ExpectClientPasses(LocalCluster::Shared().address()); }

TEST_F(Java, CopierLosesAndDoublesNothingUnderKills) {
  constexpr int kForEachLife = 3000;
  std::mt19937_64 random(Seed());
  std::vector<std::string> wanted;
  const auto copied = [&] { return Must(log_->CommittedOffsets("copiers"))[{"in", 0}]; };
  const std::string copier =
      "org.apache.kafka.tools.TransactionalMessageCopier --broker-list $broker --input-topic in "
      "--input-partition 0 --output-topic out --transactional-id copier --consumer-group copiers "
      "--transaction-size 50 --enable-random-aborts --use-group-metadata";
  ASSERT_OK(log_->CreateTopic("out"));
  FailEachCallThrice();
  for (int killed_in_transaction = 0; killed_in_transaction < 4;) {
    ASSERT_LT(wanted.size(), 40U * kForEachLife) << "the kills keep missing its transactions";
    std::vector<harness::Message> more;
    for (int i = 0; i < kForEachLife; ++i) {
      more.emplace_back(wanted.emplace_back(std::to_string(wanted.size())));
    }
    ASSERT_OK(harness::Feed(*log_, "in", more));
    const Offset goal = copied() + 1 + static_cast<Offset>(random() % (kForEachLife / 2));
    broker_->FailNext(Call::kCommitTransaction, Fault::kKillAfter);
    Launch(copier);
    ASSERT_TRUE(Reaches(
        [&] { return copied() >= goal && (InTransaction() || copied() == std::ssize(wanted)); }));
    Kill();
    killed_in_transaction += InTransaction() ? 1 : 0;
    // It reads its offset before it takes its id, so a pending one would hold it up until a
    // timeout.
    if (!log_->transactions().StableOffsets("copiers").ok()) {
      ASSERT_OK(log_->transactions().Init("copier"));
    }
  }
  Out(Command(copier));
  EXPECT_TRUE(ValuesOf("out") == wanted);
  EXPECT_EQ(broker_->PendingFaults(), 0);
}

TEST_F(Java, StreamsCountsExactlyOnceThroughFaultsAKillAndTheLossOfItsState) {
  constexpr int kViews = 600;
  std::map<std::string, std::vector<std::string>> wanted;
  const auto feed = [&](int first, int last) {
    std::vector<harness::Message> views;
    for (int i = first; i < last; ++i) {
      const std::string page = "page" + std::to_string(i % 7);
      const int time = i * 7919 % kViews * 300;  // Out of order, over three windows.
      views.emplace_back("user" + std::to_string(i), page).timestamp = Timestamp(Duration(time));
      auto& counts = wanted[page + "@" + std::to_string(time / 60'000 * 60'000)];
      counts.push_back(std::to_string(counts.size() + 1));
    }
    ASSERT_OK(harness::Feed(*log_, "views", views, {.partitions = 2}));
  };
  const auto counted = [&] { return std::ssize(ValuesOf("counts")); };
  ASSERT_OK(log_->CreateTopic("counts", {.partitions = 2}));

  feed(0, 200);
  FailEachCallThrice();
  broker_->FailNext(Call::kCommitOffsets, Fault::kRebalance);
  broker_->FailNext(Call::kAppend, Fault::kTimeOut);
  Launch(Source("PageViews") + "$broker first");
  ASSERT_TRUE(Reaches([&] { return counted() >= 200 && broker_->PendingFaults() == 0; }));
  feed(200, 400);
  ASSERT_TRUE(Reaches([&] { return InTransaction() || counted() >= 400; }));
  Kill();
  feed(400, kViews);
  Launch(Source("PageViews") + "$broker second");
  ASSERT_TRUE(Reaches([&] { return counted() >= kViews && !InTransaction(); }));

  std::map<std::string, std::vector<std::string>> seen;
  for (const auto& count : Must(harness::ReadAll(*log_, "counts"))) {
    seen[*count.key].push_back(*count.value);
  }
  EXPECT_EQ(seen, wanted);
  EXPECT_THAT(Must(log_->ListTopics()),
              testing::Contains(testing::Key(testing::EndsWith("-repartition"))));
  EXPECT_THAT(Must(log_->ListBookmarks()), testing::Not(testing::IsEmpty()));  // Its stream time.
}

}  // namespace
}  // namespace oncelog::test
