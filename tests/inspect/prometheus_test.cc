// Dashboards and alerts depend on each metric's name, type and unit.
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "oncelog/stats.h"

namespace oncelog::test {
namespace {

using testing::HasSubstr;

TEST(Prometheus, EachStatisticHasItsMetric) {
  const std::string text = ToPrometheus({.appends = 1,
                                         .records_appended = 2,
                                         .duplicates_dropped = 3,
                                         .commits = 4,
                                         .aborts = 5,
                                         .syncs = {.longest = std::chrono::microseconds(6)},
                                         .bytes_written = 7,
                                         .bytes_rewritten = 8,
                                         .bytes_dropped_in_recovery = 9,
                                         .background_errors = 10,
                                         .topics = 11,
                                         .partitions = 12,
                                         .producers = 13,
                                         .transactional_ids = 14,
                                         .open_transactions = 15,
                                         .oldest_open_transaction = Duration(16'500),
                                         .segments = 17,
                                         .journal_bytes = 18,
                                         .disk_bytes = 19,
                                         .reserve_bytes = 20});
  const struct {
    std::string name, type, value;
  } metrics[] = {{"appends_total", "counter", "1"},
                 {"records_appended_total", "counter", "2"},
                 {"duplicates_dropped_total", "counter", "3"},
                 {"commits_total", "counter", "4"},
                 {"aborts_total", "counter", "5"},
                 {"longest_sync_seconds", "gauge", "0.000006"},
                 {"written_bytes_total", "counter", "7"},
                 {"rewritten_bytes_total", "counter", "8"},
                 {"recovery_dropped_bytes", "gauge", "9"},
                 {"background_errors_total", "counter", "10"},
                 {"topics", "gauge", "11"},
                 {"partitions", "gauge", "12"},
                 {"producers", "gauge", "13"},
                 {"transactional_ids", "gauge", "14"},
                 {"open_transactions", "gauge", "15"},
                 {"oldest_open_transaction_seconds", "gauge", "16.500000"},
                 {"segments", "gauge", "17"},
                 {"journal_bytes", "gauge", "18"},
                 {"disk_bytes", "gauge", "19"},
                 {"reserve_bytes", "gauge", "20"}};
  for (const auto& [name, type, value] : metrics) {
    EXPECT_THAT(text, HasSubstr("\n# TYPE oncelog_" + name + " " + type + "\noncelog_" + name +
                                " " + value + "\n"));
  }
}

TEST(Prometheus, SyncsAreACumulativeHistogram) {
  Latencies syncs = {.buckets = {1, 0, 2}, .count = 7, .total = std::chrono::seconds(200)};
  syncs.buckets.back() = 4;
  const std::vector<std::string> lines = absl::StrSplit(ToPrometheus({.syncs = syncs}), '\n');
  EXPECT_THAT(lines, testing::IsSupersetOf({"# TYPE oncelog_sync_seconds histogram",
                                            R"(oncelog_sync_seconds_bucket{le="0.000002"} 1)",
                                            R"(oncelog_sync_seconds_bucket{le="0.000004"} 3)",
                                            R"(oncelog_sync_seconds_bucket{le="16.777216"} 3)",
                                            R"(oncelog_sync_seconds_bucket{le="+Inf"} 7)",
                                            "oncelog_sync_seconds_sum 200.000000",
                                            "oncelog_sync_seconds_count 7"}));
}

TEST(Prometheus, AnyNameMakesAValidLabel) {
  LogStats stats;
  stats.lag["a\"\\%\n\xff"][{"t", 2}] = 3;
  EXPECT_THAT(ToPrometheus(stats),
              HasSubstr("# TYPE oncelog_group_lag gauge\n"
                        R"(oncelog_group_lag{group="a\"\\%25%0A%FF",topic="t",partition="2"} 3)"));
}

}  // namespace
}  // namespace oncelog::test
