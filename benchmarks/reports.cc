// Figures without a target: stronger baselines, sustained rates, latency and size.
#include <algorithm>
#include <limits>

#include "sections.h"
#include "stores/log_store.h"
#include "stores/peer.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

void AddRates(Section& section) {
  const Workload batches{.records = 100};
  const Source burst = section.Add(WriteTrial("batch/oncelog", batches, OnLog()), "A burst");
  for (const PeerKind& kind : {Lmdb(), RocksDb()}) {
    if (kind.open == nullptr) continue;
    const Trial trial =
        WriteTrial("batch/" + kind.name, batches, OnPeer(kind, {.one_value = true}));
    section.rows.push_back({"Append 100 records, kProcessKill",
                            "records/s",
                            burst,
                            {section.Add(trial, kind.label + ", a batch as one value")}});
  }
  const Source sustained =
      section.Add(SustainedTrial("sustained/append100", batches, OnLog(), 10 * kGB));
  section.rows.push_back({"The same, for 10 GB", "records/s", sustained, {burst}});
  section.rows.push_back(
      {"The same, until read back and synced", "records/s", Figure(sustained, "synced"), {burst}});

  const Workload transactions{.records = 10, .durable = true, .writers = 16, .transaction = true};
  section.rows.push_back(
      {"Durable transaction, 16 threads, for 1 GB",
       "commits/s",
       section.Add(SustainedTrial("sustained/transaction16", transactions, OnLog(), kGB)),
       {section.Add(WriteTrial("burst/transaction16", transactions, OnLog()), "A burst")}});
}

constexpr std::pair<const char*, double> kPercentiles[] = {
    {"p50", 0.5}, {"p99", 0.99}, {"p99.9", 0.999}};

// Adds the percentiles of to[i] - from[i], in microseconds.
void AddPercentiles(const std::string& name, const std::vector<double>& from,
                    std::vector<double> to, Figures& figures) {
  for (std::size_t i = 0; i < from.size(); ++i) to[i] = 1e6 * (to[i] - from[i]);
  std::sort(to.begin(), to.end());
  for (const auto& [percentile, share] : kPercentiles) {
    figures[name + percentile] =
        to[static_cast<std::size_t>(share * static_cast<double>(to.size()))];
  }
}

// Notes when each record arrives, until it has `expected` of them.
std::vector<double> AwaitRecords(Log& log, const TopicPartition& partition,
                                 const std::atomic<std::int64_t>& expected) {
  const auto consumer = Must(log.NewConsumer());
  Must(consumer->Assign({partition}));
  std::vector<double> arrivals;
  Digest digest;
  for (Records records; digest.records < expected; digest.Add(records)) {
    Must(consumer->Poll(Duration(50), records));
    arrivals.resize(arrivals.size() + records.size(), Now());
  }
  RequireReadBack(digest, kPayload.DigestOf(0, expected));
  return arrivals;
}

// Each transaction has one record for a waiting consumer, and 80 that compaction will remove.
Figures MeasureLatency(const Setting& setting, bool cleaning) {
  LogOptions options = OptionsFor(setting, true);
  if (cleaning && !setting.smoke) options.segment_bytes = 8 << 20;
  Log& log = OpenLog(setting, options);
  TransactionManager& transactions = log.transactions();
  const TopicPartition watched{"watched", 0};
  Must(log.CreateTopic(watched.topic));
  Must(log.CreateTopic("state", {.partitions = kPartitions, .compact = cleaning}));
  const ProducerIdentity producer = Must(transactions.Init("writer"));

  std::atomic<std::int64_t> expected = std::numeric_limits<std::int64_t>::max();
  std::vector<double> asked;
  std::vector<double> answered;
  std::vector<double> arrived;
  std::jthread consumer([&] { arrived = AwaitRecords(log, watched, expected); });
  const std::jthread cleaner([&](const std::stop_token& stop) {
    for (; cleaning && !stop.stop_requested(); std::this_thread::sleep_for(Duration(300))) {
      Must(log.Clean());
    }
  });
  Drive(1, 8 * setting.seconds, expected, [&](int, std::int64_t call) {
    const TransactionId id = Must(transactions.Begin(producer));
    Must(transactions.Append(id, watched, 0, kPayload.Batch(call, 1)));
    for (int i = 0; i < kPartitions; ++i) {
      Must(transactions.Append(id, {"state", i}, 0, kPayload.Batch(10 * call, 10)));
    }
    asked.push_back(Now());
    Must(transactions.Commit(id));
    answered.push_back(Now());
  });
  expected = std::ssize(asked);
  consumer.join();

  Figures figures;
  AddPercentiles("commit-", asked, answered, figures);
  AddPercentiles("consumer-", asked, arrived, figures);
  return figures;
}

void AddLatency(Section& section) {
  const auto add = [&](const char* name, bool cleaning) {
    return section.Add({name, [=](const Setting& s) { return MeasureLatency(s, cleaning); }, 3},
                       "Default segments, no cleaning");
  };
  const Source calm = add("latency/calm", false);
  const Source busy = add("latency/cleaning", true);
  for (const auto& [name, title] :
       {std::pair<std::string, std::string>{"commit-", "Durable commit"},
        {"consumer-", "Commit to consumer"}}) {
    for (const auto& [percentile, share] : kPercentiles) {
      section.rows.push_back({title + " while rolling and cleaning, " + percentile,
                              "us",
                              Figure(busy, name + percentile),
                              {Figure(calm, name + percentile)}});
    }
  }
}

// A batch in Kafka's v2 format, whose records share one timestamp and have no headers.
std::int64_t KafkaBatchBytes(int records) {
  const auto varint = [](int number) { return number < 64 ? 1 : 2; };  // Zigzag, under 8,192.
  std::int64_t bytes = 61;
  for (int i = 0; i < records; ++i) {
    // Attributes, the time delta and the count of headers take a byte each.
    const int body = 3 + varint(i) + varint(kKeyBytes) + varint(kValueBytes) + kRecordBytes;
    bytes += varint(body) + body;
  }
  return bytes;
}

Figures MeasureSize(const Setting& setting, int batch) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t"));
  const ProducerIdentity producer = Must(log.InitProducer());
  const std::int64_t records = setting.Size(500'000);
  const std::int64_t before = Must(log.Stats()).journal_bytes;
  for (Sequence next = 0; next < records; next += batch) {
    Must(log.Append(producer, {"t", 0}, next, kPayload.Batch(next, batch)));
  }
  RequireReadBack(ReadPartition(log, {"t", 0}), kPayload.DigestOf(0, records));
  return {{"bytes", Ratio(Must(log.Stats()).journal_bytes - before, records)},
          {"kafka", Ratio(KafkaBatchBytes(batch), batch)}};
}

void AddStorage(Section& section) {
  for (const int batch : {1, 10, 100}) {
    const Source size = section.Add({"size/" + std::to_string(batch),
                                     [=](const Setting& s) { return MeasureSize(s, batch); }, 1},
                                    "Kafka's format");
    section.rows.push_back({"A record on disk, in batches of " + std::to_string(batch),
                            "bytes",
                            Figure(size, "bytes"),
                            {Figure(size, "kafka")}});
  }
}

}  // namespace

Section ReportsSection() {
  Section section{.name = "reports"};
  AddRates(section);
  AddLatency(section);
  AddStorage(section);
  return section;
}

}  // namespace oncelog::bench
