// LogStats in Prometheus's text exposition format, version 0.0.4.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/formatted.h"
#include "oncelog/stats.h"

namespace oncelog {
namespace {

// A label must be UTF-8, and a name is any bytes. Percent-encoding keeps different names apart,
// which replacing bytes would not.
std::string LabelValue(std::string_view name) {
  std::string label;
  for (const char c : name) {
    if (c < ' ' || c > '~' || c == '%') {
      label += Formatted("%%%02X", static_cast<unsigned char>(c));
      continue;
    }
    if (c == '"' || c == '\\') label.push_back('\\');
    label.push_back(c);
  }
  return label;
}

// Exact, and the same in every locale.
std::string InSeconds(std::chrono::microseconds time) {
  const std::int64_t micros = std::max<std::int64_t>(time.count(), 0);
  return Formatted("%d.%06d", micros / 1'000'000, micros % 1'000'000);
}

class Exposition {
 public:
  void Describe(std::string_view name, std::string_view type, std::string_view help) {
    text_ += Formatted("# HELP oncelog_%s %s\n# TYPE oncelog_%s %s\n", name, help, name, type);
  }
  void Sample(std::string_view series, std::string_view value) {
    text_ += Formatted("oncelog_%s %s\n", series, value);
  }
  void Metric(std::string_view name, std::string_view value, std::string_view help) {
    Describe(name, name.ends_with("_total") ? "counter" : "gauge", help);
    Sample(name, value);
  }
  void Metric(std::string_view name, std::int64_t value, std::string_view help) {
    Metric(name, std::to_string(value), help);
  }

  void Syncs(const Latencies& syncs) {
    Describe("sync_seconds", "histogram", "How long each sync of the journal took.");
    std::int64_t so_far = 0;
    for (std::size_t i = 0; i + 1 < syncs.buckets.size(); ++i) {
      so_far += syncs.buckets[i];
      const std::string bound = InSeconds(std::chrono::microseconds(std::int64_t{1} << i));
      Sample("sync_seconds_bucket{le=\"" + bound + "\"}", std::to_string(so_far));
    }
    Sample("sync_seconds_bucket{le=\"+Inf\"}", std::to_string(syncs.count));
    Sample("sync_seconds_sum", InSeconds(syncs.total));
    Sample("sync_seconds_count", std::to_string(syncs.count));
    Metric("longest_sync_seconds", InSeconds(syncs.longest), "The slowest sync of the journal.");
  }

  void Lag(const LogStats& stats) {
    Describe("group_lag", "gauge", "Offsets from a group's committed one to the partition's end.");
    for (const auto& [group, partitions] : stats.lag) {
      for (const auto& [partition, lag] : partitions) {
        Sample(Formatted(R"(group_lag{group="%s",topic="%s",partition="%d"})", LabelValue(group),
                         LabelValue(partition.topic), partition.partition),
               std::to_string(lag));
      }
    }
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace

std::string ToPrometheus(const LogStats& stats) {
  Exposition out;
  out.Metric("appends_total", stats.appends, "Batches appended.");
  out.Metric("records_appended_total", stats.records_appended, "Records appended.");
  out.Metric("duplicates_dropped_total", stats.duplicates_dropped, "Batches dropped as retries.");
  out.Metric("commits_total", stats.commits, "Transactions committed.");
  out.Metric("aborts_total", stats.aborts, "Transactions aborted.");
  out.Metric("written_bytes_total", stats.bytes_written, "Bytes written to the journal.");
  out.Metric("rewritten_bytes_total", stats.bytes_rewritten, "Bytes rewritten by cleaning.");
  out.Metric("background_errors_total", stats.background_errors, "Failures of background work.");
  out.Syncs(stats.syncs);
  out.Metric("recovery_dropped_bytes", stats.bytes_dropped_in_recovery,
             "Bytes of a torn tail dropped on opening.");
  out.Metric("topics", stats.topics, "Topics.");
  out.Metric("partitions", stats.partitions, "Partitions of all topics.");
  out.Metric("producers", stats.producers, "Producers that are remembered.");
  out.Metric("transactional_ids", stats.transactional_ids,
             "Transactional ids that are remembered.");
  out.Metric("open_transactions", stats.open_transactions, "Open and prepared transactions.");
  out.Metric("oldest_open_transaction_seconds",
             InSeconds(stats.oldest_open_transaction.value_or(Duration::zero())),
             "The age of the oldest open transaction, or 0.");
  out.Lag(stats);
  out.Metric("segments", stats.segments, "Files of the journal.");
  out.Metric("journal_bytes", stats.journal_bytes, "The size of the journal.");
  out.Metric("reserve_bytes", stats.reserve_bytes, "Space set aside for when the disk is full.");
  out.Metric("disk_bytes", stats.disk_bytes, "The size of all the log's files.");
  return out.text();
}

}  // namespace oncelog
