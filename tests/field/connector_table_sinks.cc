// Sinks that store their offset in the table that they fill, in one step with the data.
#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "field/case.h"
#include "field/connector_bugs.h"
#include "oncelog/crash_point.h"
#include "oncelog/oncelog.h"

namespace oncelog::field::connectors {
namespace {

// ---- Iceberg's Kafka Connect sink: https://github.com/apache/iceberg/issues/17340
//
// The coordinator collects announcements of data files, and stamps each snapshot with a watermark
// that filters out replays. It takes that from the last announcement read, not the highest. A
// rebalance in mid-cycle sends the consumer back, the cycle ends during the replay, and the
// snapshot holds files above its own watermark: the next one adds them again. Mended, the
// coordinator keeps the highest offset.

struct IcebergTable {
  Values files = {};
  Offset watermark = 0;  // Announcements before it are in the table.
};

struct CommitCycle {
  std::map<Offset, std::string> files = {};  // By the offset of their announcement.
  Offset watermark = 0;
  int polls = 0;  // Stands in for the timer that ends a cycle.
};

absl::Status CommitSnapshot(const CommitCycle& cycle, IcebergTable& table, Consumer& consumer) {
  RETURN_IF_ERROR(CrashPoint("before the snapshot"));
  for (const auto& [offset, file] : cycle.files) {
    if (offset >= table.watermark) table.files.push_back(file);
  }
  table.watermark = std::max(table.watermark, cycle.watermark);
  return consumer.Commit();
}

absl::Status CoordinateCommits(Log& log, IcebergTable& table, bool mended) {
  constexpr int kPollsPerCycle = 3;
  ASSIGN_OR_RETURN(const auto consumer,
                   log.NewConsumer({.group = "coordinator", .max_poll_records = 1}));
  RETURN_IF_ERROR(consumer->Subscribe({"control"}));
  CommitCycle cycle;
  RETURN_IF_ERROR(PollToEnd(*consumer, [&](const Records& records) {
    for (const StoredRecord& record : records) {
      cycle.files.emplace(record.offset, record.value.value_or(""));
      cycle.watermark = mended ? std::max(cycle.watermark, record.offset + 1) : record.offset + 1;
    }
    if (++cycle.polls < kPollsPerCycle) return absl::OkStatus();
    return CommitSnapshot(std::exchange(cycle, {}), table, *consumer);
  }));
  return cycle.files.empty() ? absl::OkStatus() : CommitSnapshot(cycle, table, *consumer);
}

// ---- Snowflake's Kafka sink: https://github.com/snowflakedb/snowflake-kafka-connector/pull/729
//
// When a flush is refused, the sink reopens its channel, drops its buffer and seeks back. But it
// goes on with the rest of the batch in hand, which moves its offset past the dropped records, so
// they are taken for duplicates when they come again. A change of schema that invalidates the
// channel in mid-batch brings it out. Mended, the sink drops the rest of the batch too.

struct IngestChannel {
  Values rows = {};
  Offset next = 0;  // After the last row's record.
  int epoch = 0;    // Only the client that has this one may insert.
};

class ChannelSink {
 public:
  ChannelSink(Consumer& consumer, IngestChannel& channel, bool mended)
      : consumer_(consumer), channel_(channel), mended_(mended) {}

  absl::Status Run() {
    RETURN_IF_ERROR(consumer_.Assign({input_}));
    RETURN_IF_ERROR(OpenChannel());
    while (true) {
      RETURN_IF_ERROR(PollToEnd(consumer_, [this](const Records& batch) { return Put(batch); }));
      if (buffer_.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(Flush().status());
    }
  }

 private:
  static constexpr std::size_t kRowsPerFlush = 2;

  absl::Status OpenChannel() {
    epoch_ = ++channel_.epoch;
    next_ = channel_.next;
    buffer_.clear();
    return consumer_.Seek(input_, next_);
  }

  absl::Status Put(const Records& batch) {
    for (const StoredRecord& record : batch) {
      if (record.offset < next_) continue;
      buffer_.emplace_back(record.value.value_or(""));
      next_ = record.offset + 1;
      if (buffer_.size() < kRowsPerFlush) continue;
      ASSIGN_OR_RETURN(const bool stored, Flush());
      if (!stored && mended_) break;
    }
    return absl::OkStatus();
  }

  // False if the rows were refused, and the channel has been reopened.
  absl::StatusOr<bool> Flush() {
    RETURN_IF_ERROR(CrashPoint("before the insert"));
    if (epoch_ != channel_.epoch) {
      RETURN_IF_ERROR(OpenChannel());
      return false;
    }
    channel_.rows.insert(channel_.rows.end(), buffer_.begin(), buffer_.end());
    channel_.next = next_;
    buffer_.clear();
    return true;
  }

  const TopicPartition input_ = {"clicks", 0};
  Consumer& consumer_;
  IngestChannel& channel_;
  const bool mended_;
  int epoch_ = 0;
  Offset next_ = 0;  // After the last record that was buffered or stored.
  Values buffer_;
};

}  // namespace

Case RereadLowersWatermark(bool mended) {
  const Values files = {"a.parquet", "b.parquet", "c.parquet", "d.parquet", "e.parquet"};
  const auto table = std::make_shared<IcebergTable>();
  Case app;
  app.scenario.setup = [=](Log& log) {
    *table = {};
    return FeedValues(log, "control", files);
  };
  app.scenario.app = [=](Log& log) { return CoordinateCommits(log, *table, mended); };
  app.scenario.verify = [=](Log&) { return ExpectValues("the table", table->files, files); };
  return app;
}

Case BatchGoesOnAfterChannelReset(bool mended) {
  const Values clicks = {"home", "search", "item", "cart", "pay"};
  const auto channel = std::make_shared<IngestChannel>();
  const auto alter_table = [channel](Log&) {
    ++channel->epoch;
    return absl::OkStatus();
  };
  Case app;
  app.scenario.setup = [=](Log& log) {
    *channel = {};
    return FeedValues(log, "clicks", clicks);
  };
  app.scenario.app = [=](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
    return ChannelSink(*consumer, *channel, mended).Run();
  };
  app.scenario.verify = [=](Log&) { return ExpectValues("the table", channel->rows, clicks); };
  app.scenario.meanwhile = {alter_table};
  return app;
}

}  // namespace oncelog::field::connectors
