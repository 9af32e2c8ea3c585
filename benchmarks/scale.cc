// What must stay flat as a log grows: the time to reopen and to seek, memory, files and disk use.
#include <algorithm>
#include <numeric>
#include <random>

#include "sections.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

const TopicPartition kBulk{"bulk", 0};
constexpr Target kSmallHeap{Target::kUnder, 64};

Figures FillWithSingleRecords(const Setting& setting, std::int64_t bytes) {
  HeapWatch heap;
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic(kBulk.topic));
  const ProducerIdentity producer = Must(log.InitProducer());
  const std::int64_t look_every = setting.Size(100'000);
  Sequence next = 0;
  for (; next % look_every != 0 || Must(log.Stats()).journal_bytes < bytes; ++next) {
    Must(log.Append(producer, kBulk, next, kPayload.Batch(next, 1)).status());
  }
  return {{"records", static_cast<double>(next)}, {"heap", heap.PeakMegabytes()}};
}

// The mean microseconds to find a random record by its offset, and then by its time.
void MeasureSeeks(const Setting& setting, Log& log, std::int64_t end, Figures& figures) {
  std::mt19937_64 random(1);
  std::vector<std::pair<Offset, Timestamp>> found(setting.Size(2000));
  Records records;
  double start = Now();
  for (auto& [offset, time] : found) {
    offset = static_cast<Offset>(random() % end);
    Must(log.Read(kBulk, offset, records, {.max_records = 1}));
    Require(records.begin()->value == kPayload.Batch(offset, 1)[0].value, "a seek went astray");
    time = records.begin()->timestamp;
  }
  figures["offset"] = 1e6 / PerSecond(std::ssize(found), Now() - start);
  start = Now();
  for (const auto& [offset, time] : found) {
    Require(Must(log.OffsetForTime(kBulk, time)) <= offset, "a seek by time went too far");
  }
  figures["time"] = 1e6 / PerSecond(std::ssize(found), Now() - start);
}

Figures MeasureStored(const Setting& setting, std::int64_t bytes) {
  Figures figures = InChild([&] { return FillWithSingleRecords(setting, setting.Size(bytes)); });
  Require(!figures.empty(), "the writer failed");
  const auto records = static_cast<std::int64_t>(figures["records"]);
  HeapWatch heap;
  const double start = Now();
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  figures["reopen"] = Now() - start;
  RequireReadBack(ReadPartition(log, kBulk), kPayload.DigestOf(0, records));
  MeasureSeeks(setting, log, records, figures);
  figures["heap"] = std::max(figures["heap"], heap.PeakMegabytes());
  return figures;
}

void AddStored(Section& section) {
  std::vector<Source> sizes;
  for (const int gigabytes : {1, 10}) {
    const std::string size = std::to_string(gigabytes) + " GB";
    sizes.push_back(
        section.Add({"stored/" + std::to_string(gigabytes) + "gb",
                     [=](const Setting& s) { return MeasureStored(s, gigabytes * kGB); }, 3},
                    size));
    section.rows.push_back({"Reopen " + size + " of single records after a kill",
                            "s",
                            Figure(sizes.back(), "reopen"),
                            {},
                            {Target::kUnder, 1}});
    section.rows.push_back(
        {"Heap to write, reopen and read it", "MB", Figure(sizes.back(), "heap"), {}, kSmallHeap});
  }
  // A search that is linear in the log's size would take ten times as long.
  for (const std::string key : {"offset", "time"}) {
    section.rows.push_back({"Seek by " + key + " in 10 GB",
                            "us",
                            Figure(sizes[1], key),
                            {Figure(sizes[0], key)},
                            {Target::kRatioUnder, 2}});
  }
}

// The producers take turns in a random order, each with one record for its own partition.
Figures MeasureCrowd(const Setting& setting, std::int64_t width, std::int64_t crowd) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = static_cast<int>(width)}));
  std::vector<std::pair<ProducerIdentity, int>> producers(crowd);
  for (std::int64_t i = 0; i < crowd; ++i) {
    producers[i] = {Must(log.InitProducer()), static_cast<int>(i % width)};
  }
  std::shuffle(producers.begin(), producers.end(), std::mt19937(1));
  TopicPartition partition{"t", 0};
  const auto pass = [&](Sequence sequence) {
    for (const auto& [identity, number] : producers) {
      partition.partition = number;
      Must(log.Append(identity, partition, sequence, kPayload.Batch(sequence, 1)).status());
    }
  };
  pass(0);
  WarmMemory(setting.Size(kGB));
  const Driven driven =
      Drive(1, setting.seconds, kGB, [&](int, std::int64_t call) { pass(call + 1); });

  Digest each;
  for (std::int64_t i = 0; i < crowd / width; ++i) {
    each += kPayload.DigestOf(0, driven.calls[0] + 1);
  }
  for (int i = 0; i < width; ++i) RequireReadBack(ReadPartition(log, {"t", i}), each);
  const auto files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return {{"rate", PerSecond(driven.calls[0] * crowd, driven.seconds)},
          {"files", static_cast<double>(files)}};
}

