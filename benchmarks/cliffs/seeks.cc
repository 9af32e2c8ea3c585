// Appends and reads among many segments, many open transactions and many partitions.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "cliffs/cliffs.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

double MicrosecondsSince(double start, std::int64_t steps) {
  return (Now() - start) * 1e6 / static_cast<double>(steps);
}

// "busy" fills each segment with one record. The partitions of "quiet" have a record in the first
// segment and one in the last.
constexpr int kQuietPartitions = 100;
Log& OpenLogOfSegments(const Setting& setting, std::int64_t segments) {
  const LogOptions options = {.durability = Durability::kProcessKill, .segment_bytes = 64 << 10};
  auto log = Must(Log::Open(setting.directory, options));
  Must(log->CreateTopic("quiet", {.partitions = kQuietPartitions}));
  Must(log->CreateTopic("busy"));
  const std::string filler(50'000, 'b');
  for (std::int64_t segment = 0; segment < segments; ++segment) {
    Must(log->Append({"busy", 0}, {{.value = filler}}).status());
    if (segment != 0 && segment != segments - 1) continue;
    for (int i = 0; i < kQuietPartitions; ++i) {
      Must(log->Append({"quiet", i}, kPayload.Batch(i, 1)).status());
    }
  }
  Must(log->Close());
  return OpenLog(setting, options);
}

// An opening has to look into each segment's index once, so this is the cost for each.
double ReadQuietPartitions(const Setting& setting, std::int64_t segments) {
  Log& log = OpenLogOfSegments(setting, segments);
  const double start = Now();
  for (int i = 0; i < kQuietPartitions; ++i) {
    Require(ReadPartition(log, {"quiet", i}).records == 2, "a quiet partition has two records");
  }
  return MicrosecondsSince(start, segments);
}

double SeekAmongSegments(const Setting& setting, std::int64_t segments) {
  Log& log = OpenLogOfSegments(setting, segments);
  std::mt19937_64 random(1);
  const std::int64_t seeks = setting.Size(20'000);
  Records records;
  const double start = Now();
  for (std::int64_t i = 0; i < seeks; ++i) {
    const auto offset = static_cast<Offset>(random() % segments);
    Must(log.Read({"busy", 0}, offset, records, {.max_records = 1}).status());
    Require(records.size() == 1 && records.begin()->offset == offset, "a seek finds its record");
  }
  return MicrosecondsSince(start, seeks);
}

double ReadOverlappingTransactions(const Setting& setting, std::int64_t count) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t"));
  TransactionManager& transactions = log.transactions();
  std::vector<TransactionId> ids;
  for (std::int64_t i = 0; i < count; ++i) {
    ids.push_back(Must(transactions.Begin(Must(transactions.Init(std::to_string(i))))));
    Must(transactions.Append(ids.back(), {"t", 0}, 0, kPayload.Batch(i, 1)).status());
  }
  for (const TransactionId id : ids) Must(transactions.Commit(id));
  const double start = Now();
  RequireReadBack(ReadPartition(log, {"t", 0}, Isolation::kCommitOrder),
                  kPayload.DigestOf(0, count));
  return MicrosecondsSince(start, count);
}

double AppendToEachPartition(const Setting& setting, std::int64_t width) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = static_cast<int>(width)}));
  const ProducerIdentity producer = Must(log.InitProducer());
  std::vector<int> order(width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(1));
  const double start = Now();
  for (const int partition : order) {
    Must(log.Append(producer, {"t", partition}, 0, kPayload.Batch(partition, 1)).status());
  }
  const double cost = MicrosecondsSince(start, width);
  Require(Must(log.Stats()).records_appended == width, "each append is stored");
  return cost;
}

// Ten transactions, or else ten rounds of plain appends, each write a record to every partition.
double PollAllPartitions(const Setting& setting, std::int64_t width, Isolation isolation,
                         bool in_transactions) {
  constexpr int kRounds = 10;
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = static_cast<int>(width)}));
  const auto producer = Must(log.NewProducer({.transactional_id = in_transactions ? "p" : ""}));
  if (in_transactions) Must(producer->InitTransactions());
  for (int round = 0; round < kRounds; ++round) {
    if (in_transactions) Must(producer->BeginTransaction());
    for (int i = 0; i < width; ++i) {
      Must(producer->Send("t", i, kPayload.Batch(round * width + i, 1)[0]));
    }
    Must(in_transactions ? producer->CommitTransaction() : producer->Flush());
  }
  const auto consumer = Must(log.NewConsumer({.group = "g", .isolation = isolation}));
  Must(consumer->Subscribe({"t"}));
  Digest digest;
  Records records;
  const double start = Now();
  do {
    Must(consumer->Poll(Duration(0), records));
    digest.Add(records);
  } while (!records.empty());
  RequireReadBack(digest, kPayload.DigestOf(0, kRounds * width));
  return MicrosecondsSince(start, digest.records);
}

}  // namespace

void AddSeeks(Section& section) {
  using enum Isolation;
  AddCliff(section, {"quiet-read", "Read 100 quiet partitions of %s segments, for each segment",
                     "us", 10'000, ReadQuietPartitions});
  AddCliff(section, {"seek", "Seek among %s segments", "us", 10'000, SeekAmongSegments});
  AddCliff(section, {"commit-order", "Read one of %s overlapping transactions, kCommitOrder", "us",
                     100'000, ReadOverlappingTransactions});
  AddCliff(section, {"first-appends", "A producer's first append to one of %s partitions", "us",
                     100'000, AppendToEachPartition});
  const auto add_wide = [&](const char* name, const char* title, Isolation isolation,
                            bool in_transactions) {
    AddCliff(section, {name, title, "us", 10'000, [=](const Setting& setting, std::int64_t width) {
                         return PollAllPartitions(setting, width, isolation, in_transactions);
                       }});
  };
  add_wide("wide-commit", "Poll a record of a commit over %s partitions", kReadCommitted, true);
  add_wide("wide-commit-order", "The same over %s, kCommitOrder", kCommitOrder, true);
  add_wide("wide-backlog-order", "Poll a record of a backlog in %s partitions, kCommitOrder",
           kCommitOrder, false);
}

}  // namespace oncelog::bench
