// What retention, compaction and the ends of transactions cost among many segments, partitions,
// keys and transactions.
#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cliffs/cliffs.h"
#include "cliffs/passes.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// Segments of the least size, one batch in each. Three topics take turns: one with retention by
// time, one with retention by size that is just full, and a compacted one.
class ManySegments {
 public:
  ManySegments(const Setting& setting, std::int64_t count)
      : setting_(setting), count_(std::max<std::int64_t>(count, 6)) {
    Reopen(/*threads=*/false);
    Must(log_->CreateTopic("timed", {.retention = std::chrono::days(1)}));
    Must(log_->CreateTopic("sized", {.retention_bytes = count_ / 3 * std::ssize(value_)}));
    Must(log_->CreateTopic("table", {.compact = true}));
  }

  Figures Measure() {
    Figures figures;
    const std::int64_t last = count_ / 5;
    Roll(count_ - last);
    figures["roll"] = CpuMicrosEach(last, [&] { Roll(last); });
    Settle(setting_, *log_);
    Require(Must(log_->Stats()).segments >= count_ - count_ / 100, "there are too few segments");
    figures["change"] = CostOfPass(setting_, *log_, [&] {
      for (const char* topic : kTopics)
        Must(log_->Append({topic, 0}, {{.key = "k", .value = "v"}}));
    });

    Reopen(/*threads=*/true);
    const auto share_of_core = [&](double seconds) {
      return CpuMicrosEach(1, [&] { Pause(setting_, seconds); }) / (1e4 * seconds);
    };
    Pause(setting_, 1.5);  // The first pass of an opening reads each index.
    for (int tries = 0; tries < 10 && share_of_core(0.2) > 5;) ++tries;
    figures["idle"] = share_of_core(3);

    Reopen(/*threads=*/false);
    for (const char* topic : kTopics) Must(log_->DeleteTopic(topic));
    figures["drop"] = CpuMicrosEach(count_, [&] { Must(log_->Clean()); });
    Require(Must(log_->Stats()).segments < 3, "segments were left");
    return figures;
  }

 private:
  static constexpr const char* kTopics[] = {"timed", "sized", "table"};

  void Reopen(bool threads) {
    log_ = nullptr;
    log_ = Must(Log::Open(setting_.directory, {.durability = Durability::kProcessKill,
                                               .segment_bytes = 64 << 10,
                                               .background_threads = threads}));
  }

  void Roll(std::int64_t times) {
    for (; times > 0; --times, ++written_) {
      const std::string key = std::to_string(written_);
      Must(log_->Append({kTopics[written_ % 3], 0}, {{.key = key, .value = value_}}));
    }
  }

