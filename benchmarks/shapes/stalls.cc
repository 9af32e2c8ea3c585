// The slowest calls: appends beside a large state, and durable commits beside the log's upkeep.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "shapes/shapes.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// The longest append, in milliseconds, of a thread that makes one every 100 us while `work` runs.
double LongestAppendDuring(Log& log, const std::function<void()>& work) {
  double longest = 0;
  std::jthread bystander([&](const std::stop_token& stop) {
    const TopicPartition partition{"t", 1};
    do {
      const double start = Now();
      Must(log.Append(partition, kPayload.Batch(0, 1)));
      longest = std::max(longest, Now() - start);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } while (!stop.stop_requested());
  });
  work();
  bystander = {};
  return 1e3 * longest;
}

std::filesystem::path NewestCheckpointIn(const std::filesystem::path& directory) {
  std::filesystem::path newest;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == ".checkpoint") newest = std::max(newest, entry.path());
  }
  return newest;
}

// Writes records and deletes them, for which cleaning must first save all of the state.
void ForceCheckpoint(const Setting& setting, Log& log) {
  const std::filesystem::path before = NewestCheckpointIn(setting.directory);
  Must(log.CreateTopic("scrap"));
  Must(log.Append({"scrap", 0}, kPayload.Batch(0, 1000)));
  Must(log.DeleteBefore({"scrap", 0}, 1000));
  Must(log.Clean());
  Require(NewestCheckpointIn(setting.directory) > before, "no checkpoint was saved");
}

// A state's whole life: it grows to `count` entries, is saved and backed up, and shrinks again.
Figures MeasureStalls(const Setting& setting, std::int64_t count,
                      const std::function<ProducerIdentity(Log&, std::int64_t)>& open) {
  Log& log = OpenLog(setting, OptionsFor(setting, false));
  Must(log.CreateTopic("t", {.partitions = 2}));
  std::vector<ProducerIdentity> producers(count);
  Figures figures;
  const auto phase = [&](const char* name, const std::function<void()>& work) {
    figures[name] = LongestAppendDuring(log, work);
    figures["longest"] = std::max(figures["longest"], figures[name]);
  };
  phase("opening", [&] {
    for (std::int64_t i = 0; i < count; ++i) producers[i] = open(log, i);
  });
  phase("checkpoint", [&] { ForceCheckpoint(setting, log); });
  phase("backup", [&] { Must(log.Backup(setting.directory / "copy")); });
  phase("closing", [&] {
    for (const ProducerIdentity producer : producers) Must(log.CloseProducer(producer));
  });
  const auto copy = Must(Log::Open(setting.directory / "copy", {.read_only = true}));
  RequireReadBack(ReadPartition(*copy, {"t", 0}), kPayload.DigestOf(0, count));
  for (const ProducerIdentity producer : {producers.front(), producers.back()}) {
    Require(!log.NextSequence(producer, {"t", 0}).ok(), "a producer was not closed");
  }
  return figures;
}

ProducerIdentity OpenPlainProducer(Log& log, std::int64_t number) {
  const ProducerIdentity producer = Must(log.InitProducer());
  Must(log.Append(producer, {"t", 0}, 0, kPayload.Batch(number, 1)));
  return producer;
}

// It leaves a group and a bookmark too.
ProducerIdentity OpenTransactionalId(Log& log, std::int64_t number) {
  TransactionManager& transactions = log.transactions();
  const std::string name = "name-" + std::to_string(number);
  const ProducerIdentity producer = Must(transactions.Init(name));
  const TransactionId id = Must(transactions.Begin(producer));
  Must(transactions.Append(id, {"t", 0}, 0, kPayload.Batch(number, 1)));
  Must(transactions.AddOffsets(id, name, {{{"t", 0}, number}}));
  Must(transactions.SetBookmark(id, name, name));
  Must(transactions.Commit(id));
  return producer;
}

void AddAppendStalls(Section& section) {
  const auto add = [&](const char* name, const std::string& title, std::int64_t count, auto open) {
    const auto run = [=](const Setting& s) { return MeasureStalls(s, s.Size(count), open); };
    section.rows.push_back({"Longest stall of an append, " + title,
                            "ms",
                            Figure(section.Add({name, run, 3}), "longest"),
                            {},
                            {Target::kUnder, 20}});
  };
  add("stall/100k", "100,000 producers", 100'000, OpenPlainProducer);
  add("stall/1M", "1,000,000 producers", 1'000'000, OpenPlainProducer);
  add("stall/names", "300,000 each of transactional ids, groups and bookmarks", 300'000,
      OpenTransactionalId);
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

// Appends `bytes` to a plain file and syncs it, once for each of `times` and as far apart.
void AddBareCalls(const Setting& setting, std::int64_t bytes, const std::vector<double>& times,
                  Figures& figures) {
  const int file = open((setting.directory / "bare").c_str(), O_WRONLY | O_CREAT, 0600);
  Require(file >= 0 && syncfs(file) == 0, "cannot create a file");
  const std::string_view commit = kPayload.Packed(0, Payload::kLargestBatch).substr(0, bytes);
  std::vector<double> asked;
  std::vector<double> answered;
  const double later = Now() - times.front();
  for (const double time : times) {
    while (Now() < time + later) continue;
    asked.push_back(Now());
    Require(write(file, commit.data(), commit.size()) == bytes && fdatasync(file) == 0,
            "cannot write a file");
    answered.push_back(Now());
  }
  close(file);
  AddPercentiles("bare-", asked, answered, figures);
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
  std::jthread cleaner([&](const std::stop_token& stop) {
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
  cleaner = {};
  const LogStats stats = Must(log.Stats());
  Require(!cleaning || setting.smoke || stats.bytes_rewritten > 0, "nothing was cleaned");
  Must(log.Close());

  Figures figures;
  AddPercentiles("commit-", asked, answered, figures);
  AddPercentiles("consumer-", asked, arrived, figures);
  AddBareCalls(setting, stats.bytes_written / expected, asked, figures);
  return figures;
}

void AddCommitLatency(Section& section) {
  for (const bool cleaning : {true, false}) {
    const auto run = [=](const Setting& setting) { return MeasureLatency(setting, cleaning); };
    const Source ours = section.Add({cleaning ? "latency/cleaning" : "latency/calm", run, 3});
    const Source bare = {ours.trial, "write and fdatasync"};
    const auto add = [&](const std::string& title, const std::string& name,
                         const std::string& percentile, Target target) {
      section.rows.push_back(
          {title + (cleaning ? " while rolling and cleaning, " : ", no cleaning, ") + percentile,
           "us",
           Figure(ours, name + percentile),
           {Figure(bare, "bare-" + percentile)},
           target});
    };
    for (const auto& [percentile, share] : kPercentiles) {
      add("Durable commit", "commit-", percentile,
          share > 0.99 ? Target{Target::kRatioUnder, 2} : Target{});
    }
    if (!cleaning) continue;
    for (const auto& [percentile, share] : kPercentiles) {
      add("Commit to consumer", "consumer-", percentile, {});
    }
  }
}

}  // namespace

void AddStalls(Section& section) {
  AddAppendStalls(section);
  AddCommitLatency(section);
}

}  // namespace oncelog::bench
