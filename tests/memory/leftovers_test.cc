// What a call leaves behind when it has run out of memory.
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "memory/shop.h"
#include "oncelog/inspect.h"

namespace oncelog::test {
namespace {

int MappingsUnder(const std::string& path) {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find(path) != std::string::npos;
  return count;
}

TEST(Leftovers, SegmentThatWasNotStartedHidesNoLaterRecord) {
  const std::string large(70'000, 'l');  // It needs a segment of its own.
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const absl::Status status =
        trial.Starve([&] { return shop.log->Append(kOrders, {{.value = large}}).status(); });
    if (ErrorOf(status) != Error::kUnavailable) return;
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "paid"}}));
    ASSERT_OK(shop.log->Sync());
    internal::LogAccess::Kill(*shop.log);
    for (const Damage& damage : Must(VerifyLog(shop.path)).damage) {
      ADD_FAILURE() << damage.file << ": " << damage.description;
    }
    ASSERT_OK(SalvageLog(shop.path, shop.directory / "copy"));
    const auto copy = Must(Log::Open(shop.directory / "copy"));
    EXPECT_THAT(ValuesIn(*copy, kOrders), ElementsAre("paid"));
  });
}

TEST(Leftovers, FollowerGoesOnPastASegmentThatWasNotStarted) {
  const std::string large(70'000, 'l');
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const auto follower = Must(Log::Open(shop.path, {.read_only = true}));
    const absl::Status status =
        trial.Starve([&] { return shop.log->Append(kOrders, {{.value = large}}).status(); });
    if (ErrorOf(status) != Error::kUnavailable) return;
    EXPECT_THAT(ValuesIn(*follower, kOrders), ElementsAre());
    ASSERT_OK(shop.log->Append(kOrders, {{.value = large}}));
    EXPECT_THAT(ValuesIn(*follower, kOrders), ElementsAre(large));
  });
}

TEST(Leftovers, FollowerWaitsAgainAfterAWaitThatFailedAndThenUnmapsAll) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    ASSERT_OK(shop.log->Sync());
    const auto follower = Must(Log::Open(shop.path, {.read_only = true}));
    const auto consumer = Must(follower->NewConsumer());
    ASSERT_OK(consumer->Assign({kOrders}));
    {
      Records records;
      trial.Starve([&] { return consumer->Poll(Duration(1), records); }).IgnoreError();
      EXPECT_OK(consumer->Poll(Duration(1), records));
    }
    ASSERT_OK(follower->Close());
    shop.log.reset();
    EXPECT_EQ(MappingsUnder(shop.path), 0);
  });
}

TEST(Leftovers, NoMappingOutlivesTheLog) {
  const std::string large(70'000, 'l');
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    trial.Starve([&] { return shop.log->Append(kOrders, {{.value = large}}); }).IgnoreError();
    shop.log.reset();
    EXPECT_EQ(MappingsUnder(shop.path), 0);
  });
}

TEST(Leftovers, RefusedBackupCanBeRepeated) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const std::filesystem::path target = shop.directory / "copy";
    if (trial.Starve([&] { return shop.log->Backup(target); }).ok()) return;
    EXPECT_OK(shop.log->Backup(target));
  });
}

TEST(Leftovers, RefusedSalvageCanBeRepeated) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "paid"}}));
    ASSERT_OK(shop.log->Close());
    const std::filesystem::path source = shop.path;
    const std::filesystem::path target = shop.directory / "copy";
    if (trial.Starve([&] { return SalvageLog(source, target).ok(); })) return;
    EXPECT_OK(SalvageLog(source, target));
  });
}

TEST(Leftovers, RefusedCleaningKeepsNoSecondCopyOfASegment) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    ASSERT_OK(shop.log->Append(kStock, {{"key", "old"}}));
    ASSERT_OK(shop.log->Append(kStock, {{"key", "new"}}));
    trial.Starve([&] { return shop.log->Clean(); }).IgnoreError();
    if (!shop.log->Sync().ok()) return;  // Reopening removes all that is not listed.
    ASSERT_OK(shop.log->Clean());
    std::set<std::string> bases;
    for (const auto& file : std::filesystem::directory_iterator(shop.path)) {
      if (file.path().extension() != ".segment") continue;
      EXPECT_TRUE(bases.insert(file.path().filename().string().substr(0, 20)).second) << file;
    }
  });
}

