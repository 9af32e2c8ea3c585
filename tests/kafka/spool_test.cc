// The spool example, killed again and again, with the cluster down for a while.
#ifdef ONCELOG_SPOOL

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"

namespace oncelog::test {
namespace {

constexpr std::int64_t kReadings = 1'000'000;
constexpr std::chrono::seconds kSpoolLimit(180);

class SpoolProcess {
 public:
  SpoolProcess(std::string directory, std::string address, std::int64_t readings) {
    std::string program = ONCELOG_SPOOL;
    std::string count = std::to_string(readings);
    const std::array<char*, 5> arguments = {program.data(), directory.data(), address.data(),
                                            count.data(), nullptr};
    pid_ = fork();
    if (pid_ < 0) std::abort();
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // It must not outlive a test that crashes.
    execv(program.c_str(), arguments.data());
    _exit(127);
  }
  ~SpoolProcess() { Kill(); }

  // Its wait status, once it has ended.
  std::optional<int> status() {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    return status_;
  }

  // False if it had ended by itself.
  bool Kill() {
    if (!status()) kill(pid_, SIGKILL);
    Eventually([&] { return status().has_value(); });
    return status_ == SIGKILL;
  }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

class Spool : public testing::Test {
 protected:
  // Without a count it never finishes, so that a kill finds it at work however late it comes.
  SpoolProcess Start(std::int64_t readings = std::int64_t{1} << 50) {
    return {directory_ / "spool", cluster_.address(), readings};
  }

  // Counts markers and aborted records too.
  Offset ClusterEnd() const { return backend_->WatermarksOf(readings_).value_or(Watermarks()).end; }

  void AwaitProgress(SpoolProcess& process) {
    const Offset target = ClusterEnd() + 100 + static_cast<Offset>(random_() % 25'000);
    ASSERT_TRUE(
        Eventually([&] { return process.status() || ClusterEnd() >= target; }, kSpoolLimit));
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 10'000));
  }

  void KillAtWork(int times) {
    for (int i = 0; i < times && !HasFailure(); ++i) {
      SpoolProcess process = Start();
      AwaitProgress(process);
      EXPECT_TRUE(process.Kill());
    }
  }

  const LocalCluster cluster_{1};
  const std::unique_ptr<Backend> backend_ = cluster_.Connect();
  const TopicPartition readings_ = {"readings", 0};
  const TempDir directory_;
  std::mt19937_64 random_{Seed()};
};

TEST_F(Spool, AMillionRecordsArriveExactlyOnce) {
  KillAtWork(8);
  {
    // One instance loses the cluster and is killed; the next starts without it and rides it out.
    SpoolProcess bereft = Start();
    AwaitProgress(bereft);
    cluster_.Kill(1);
    std::this_thread::sleep_for(std::chrono::seconds(2));
    EXPECT_TRUE(bereft.Kill());
    SpoolProcess patient = Start();
    std::this_thread::sleep_for(std::chrono::seconds(6));
    cluster_.Restart(1);
    AwaitProgress(patient);
    // Then it loses the cluster in the middle of its own work.
    cluster_.Kill(1);
    std::this_thread::sleep_for(std::chrono::seconds(6));
    cluster_.Restart(1);
    AwaitProgress(patient);
    EXPECT_TRUE(patient.Kill());
  }
  KillAtWork(7);
  SpoolProcess last = Start(kReadings);
  ASSERT_TRUE(Eventually([&] { return last.status().has_value(); }, kSpoolLimit));
  ASSERT_EQ(last.status(), 0);

  // The runs that were killed may have taken more.
  const Watermarks spool = Must(Must(Log::Open(directory_ / "spool"))->WatermarksOf(readings_));
  EXPECT_GE(spool.end, kReadings);
  EXPECT_EQ(spool.start, spool.end) << "the spool is not empty";
  std::int64_t arrived = 0;
  std::int64_t out_of_place = 0;
  PollToEnd(*Assigned(*backend_, {readings_}, {.max_poll_records = 10'000}),
            [&](const StoredRecord& record) {
              if (record.value != "reading " + std::to_string(arrived++)) ++out_of_place;
            });
  EXPECT_EQ(arrived, spool.end);
  EXPECT_EQ(out_of_place, 0);
  std::cout << arrived << " readings; " << ClusterEnd() - arrived
            << " aborted records and markers\n";
  EXPECT_GT(ClusterEnd(), arrived + 1000) << "no kill cut a transaction short";
}

}  // namespace
}  // namespace oncelog::test

#endif  // ONCELOG_SPOOL
