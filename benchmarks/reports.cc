// Figures without a target: stronger baselines, sustained rates and size.
#include <algorithm>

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
  AddStorage(section);
  return section;
}

}  // namespace oncelog::bench