void AddCrowds(Section& section) {
  const Source few = section.Add(
      {"crowd/10", [](const Setting& s) { return MeasureCrowd(s, 10, 10); }, 3}, "10 of each");
  for (const auto& [width, title] :
       {std::pair<int, std::string>{1000, "1,000 partitions and 10,000 producers"},
        {10'000, "10,000 partitions and 100,000 producers"}}) {
    const auto run = [count = width](const Setting& setting) {
      return MeasureCrowd(setting, setting.Size(count), 10 * setting.Size(count));
    };
    const Source many = section.Add({"crowd/" + std::to_string(width), run, 3});
    section.rows.push_back(
        {"Append 1 record, " + title, "records/s", many, {few}, {Target::kRatioAtLeast, 0.5}});
    section.rows.push_back({"Open files",
                            "files",
                            Figure(many, "files"),
                            {Figure(few, "files")},
                            {Target::kUnder, 64}});
  }
}

Figures MeasureLargeTransaction(const Setting& setting, std::int64_t bytes) {
  HeapWatch heap;
  Log& log = OpenLog(setting, OptionsFor(setting, true));
  Must(log.CreateTopic(kBulk.topic));
  TransactionManager& transactions = log.transactions();
  const TransactionId id =
      Must(transactions.Begin(Must(transactions.Init("t", {.timeout = std::chrono::hours(1)}))));
  Sequence next = 0;
  for (; next * kRecordBytes < setting.Size(bytes); next += 100) {
    Must(transactions.Append(id, kBulk, next, kPayload.Batch(next, 100)));
  }
  Must(transactions.Commit(id));
  for (const Isolation isolation : {Isolation::kReadCommitted, Isolation::kCommitOrder}) {
    RequireReadBack(ReadPartition(log, kBulk, isolation), kPayload.DigestOf(0, next));
  }
  return {{"heap", heap.PeakMegabytes()}};
}

// Durable appends of 10 GB, as fast as they go, with cleaning left to the log.
Figures MeasureRetention(const Setting& setting) {
  const std::int64_t retention = setting.Size(kGB);
  const TopicPartition kept{"kept", 0};
  Log& log = OpenLog(setting, OptionsFor(setting, true));
  Must(log.CreateTopic(kBulk.topic, {.retention_bytes = retention}));
  Must(log.CreateTopic(kept.topic));
  const std::int64_t reserve = Must(log.Stats()).reserve_bytes;
  const std::int64_t written = ProcNumber("/proc/self/io", "write_bytes:");
  const std::int64_t calls = 10 * retention / (1000 * kRecordBytes);
  Figures figures;
  for (std::int64_t call = 0; call < calls; ++call) {
    Must(log.Append(kBulk, kPayload.Batch(1000 * call, 1000)));
    if (call % 10 != 0) continue;
    Must(log.Append(kept, kPayload.Batch(call / 10, 1)));
    const std::int64_t live = retention + call / 10 * kRecordBytes;
    double& peak = figures[call < calls / 2 ? "early" : "late"];
    peak = std::max(peak, Ratio(DiskUse(setting.directory) - reserve, live));
  }
  const LogStats stats = Must(log.Stats());
  figures["cleaning"] = Ratio(stats.bytes_written + stats.bytes_rewritten, stats.bytes_written);
  figures["device"] = Ratio(ProcNumber("/proc/self/io", "write_bytes:") - written, 10 * retention);

  Must(log.AlterTopic(kBulk.topic, {}));  // Holds the start still.
  Must(log.Clean());
  const Offset start = Must(log.WatermarksOf(kBulk)).start;
  RequireReadBack(ReadPartition(log, kBulk), kPayload.DigestOf(start, 1000 * calls - start));
  RequireReadBack(ReadPartition(log, kept), kPayload.DigestOf(0, (calls + 9) / 10));
  return figures;
}

void AddBounds(Section& section) {
  for (const int megabytes : {200, 2000}) {
    const Source large = section.Add(
        {"large-transaction/" + std::to_string(megabytes) + "mb",
         [=](const Setting& s) { return MeasureLargeTransaction(s, megabytes * kMB); }, 1});
    section.rows.push_back({std::string("Heap to commit and read a transaction of ") +
                                (megabytes == 200 ? "200 MB" : "2 GB"),
                            "MB",
                            Figure(large, "heap"),
                            {},
                            kSmallHeap});
  }
  const Source steady = section.Add({"retention/1gb", MeasureRetention, 1});
  const Target twice{Target::kUnder, 2};
  section.rows.insert(
      section.rows.end(),
      {{"Peak disk use with 1 GB retention, first 5 GB",
        "x live data",
        Figure(steady, "early"),
        {},
        twice},
       {"The same, second 5 GB", "x live data", Figure(steady, "late"), {}, twice},
       {"Write amplification by cleaning", "x journal bytes", Figure(steady, "cleaning")},
       {"Write amplification in all", "x payload", Figure(steady, "device")}});
}

}  // namespace

Section ScaleSection() {
  Section section{.name = "scale"};
  AddStored(section);
  AddCrowds(section);
  AddBounds(section);
  return section;
}

}  // namespace oncelog::bench