TEST(Leftovers, AsyncCallOvertakesNoneUnlessItIsRefused) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const ProducerIdentity producer = Must(shop.log->InitProducer());
    struct {
      int asked = 0;
      int answered = 0;
      int last_served = -1;
    } calls;
    // Each callback is small enough to be passed without an allocation.
    const auto in_turn = [&] {
      return [&calls, turn = calls.asked++](const auto& result) {
        const Spared spared;
        ++calls.answered;
        if (!result.ok()) return;
        EXPECT_LT(std::exchange(calls.last_served, turn), turn);
      };
    };
    for (int i = 0; i < 16; ++i) {  // They fill the queue's first allocation.
      shop.log->AppendAsync(producer, kOrders, i, {{.value = "early"}}, in_turn());
    }
    trial.Starve([&] {
      shop.log->AppendAsync(producer, kOrders, 16, {{.value = "late"}}, in_turn());
      shop.log->NextSequenceAsync(producer, kOrders, in_turn());
      shop.log->InitProducerAsync("named", in_turn());
    });
    shop.log.reset();
    EXPECT_EQ(calls.answered, calls.asked);
  });
}

TEST(Leftovers, MemberWhosePollWasRefusedIsStillEvicted) {
  Shop shop(Durability::kProcessKill);
  const auto stuck = Must(shop.log->NewConsumer(
      {.group = "g", .on_assignment = [](const auto&) { throw std::bad_alloc(); }}));
  ASSERT_OK(stuck->Subscribe({kOrders.topic}));
  Records records;
  EXPECT_ERROR(stuck->Poll(Duration(0), records), kUnavailable, "memory");
  shop.clock->Advance(std::chrono::hours(1));
  ASSERT_OK(shop.log->Maintain());

  ASSERT_OK(shop.log->Append(kOrders, {{.value = "order"}}));
  const auto heir = Must(shop.log->NewConsumer({.group = "g"}));
  ASSERT_OK(heir->Subscribe({kOrders.topic}));
  ASSERT_OK(heir->Poll(Duration(0), records));
  EXPECT_EQ(records.size(), 1U);
}

TEST(Leftovers, RefusedDeleteTopicAbortsNothing) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    TransactionManager& manager = shop.log->transactions();
    std::vector<TransactionId> writers;
    for (const char* till : {"first", "second"}) {
      writers.push_back(Must(manager.Begin(Must(manager.Init(till)))));
      ASSERT_OK(manager.Append(writers.back(), kOrders, 0, {{.value = "order"}}));
    }
    const absl::Status status = trial.Starve([&] { return shop.log->DeleteTopic(kOrders.topic); });
    if (ErrorOf(status) != Error::kUnavailable) return;
    for (const TransactionId id : writers) EXPECT_OK(manager.Commit(id));
  });
}

// Repeats `step` while allocations of 1 KiB fail. It is given the memory after each refusal.
void ExpectOnlyRefusals(const std::function<absl::Status()>& step) {
  int refusals = 0;
  for (int i = 0; i < 300; ++i) {
    const absl::Status status = Trial({.least_bytes = 1024}).Starve(step);
    if (status.ok()) continue;
    ASSERT_EQ(ErrorOf(status), Error::kUnavailable) << "at step " << i << ": " << status;
    ++refusals;
    ASSERT_OK(step());
  }
  EXPECT_GT(refusals, 0);
}

TEST(Leftovers, RoutineTransactionsDoNotStopTheLog) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    Shop shop(durability);
    TransactionManager& manager = shop.log->transactions();
    const ProducerIdentity producer = Must(manager.Init("till"));
    std::optional<TransactionId> id;
    const auto transact = [&]() -> absl::Status {
      if (!id) {
        ASSIGN_OR_RETURN(id, manager.Begin(producer));
      }
      RETURN_IF_ERROR(manager.Append(*id, kOrders, 0, {{.value = "order"}}).status());
      RETURN_IF_ERROR(manager.Commit(*id));
      id.reset();
      return absl::OkStatus();
    };
    ASSERT_OK(transact());
    ExpectOnlyRefusals(transact);
    EXPECT_EQ(ValuesIn(*shop.log, kOrders).size(), 301U);
  }
}

TEST(Leftovers, GrowingIndexDoesNotStopTheLog) {
  for (const int partitions : {2, 280}) {  // Many runs of each, or many partitions.
    Shop shop(Durability::kProcessKill);
    shop.options.segment_bytes = 8 << 20;
    shop.KillAndReopen();
    ASSERT_OK(shop.log->CreateTopic("wide", {.partitions = partitions}));
    const std::string value(3000, 'v');  // More than a run may skip.
    int stored = 0;
    ExpectOnlyRefusals([&] {
      RETURN_IF_ERROR(shop.log->Append({"wide", stored % partitions}, {{.value = value}}).status());
      ++stored;
      return absl::OkStatus();
    });
    EXPECT_EQ(std::ssize(ValuesIn(*shop.log, {"wide", 0})), (stored - 1) / partitions + 1);
  }
}

}  // namespace
}  // namespace oncelog::test
