// The spool example, killed again and again, with the cluster down for a while.
#ifdef ONCELOG_SPOOL

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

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
    if (posix_spawn(&pid_, program.c_str(), nullptr, nullptr, arguments.data(), environ) != 0)
      std::abort();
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
  // Each run may take `more` readings than the last, so that no early one can finish the job.
  SpoolProcess Start(std::int64_t more) {
    allowed_ = std::min(allowed_ + more, kReadings);
    return {directory_ / "spool", cluster_.address(), allowed_};
  }

  void Kill(SpoolProcess& process) {
    if (process.Kill()) {
      ++kills_;
    } else {
      EXPECT_EQ(process.status(), 0);
    }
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
      SpoolProcess process = Start(40'000);
      AwaitProgress(process);
      Kill(process);
    }
  }

  const LocalCluster cluster_{1};
  const std::unique_ptr<Backend> backend_ = cluster_.Connect();
  const TopicPartition readings_ = {"readings", 0};
  const TempDir directory_;
  std::mt19937_64 random_{Seed()};
  std::int64_t allowed_ = 0;
  int kills_ = 0;
};

TEST_F(Spool, AMillionRecordsArriveExactlyOnce) {
  KillAtWork(8);
  {
    // One instance loses the cluster and is killed; the next starts without it and rides it out.
    SpoolProcess bereft = Start(100'000);
    AwaitProgress(bereft);
    cluster_.Kill(1);
    std::this_thread::sleep_for(std::chrono::seconds(2));
    Kill(bereft);
    SpoolProcess patient = Start(200'000);
    std::this_thread::sleep_for(std::chrono::seconds(6));
    cluster_.Restart(1);
    AwaitProgress(patient);
    // Then it loses the cluster in the middle of its own work.
    cluster_.Kill(1);
    std::this_thread::sleep_for(std::chrono::seconds(6));
    cluster_.Restart(1);
    AwaitProgress(patient);
    Kill(patient);
  }
  KillAtWork(7);
  SpoolProcess last = Start(kReadings);
  ASSERT_TRUE(Eventually([&] { return last.status().has_value(); }, kSpoolLimit));
  ASSERT_EQ(last.status(), 0);

  std::int64_t arrived = 0;
  std::int64_t out_of_place = 0;
  PollToEnd(*Assigned(*backend_, {readings_}, {.max_poll_records = 10'000}),
            [&](const StoredRecord& record) {
              if (record.value != "reading " + std::to_string(arrived++)) ++out_of_place;
            });
  EXPECT_EQ(arrived, kReadings);
  EXPECT_EQ(out_of_place, 0);
  std::cout << kills_ << " kills; " << ClusterEnd() - kReadings << " aborted records and markers\n";
  EXPECT_GE(kills_, 8);
  EXPECT_GT(ClusterEnd(), kReadings + 1000) << "no kill cut a transaction short";
  EXPECT_EQ(Must(Must(Log::Open(directory_ / "spool"))->WatermarksOf(readings_)),
            (Watermarks{kReadings, kReadings, kReadings}));
}

}  // namespace
}  // namespace oncelog::test

#endif  // ONCELOG_SPOOL
