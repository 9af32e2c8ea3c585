// What a Log reports about itself.
#ifndef ONCELOG_STATS_H_
#define ONCELOG_STATS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog {

// How long something took, each time.
struct Latencies {
  // buckets[i] counts those under 2^i microseconds and in no earlier bucket; the last has the rest.
  std::array<std::int64_t, 26> buckets = {};
  std::int64_t count = 0;
  std::chrono::microseconds total = {};
  std::chrono::microseconds longest = {};
};

struct LogStats {
  // Counted since this Log was opened, so 0 on a read-only one.
  std::int64_t appends = 0;  // Batches.
  std::int64_t records_appended = 0;
  std::int64_t duplicates_dropped = 0;  // Batches.
  std::int64_t commits = 0;
  std::int64_t aborts = 0;
  Latencies syncs = {};
  std::int64_t bytes_written = 0;    // To the journal.
  std::int64_t bytes_rewritten = 0;  // By cleaning.
  std::int64_t bytes_dropped_in_recovery = 0;
  std::int64_t background_errors = 0;
  std::string last_background_error = {};

  // As they are now.
  std::int64_t topics = 0;
  std::int64_t partitions = 0;
  std::int64_t producers = 0;
  std::int64_t transactional_ids = 0;
  std::int64_t open_transactions = 0;                    // Prepared ones too.
  std::optional<Duration> oldest_open_transaction = {};  // Its age.
  // For each group and partition, the offsets from the committed one to the end.
  std::map<std::string, std::map<TopicPartition, std::int64_t>> lag = {};
  std::int64_t segments = 0;
  std::int64_t journal_bytes = 0;  // What LogOptions::max_bytes limits.
  std::int64_t disk_bytes = 0;     // All the log's files, the reserve included.
  std::int64_t reserve_bytes = 0;
};

// In Prometheus's text exposition format; every metric's name starts with "oncelog_".
ONCELOG_API std::string ToPrometheus(const LogStats& stats);

}  // namespace oncelog

#endif  // ONCELOG_STATS_H_
