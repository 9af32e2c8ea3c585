// A log to run out of memory on, and a loop that makes each allocation fail in turn.
#ifndef ONCELOG_TESTS_MEMORY_SHOP_H_
#define ONCELOG_TESTS_MEMORY_SHOP_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "embedded/log_access.h"
#include "gmock/gmock.h"
#include "harness/sim_clock.h"
#include "memory/famine.h"
#include "oncelog/oncelog.h"
#include "support/scale.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {

using Values = std::vector<std::string>;
using testing::ElementsAre;

inline const TopicPartition kOrders = {"orders", 0};
inline const TopicPartition kStock = {"stock", 0};  // Compacted.

inline Values ValuesIn(Log& log, const TopicPartition& partition) {
  Values values;
  Records records;
  Offset next = Must(log.WatermarksOf(partition)).start;
  do {
    next = Must(log.Read(partition, next, records));
    for (const StoredRecord& record : records) values.emplace_back(record.value.value_or(""));
  } while (!records.empty());
  return values;
}

// A log on real files, since a simulated disk would need memory of its own.
struct Shop {
  explicit Shop(Durability durability) {
    options.durability = durability;
    log = Must(Open());
    EXPECT_OK(log->CreateTopic(kOrders.topic));
    EXPECT_OK(log->CreateTopic(kStock.topic, {.compact = true, .compression = Compression::kZstd}));
  }

  absl::StatusOr<std::unique_ptr<Log>> Open() const {
    return internal::LogAccess::Open(environment, path, options);
  }
  void KillAndReopen() {
    if (log != nullptr) internal::LogAccess::Kill(*log);
    log = Must(Open());
  }

  // Syncs cost nothing there, and these tests make many thousands.
  TempDir directory{std::filesystem::exists("/dev/shm") ? "/dev/shm"
                                                        : std::filesystem::temp_directory_path()};
  std::string path = directory / "log";
  std::shared_ptr<harness::SimClock> clock = std::make_shared<harness::SimClock>();
  engine::Environment environment = {os::PosixFileSystem(), clock};
  LogOptions options = {.segment_bytes = 64 << 10, .background_threads = false};
  std::unique_ptr<Log> log;
};

// One run of a test in which memory runs out at a given allocation.
class Trial {
 public:
  explicit Trial(const Famine::Terms& terms) : terms_(terms) {}

  // Makes the calls of `work` short of memory. They must build their arguments beforehand.
  template <typename Work>
  auto Starve(const Work& work) {
    const Famine famine(terms_);
    return work();
  }

 private:
  const Famine::Terms terms_;
};

// Runs `test` in both durabilities with each allocation failing in turn: alone, and together with
// all those after it. A slow build tries each durability in only one of those ways.
inline void AtEachAllocation(const std::function<void(Shop&, Trial&)>& test) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    for (const bool once : {true, false}) {
      if (kSlowBuild && once != (durability == Durability::kProcessKill)) continue;
      std::int64_t after = 0;
      do {
        SCOPED_TRACE(testing::Message()
                     << durability << (once ? ", only" : ", from") << " allocation " << after);
        Shop shop(durability);
        Trial trial({.after = after++, .once = once});
        test(shop, trial);
        if (testing::Test::HasFailure()) return;
      } while (Famine::refused() > 0);
      EXPECT_GT(after, 1) << "no allocation was refused";
    }
  }
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_MEMORY_SHOP_H_
