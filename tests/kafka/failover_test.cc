// The settlement example, unchanged, on three brokers that are killed in turn.
#include <atomic>
#include <cstdint>
#include <iostream>
#include <thread>
#include <vector>

#include "conformance/helpers.h"
#include "kafka/cluster/cluster.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"
#include "settlement/audit.h"

namespace oncelog::test {
namespace {

constexpr std::chrono::seconds kFailoverLimit(180);

// Of partition 0. The tests' clusters keep transactions and offsets in one partition each, whose
// leaders are the coordinators.
struct Replicas {
  int leader = 0;
  int in_sync = 0;
};

Replicas ReplicasOf(const LocalCluster& local, const char* topic) {
  const auto cluster = Must(kafka::Cluster::Create({{"bootstrap.servers", local.address()}}));
  const kafka::TopicHandle handle(rd_kafka_topic_new(cluster->admin().get(), topic, nullptr));
  const auto metadata =
      cluster->admin().FetchMetadata(handle.get(), kafka::Deadline(std::chrono::seconds(5)));
  if (!metadata.ok()) return {};
  const rd_kafka_metadata_topic_t& found = (*metadata)->topics[0];
  for (const auto& partition : absl::MakeConstSpan(found.partitions, found.partition_cnt)) {
    if (partition.id == 0 && partition.leader > 0) return {partition.leader, partition.isr_cnt};
  }
  return {};
}

// An instance of the example's worker, with a connection and a thread of its own. It crawls unless
// it is hurried, so that its input lasts however long the brokers take to come back.
class SettlementWorker {
 public:
  SettlementWorker(const LocalCluster& cluster, const std::string& name)
      : backend_(cluster.Connect()) {
    ProcessorOptions options = settlement::WorkerOptions(name);
    options.max_records_per_transaction = 50;
    options.transaction_timeout = kOutlastsTheTest;
    options.on_retry = [name](const absl::Status& why) {
      std::cout << name + ": " + why.ToString() + "\n";
    };
    const auto settle = [this](const StoredRecord& record, Context& context) {
      // Even in a hurry it pauses, so that a transaction is nearly always open.
      if (!unleashed_) std::this_thread::sleep_for(Duration(handled_ < hurry_until_ ? 4 : 200));
      ++handled_;
      return settlement::Settle(record, context);
    };
    processor_ = Must(Processor::Create(*backend_, options, settle));
    thread_ = std::jthread([this] { EXPECT_OK(processor_->Run()); });
  }
  ~SettlementWorker() {
    Unleash();
    processor_->Stop();
  }

  std::int64_t handled() const { return handled_; }

  // For so many more records. Returns how many it has handled.
  std::int64_t Hurry(int records) {
    const std::int64_t before = handled_;
    hurry_until_ = before + records;
    return before;
  }
  void Unleash() { unleashed_ = true; }

 private:
  std::atomic<std::int64_t> handled_ = 0;
  std::atomic<std::int64_t> hurry_until_ = 0;
  std::atomic<bool> unleashed_ = false;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Processor> processor_;
  std::jthread thread_;
};

// Whether the group has committed all of both inputs.
bool IsSettled(Backend& backend) {
  auto committed = backend.CommittedOffsets("settlement");
  for (const char* topic : {settlement::kTransfers, settlement::kPostings}) {
    for (int i = 0; i < 4; ++i) {
      const auto marks = backend.WatermarksOf({topic, i});
      if (!committed.ok() || !marks.ok() || (*committed)[{topic, i}] != marks->end) return false;
    }
  }
  return true;
}

settlement::Findings SettleEmbedded(const std::vector<settlement::Transfer>& transfers) {
  const auto log = Must(Log::OpenInMemory());
  EXPECT_OK(settlement::Load(*log, transfers));
  EXPECT_OK(Must(Processor::Create(*log, settlement::WorkerOptions("worker"), settlement::Settle))
                ->RunUntilIdle());
  return Must(settlement::Audit(*log, transfers));
}

TEST(Failover, SettlementOutlivesALeaderAndBothCoordinators) {
  const auto transfers = settlement::MakeTransfers(6'000, 200, Seed());
  const LocalCluster cluster(3);
  const auto backend = cluster.Connect();
  ASSERT_OK(settlement::Load(*backend, transfers));
  {
    SettlementWorker one(cluster, "one");
    SettlementWorker two(cluster, "two");
    // Several transactions of each. They are still in a hurry when it returns, and a broker dies.
    const auto both_work = [&] {
      const std::int64_t one_before = one.Hurry(500);
      const std::int64_t two_before = two.Hurry(500);
      return Eventually(
          [&] { return one.handled() > one_before + 200 && two.handled() > two_before + 200; },
          kFailoverLimit);
    };
    for (const char* topic : {settlement::kLedger, "__transaction_state", "__consumer_offsets"}) {
      Replicas replicas;
      ASSERT_TRUE(Eventually([&] { return (replicas = ReplicasOf(cluster, topic)).in_sync == 3; },
                             kFailoverLimit));
      ASSERT_TRUE(both_work());
      std::cout << "killing node " << replicas.leader << ", the leader of " << topic << '\n'
                << std::flush;
      cluster.Kill(replicas.leader);
      ASSERT_TRUE(both_work()) << "on two brokers";
      cluster.Restart(replicas.leader);
    }
    one.Unleash();
    two.Unleash();
    ASSERT_TRUE(Eventually([&] { return IsSettled(*backend); }, kFailoverLimit));
  }
  const settlement::Findings findings = Must(settlement::Audit(*backend, transfers));
  EXPECT_EQ(findings.out, std::ssize(transfers));
  EXPECT_EQ(findings.duplicates, 0);
  EXPECT_TRUE(findings.clean());
  EXPECT_EQ(findings.balances, SettleEmbedded(transfers).balances);
}

}  // namespace
}  // namespace oncelog::test
