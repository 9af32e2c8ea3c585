// The sink, under every fault that the harness knows.
#include <gtest/gtest.h>
#include <oncelog/harness.h>

#include <memory>
#include <string>

#include "sqlite_sink.h"

namespace sink {
namespace {

TEST(SqliteSink, IsExactlyOnceUnderEveryFault) {
  // The database outlives the simulated crashes, as its file would.
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> db(nullptr, sqlite3_close);
  oncelog::harness::Scenario scenario;
  scenario.setup = [&](oncelog::Log& log) {
    sqlite3* fresh = nullptr;
    sqlite3_open(":memory:", &fresh);
    db.reset(fresh);
    return oncelog::harness::Feed(
        log, "orders", {{"ada", "kettle"}, {"bob", "lamp"}, {"cy", "rug"}, {"ada", "tea"}},
        {.partitions = 2});
  };
  scenario.app = [&](oncelog::Log& log) {
    const auto sink =
        NewSink(log, db.get(), {.topics = {"orders"}, .max_records_per_transaction = 1});
    return sink.ok() ? (*sink)->RunUntilIdle() : sink.status();
  };
  scenario.verify = [&](oncelog::Log&) {
    Statement all(db.get(),
                  "SELECT group_concat(value) FROM (SELECT * FROM records ORDER BY value)");
    TRY(all.Run());
    return all.result() == "kettle,lamp,rug,tea" ? absl::OkStatus()
                                                 : absl::DataLossError(all.result());
  };
  const auto report = CheckExactlyOnce(scenario);
  EXPECT_EQ(report.finding, oncelog::harness::Finding::kNone) << report;
  EXPECT_GT(report.runs, 100);
}

}  // namespace
}  // namespace sink