  const Setting& setting_;
  const std::int64_t count_;
  const std::string value_ = std::string(40'000, 'v');
  std::int64_t written_ = 0;
  std::unique_ptr<Log> log_;
};

void AddManySegments(Section& section) {
  const auto add = [&](std::int64_t count, std::string label) {
    const auto run = [count](const Setting& s) { return ManySegments(s, s.Size(count)).Measure(); };
    return section.Add({"segments/" + std::to_string(count), run, 1}, std::move(label));
  };
  const Source many = add(10'000, "10,000");
  const Source few = add(1000, "1,000");
  const auto add_row = [&](const char* title, const char* unit, const char* figure, Target target) {
    section.rows.push_back({title, unit, Figure(many, figure), {Figure(few, figure)}, target});
  };
  const Target flat = {Target::kRatioUnder, 3};
  add_row("An idle log of 10,000 segments, with retention and compaction", "% of a core", "idle",
          {Target::kUnder, 1});
  add_row("A pass of maintenance after an append to each of its topics", "us", "change", flat);
  add_row("Start a segment among 10,000", "us", "roll", flat);
  add_row("Drop 10,000 segments, for each", "us", "drop", flat);
}

// Every partition has a record and both kinds of retention. One is appended to, and so trimmed.
double PassAmongPartitions(const Setting& setting, std::int64_t count) {
  Log& log = OpenLog(setting, Unattended(setting));
  const int width = static_cast<int>(std::min<std::int64_t>(count, 10'000));
  for (std::int64_t topic = 0; topic < count / width; ++topic) {
    const std::string name = std::to_string(topic);
    Must(log.CreateTopic(
        name, {.partitions = width, .retention = std::chrono::days(1), .retention_bytes = 1}));
    for (int i = 0; i < width; ++i) Must(log.Append({name, i}, {{.value = "v"}}));
  }
  Settle(setting, log);
  const TopicPartition busy = {"0", 0};
  const double cost = CostOfPass(setting, log, [&] { Must(log.Append(busy, {{.value = "v"}})); });
  Require(setting.smoke || Must(log.WatermarksOf(busy)).start == 3, "retention was not applied");
  return cost;
}

// Each key is written twice, in two different orders.
Figures CompactKeys(const Setting& setting, std::int64_t keys) {
  const TopicPartition table = {"table", 0};
  HeapWatch heap;
  Log& log = OpenLog(setting, Unattended(setting));
  Must(log.CreateTopic(table.topic, {.compact = true}));
  std::vector<std::string> names(100);
  std::vector<Record> batch;
  for (std::int64_t i = 0; i < 2 * keys; ++i) {
    std::string& name = names[batch.size()] = std::to_string(i < keys ? i : i * 2654435761 % keys);
    batch.push_back({.key = name, .value = "0123456789"});
    if (batch.size() < names.size() && i + 1 < 2 * keys) continue;
    Must(log.Append(table, batch));
    batch.clear();
  }
  const double cost = CpuMicrosEach(keys, [&] { Must(log.Clean()); });
  Records records;
  std::int64_t kept = 0;
  for (Offset next = 0; next < 2 * keys; kept += std::ssize(records)) {
    next = Must(log.Read(table, next, records));
    Require(records.begin()->offset >= keys, "an old value was kept");
  }
  Require(kept == keys, "a key was lost");
  return {{"rate", cost}, {"heap", heap.PeakMegabytes()}};
}

void AddCompactedKeys(Section& section) {
  const auto add = [&](std::int64_t keys, std::string label) {
    const auto run = [keys](const Setting& s) { return CompactKeys(s, s.Size(keys)); };
    return section.Add({"compact/" + std::to_string(keys), run, 3}, std::move(label));
  };
  const Source many = add(3'000'000, "3,000,000");
  const Source few = add(300'000, "300,000");
  section.rows.push_back(
      {"Compact 3,000,000 keys, for each", "us", many, {few}, {Target::kRatioUnder, 3}});
  section.rows.push_back(
      {"Heap for that", "MB", Figure(many, "heap"), {Figure(few, "heap")}, {Target::kUnder, 64}});
}

enum class EndedBy : std::uint8_t { kCommit, kTimeout, kRecovery, kDeletion };

// They all have a record in one partition.
double EndTransactions(const Setting& setting, std::int64_t count, EndedBy how) {
  const TopicPartition shared = {"shared", 0};
  std::unique_ptr<Log> log = Must(Log::Open(setting.directory, Unattended(setting)));
  Must(log->CreateTopic(shared.topic));
  const Duration timeout(how != EndedBy::kTimeout ? 600'000 : setting.smoke ? 100 : 2000);
  std::vector<TransactionId> open;
  for (TransactionManager& manager = log->transactions(); std::ssize(open) < count;) {
    open.push_back(Must(manager.Begin(Must(manager.Init(std::to_string(open.size()), {timeout})))));
    Must(manager.Append(open.back(), shared, 0, {{.value = "v"}}));
  }
  Must(log->Sync());
  if (how == EndedBy::kTimeout) std::this_thread::sleep_for(timeout);
  if (how == EndedBy::kRecovery) log = nullptr;
  const double cost = CpuMicrosEach(count, [&] {
    switch (how) {
      case EndedBy::kCommit:
        for (const TransactionId id : open) Must(log->transactions().Commit(id));
        return;
      case EndedBy::kTimeout:
        return Must(log->Maintain().status());
      case EndedBy::kRecovery:
        log = Must(Log::Open(setting.directory, Unattended(setting)));
        return;
      case EndedBy::kDeletion:
        return Must(log->DeleteTopic(shared.topic));
    }
  });
  const LogStats stats = Must(log->Stats());
  Require((how == EndedBy::kCommit ? stats.commits : stats.aborts) == count, "some are still open");
  return cost;
}

}  // namespace

void AddUpkeep(Section& section) {
  AddManySegments(section);
  AddCliff(section, {.name = "pass-partitions",
                     .title = "A pass that trims one of %s partitions with retention",
                     .count = 1'000'000,
                     .cost = PassAmongPartitions,
                     .rounds = 1});
  AddCompactedKeys(section);
  const auto add_ending = [&](const std::string& name, const char* title, EndedBy how) {
    const auto cost = [how](const Setting& s, std::int64_t n) {
      return EndTransactions(s, n, how);
    };
    AddCliff(section, {.name = "end-by-" + name, .title = title, .count = 100'000, .cost = cost});
  };
  add_ending("commit", "Commit %s open transactions, for each", EndedBy::kCommit);
  add_ending("timeout", "Abort %s by their timeout", EndedBy::kTimeout);
  add_ending("recovery", "Open a log that aborts %s", EndedBy::kRecovery);
  add_ending("deletion", "Abort %s by `DeleteTopic`", EndedBy::kDeletion);
}

}  // namespace oncelog::bench
