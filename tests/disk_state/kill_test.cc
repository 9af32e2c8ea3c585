// The two examples of keyed state under real SIGKILLs, with their state in memory and on disk.
// RocksDB's threads do not survive fork(), so each victim is this program run anew.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "oncelog/disk_state.h"
#include "support/example_loads.h"
#include "support/scratch.h"

namespace oncelog::test {
namespace {

namespace fs = std::filesystem;

constexpr int kRequests = 6000;  // Of each client. Enough for a store to be saved on the way.
const std::vector<std::string> kClients = {"ada", "bob", "cy", "di"};

// Each client starts over in each life, and must hear the answers that it heard before.
void Pay(Log& log, const std::shared_ptr<StateStorage>& storage) {
  const auto inbox = Must(payments::Open(log, storage));
  std::vector<std::jthread> threads;
  threads.reserve(kClients.size());
  for (const std::string& client : kClients) {
    threads.emplace_back([&] {
      for (int i = 0; i < kRequests; ++i) {
        const std::string key = client + std::to_string(i);
        if (!IsAnswerTo(i, Must(payments::Pay(*inbox, key, TransferOf(client, i))).value)) _exit(3);
      }
    });
  }
}

LogOptions OptionsOfLog(bool read_only = false) {
  return {.durability = Durability::kProcessKill, .segment_bytes = 1 << 20, .read_only = read_only};
}

void RunVictim(const std::string& app, const fs::path& directory, bool on_disk) {
  const auto log = Must(Log::Open(directory / "log", OptionsOfLog()));
  const auto storage = on_disk ? DiskState(directory / "state") : nullptr;
  if (app == "payments") return Pay(*log, storage);
  OrExit(orders::Run(*log, storage));
}

class Kills : public testing::TestWithParam<bool> {
 protected:
  // Kills it each time that `topic` has grown by about an eighth of `size`, and now and then while
  // it starts, until it finishes.
  void KillUntilDone(const char* app, const std::string& topic, Offset size) {
    std::mt19937_64 random(Seed());
    const auto watcher = Must(Log::Open(directory_ / "log", OptionsOfLog(/*read_only=*/true)));
    const auto written = [&] {
      return watcher->WatermarksOf({topic, 0}).value_or(Watermarks()).end;
    };
    int kills = 0;
    for (int status = -1; status != 0; ++kills) {
      const Offset goal =
          written() + (kills % 3 == 2 ? 0 : 1 + static_cast<Offset>(random() % (size / 4)));
      const pid_t victim = Spawn(app);
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 30'000));
      pid_t ended = 0;
      while (written() < goal && (ended = waitpid(victim, &status, WNOHANG)) == 0) usleep(200);
      if (ended == 0) {
        kill(victim, SIGKILL);
        waitpid(victim, &status, 0);
      }
      ASSERT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) << status;
    }
    EXPECT_GT(kills, 1);
  }
  std::unique_ptr<Log> Open() { return Must(Log::Open(directory_ / "log", OptionsOfLog())); }

 private:
  pid_t Spawn(const char* app) {
    const char* const words[] = {"victim", app, directory_.path().c_str(),
                                 GetParam() ? "disk" : "memory", nullptr};
    pid_t victim = 0;
    if (posix_spawn(&victim, "/proc/self/exe", nullptr, nullptr, const_cast<char**>(words),
                    environ) != 0) {
      std::abort();
    }
    return victim;
  }

  const TempDir directory_;
};

INSTANTIATE_TEST_SUITE_P(OnDisk, Kills, testing::Bool(), testing::PrintToStringParamName());

TEST_P(Kills, PaymentsExample) {
  ASSERT_OK(Open()->Close());
  KillUntilDone("payments", "debits", Offset{4} * kRequests);
  ExpectPaidOnce(*Open(), kClients, kRequests);
}

TEST_P(Kills, OrdersExample) {
  constexpr int kMinutes = 12'000;
  const OrdersLoad load(kMinutes);
  ASSERT_OK(load.Feed(*Open()));
  KillUntilDone("orders", "named-orders", Offset{6} * kMinutes);
  load.ExpectDone(*Open());
}

}  // namespace
}  // namespace oncelog::test

int main(int argc, char** argv) {
  if (argc == 4 && std::string_view(argv[0]) == "victim") {
    oncelog::test::RunVictim(argv[1], argv[2], std::string_view(argv[3]) == "disk");
    return 0;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
