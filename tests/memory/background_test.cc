// The log's own jobs and threads, when their allocations fail. They note it, and try again later.
#include <atomic>
#include <chrono>
#include <map>
#include <random>
#include <string>

#include "admin/protocol.h"
#include "base/hash_map.h"
#include "base/shortage.h"
#include "memory/shop.h"
#include "os/local_socket.h"
#include "support/eventually.h"

namespace oncelog::test {
namespace {

using std::chrono::seconds;

// Work for a checkpoint, indexes, dropping a segment and compacting another.
void LeaveWorkToDo(Log& log) {
  static const std::string incompressible = [] {
    std::minstd_rand noise;
    std::string bytes(20'000, ' ');
    for (char& byte : bytes) byte = static_cast<char>(noise());
    return bytes;
  }();
  for (int i = 0; i < 8; ++i) {
    ASSERT_OK(log.Append(i < 4 ? kOrders : kStock, {{"key", incompressible}}));
  }
  ASSERT_OK(log.Append(kStock, {{"key", "newest"}}));
  ASSERT_OK(log.Append(kOrders, {{.value = "kept"}}));
  ASSERT_OK(log.DeleteBefore(kOrders, 4));
}

void ExpectCleanable(Log& log) {
  ASSERT_OK(log.Clean());
  EXPECT_THAT(ValuesIn(log, kOrders), ElementsAre("kept"));
  EXPECT_THAT(ValuesIn(log, kStock), ElementsAre("newest"));
}

TEST(JobsWithoutMemory, LeaveTheLogWritableAndWhole) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    LeaveWorkToDo(*shop.log);
    shop.clock->Advance(seconds(1));
    const absl::Status status = trial.Starve([&] { return shop.log->Maintain().status(); });
    if (!status.ok()) EXPECT_ERROR(status, kUnavailable, "memory");
    ExpectCleanable(*shop.log);
    shop.KillAndReopen();
    ExpectCleanable(*shop.log);
  });
}

TEST(JobsWithoutMemory, RunAgainLater) {
  Shop shop(Durability::kPowerLoss);
  LeaveWorkToDo(*shop.log);
  TransactionManager& manager = shop.log->transactions();
  ASSERT_OK(manager.Begin(Must(manager.Init("hangs", {seconds(1)}))));
  const std::int64_t bytes = Must(shop.log->Stats()).journal_bytes;
  shop.clock->Advance(seconds(1));
  EXPECT_ERROR(Trial({}).Starve([&] { return shop.log->Maintain(); }), kUnavailable);
  EXPECT_GT(Must(shop.log->Stats()).background_errors, 0);

  shop.clock->Advance(seconds(1));
  EXPECT_OK(shop.log->Maintain());
  EXPECT_TRUE(manager.ListOpen().empty());
  EXPECT_LT(Must(shop.log->Stats()).journal_bytes, bytes / 2);
}

TEST(JobsWithoutMemory, KeysThatDoNotFitKeepNoDeletedSegment) {
  Shop shop(Durability::kProcessKill);
  const std::string filler(60'000, 'f');
  for (int i = 0; i < 20; ++i) ASSERT_OK(shop.log->Append(kOrders, {{.value = filler}}));
  ASSERT_OK(shop.log->DeleteBefore(kOrders, 20));
  for (int i = 0; i < 200; ++i) {
    RecordBatch batch;
    for (int key = 0; key < 500; ++key) batch.Add({std::to_string(i * 500 + key), ""});
    ASSERT_OK(shop.log->Append(kStock, batch));
  }
  const std::int64_t bytes = Must(shop.log->Stats()).journal_bytes;
  EXPECT_ERROR(Trial({.least_bytes = 2 << 20}).Starve([&] { return shop.log->Clean(); }),
               kUnavailable, "memory");
  EXPECT_LT(Must(shop.log->Stats()).journal_bytes, bytes - 1'000'000);
  EXPECT_OK(shop.log->Clean());
}

TEST(JobsWithoutMemory, AdminSocketAnswersTrulyOrNotAtAllAndGoesOn) {
  const std::string request = Must(admin::EncodeRequest(admin::CreateTopic{"new"}));
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    shop.options.admin_socket = true;
    shop.KillAndReopen();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the test fails by the exception.
    const auto client = Must(os::LocalSocket::Connect(shop.path, admin::kSocketName)).value();
    ASSERT_TRUE(client.Send(request));
    trial.Starve([&] { return shop.log->Maintain().status(); }).IgnoreError();
    std::string heard;
    ASSERT_TRUE(Eventually([&] {
      shop.log->Maintain().IgnoreError();
      return !client.Receive(heard, admin::kMostMessageBytes);
    }));
    const std::string done = admin::EncodeReply(LogStats());
    shop.KillAndReopen();
    if (heard == done + done) EXPECT_OK(shop.log->OptionsOf("new"));
    if (Famine::refused() == 0) EXPECT_EQ(heard, done + done);
  });
}

TEST(ThreadsWithoutMemory, DoNotEndTheHost) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    SCOPED_TRACE(durability);
    Shop shop(durability);
    ASSERT_OK(shop.log->Close());
    shop.log = Must(Log::Open(shop.path, {.durability = durability, .segment_bytes = 64 << 10}));
    LeaveWorkToDo(*shop.log);
    ASSERT_OK(shop.log->Sync());
    ASSERT_OK(shop.log->CreateTopic("late"));
    std::atomic<int> delivered = 0;
    const auto producer = Must(shop.log->NewProducer(
        {.linger = Duration(1),
         .on_delivery = [&](auto&, const auto& offset) { delivered += offset.ok() ? 1 : -1; }}));
    {
      const Famine famine({.other_threads = true});
      ASSERT_OK(producer->Send("late", {.value = "lingers"}));
      TransactionManager& manager = shop.log->transactions();
      ASSERT_OK(manager.Begin(Must(manager.Init("hangs", {Duration(1)}))));
      EXPECT_TRUE(Eventually([&] { return Must(shop.log->Stats()).background_errors >= 3; }));
    }
    EXPECT_TRUE(Eventually([&] { return delivered == 1; }));
    EXPECT_TRUE(Eventually([&] { return shop.log->transactions().ListOpen().empty(); }));
    ExpectCleanable(*shop.log);
  }
}

TEST(ThreadsWithoutMemory, ThatCannotStartRefuseTheOpeningForNow) {
  const TempDir directory;
  {
    const NoRoomForThreads no_room;
    EXPECT_ERROR(Log::Open(directory / "log"), kUnavailable, "background_threads");
  }
  EXPECT_OK(Log::Open(directory / "log"));
}

TEST(HashMapWithoutMemory, KeepsItsEntries) {
  std::mt19937_64 dice(Seed());
  HashMap<std::uint64_t, int> map;
  std::map<std::uint64_t, int> model;
  for (int step = 0; step < 30'000; ++step) {
    const std::uint64_t key = dice() % (step < 10'000 ? 50 : 5000);
    if (dice() % 3 == 0) {
      ASSERT_EQ(map.erase(key), model.erase(key));
    } else if (Trial({}).Starve([&] { return HadMemoryFor([&] { map[key] = step; }); })) {
      model[key] = step;
    } else {
      ASSERT_EQ((std::map<std::uint64_t, int>(map.begin(), map.end())), model);
      map[key] = model[key] = step;
    }
  }
  EXPECT_EQ((std::map<std::uint64_t, int>(map.begin(), map.end())), model);
}

}  // namespace
}  // namespace oncelog::test
