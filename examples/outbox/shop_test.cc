// The outbox, with a crash at each step.
#include "shop.h"

#include <gtest/gtest.h>
#include <oncelog/harness.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <string>

#include "failing_syncs.h"

namespace outbox {
namespace {

using oncelog::Log;
using oncelog::harness::Call;
using oncelog::harness::Fault;

// The database outlives the simulated crashes, as its file would.
class Outbox : public testing::Test {
 protected:
  Outbox() { NewDatabase(); }
  ~Outbox() override { sqlite3_close(db_); }

  void NewDatabase(const std::string& path = ":memory:") {
    sqlite3_close(db_);
    sqlite3_open(path.c_str(), &db_);
  }
  bool HasRow(const std::string& item) {
    return Sql(db_, "SELECT 1 FROM orders WHERE item = ?1", item).value();
  }
  static std::string Events(Log& log) {
    const auto events = oncelog::harness::ReadAll(log, "orders").value();
    std::string items;
    for (const auto& event : events) items += *event.value + ";";
    return items;
  }

  sqlite3* db_ = nullptr;
};

TEST_F(Outbox, RowAndEventAgreeAfterACrashAtEachStep) {
  const struct {
    Call call;
    Fault fault;
    bool ordered;
  } steps[] = {
      {Call::kBeginTransaction, Fault::kPowerCut, false},
      {Call::kAppend, Fault::kPowerCut, false},
      {Call::kPrepareTransaction, Fault::kPowerCut, false},
      {Call::kPrepareTransaction, Fault::kKillAfter, false},  // Just before SQLite's commit.
      {Call::kCommitTransaction, Fault::kPowerCut, true},     // Just after it.
      {Call::kCommitTransaction, Fault::kPowerCutInDisk, true},
      {Call::kCommitTransaction, Fault::kKillAfter, true},
  };
  for (const auto& [call, fault, ordered] : steps) {
    NewDatabase();
    oncelog::harness::Simulation simulation;
    Shop shop(simulation.log(), db_);
    ASSERT_EQ(shop.Start(), absl::OkStatus());
    simulation.FailNext(call, fault);
    EXPECT_NE(shop.Order("kettle"), absl::OkStatus());

    ASSERT_EQ(simulation.Restart(), absl::OkStatus());
    simulation.Advance(std::chrono::hours(1));
    ASSERT_EQ(shop.Start(), absl::OkStatus());
    ASSERT_EQ(shop.Order("lamp"), absl::OkStatus());
    EXPECT_EQ(HasRow("kettle"), ordered) << fault << " at " << call;
    EXPECT_EQ(Events(simulation.log()), ordered ? "kettle;lamp;" : "lamp;") << fault << call;
  }
}

TEST_F(Outbox, RowThatSqliteRefusesHasNoEvent) {
  oncelog::harness::Simulation simulation;
  Shop shop(simulation.log(), db_);
  ASSERT_EQ(shop.Start(), absl::OkStatus());
  EXPECT_EQ(shop.Order("kettle"), absl::OkStatus());
  EXPECT_EQ(shop.Order("kettle"), absl::AbortedError("constraint failed"));
  EXPECT_EQ(shop.Order("lamp"), absl::OkStatus());
  EXPECT_EQ(Events(simulation.log()), "kettle;lamp;");
}

// SQLite hides the row of a commit whose sync failed, and finds it again when it recovers.
TEST_F(Outbox, RowAndEventAgreeAfterACommitThatFailedAndSurvived) {
  namespace fs = std::filesystem;
  const fs::path top = fs::path(testing::TempDir()) / ("outbox-" + std::to_string(getpid()));
  for (const int failures : {1, 100}) {
    fs::create_directories(top / "live");
    NewDatabase(top / "live/db");
    ASSERT_EQ(Sql(db_, "PRAGMA journal_mode = WAL").status(), absl::OkStatus());
    oncelog::harness::Simulation simulation;
    Shop before(simulation.log(), db_);
    ASSERT_EQ(before.Start(), absl::OkStatus());
    {
      const FailingSyncs disk(db_, failures);
      EXPECT_EQ(before.Order("kettle"), absl::AbortedError("disk I/O error"));
    }

    fs::copy(top / "live", top / "crashed");  // The files, as a crash leaves them.
    NewDatabase(top / "crashed/db");
    ASSERT_EQ(Shop(simulation.log(), db_).Start(), absl::OkStatus());
    EXPECT_EQ(Events(simulation.log()), HasRow("kettle") ? "kettle;" : "") << failures;
    EXPECT_TRUE(simulation.log().transactions().ListOpen().empty());
    NewDatabase();
    fs::remove_all(top);
  }
}

TEST_F(Outbox, RefusesALogThatIsOlderThanTheDatabase) {
  oncelog::harness::Simulation original;
  Shop before(original.log(), db_);
  ASSERT_EQ(before.Start(), absl::OkStatus());
  ASSERT_EQ(before.Order("kettle"), absl::OkStatus());

  oncelog::harness::Simulation restored;
  Shop after(restored.log(), db_);
  const absl::Status started = after.Start();
  if (started.ok()) after.Order("lamp").IgnoreError();
  EXPECT_EQ(started.code(), absl::StatusCode::kDataLoss);
  EXPECT_EQ(Events(restored.log()), HasRow("lamp") ? "lamp;" : "");
}

TEST_F(Outbox, IsExactlyOnceUnderEveryFault) {
  oncelog::harness::Scenario scenario;
  scenario.setup = [&](Log&) {
    NewDatabase();
    return absl::OkStatus();
  };
  scenario.app = [&](Log& log) {
    Shop shop(log, db_);
    TRY(shop.Start());
    for (const char* item : {"kettle", "lamp"}) {
      if (!HasRow(item)) TRY(shop.Order(item));
    }
    return absl::OkStatus();
  };
  // Only one shop may run at a time.
  const auto report = CheckExactlyOnce(scenario, {.skip = {oncelog::harness::Fault::kZombie}});
  EXPECT_EQ(report.finding, oncelog::harness::Finding::kNone) << report;
}

}  // namespace
}  // namespace outbox
