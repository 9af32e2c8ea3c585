// Each count of docs/limits.md, at its limit and at a tenth of that: what a call costs among so
// many, and what the log does with them when it is left alone.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "cliffs/cliffs.h"
#include "cliffs/passes.h"
#include "oncelog/limits.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

const TopicPartition kCounted = {"counted", 0};
constexpr TransactionOptions kUnhurried = {.timeout = std::chrono::hours(1)};

// So many things of one kind, in a log that has the partition kCounted.
struct Population {
  std::string name;
  std::string plural;
  std::size_t limit;
  void (*add)(Log& log, std::int64_t count);
};

TransactionId BeginAs(Log& log, const std::string& name) {
  return Must(log.transactions().Begin(Must(log.transactions().Init(name, kUnhurried))));
}

TransactionId BeginWithRecord(Log& log, const std::string& name) {
  const TransactionId id = BeginAs(log, name);
  Must(log.transactions().Append(id, kCounted, 0, {{.value = "v"}}));
  return id;
}

void SetBookmarks(Log& log, TransactionId id, std::int64_t from, std::int64_t to) {
  for (; from < to; ++from) Must(log.transactions().SetBookmark(id, std::to_string(from), "v"));
}

const Population kAllPartitions = {
    "partitions", "partitions", limits::kPartitions, [](Log& log, std::int64_t count) {
      for (std::int64_t left = count - 1; left > 0; left -= 1000) {
        const int width = static_cast<int>(std::min<std::int64_t>(left, 1000));
        Must(log.CreateTopic(std::to_string(left), {.partitions = width}));
      }
    }};
const Population kAllProducers = {
    "producers", "producers", limits::kProducers, [](Log& log, std::int64_t count) {
      while (count-- > 0) Must(log.Append(Must(log.InitProducer()), kCounted, 0, {{.value = "v"}}));
    }};
const Population kAllIds = {
    "ids", "transactional ids", limits::kTransactionalIds, [](Log& log, std::int64_t count) {
      while (count-- > 0) Must(log.transactions().Commit(BeginAs(log, std::to_string(count))));
    }};
const Population kAllOpen = {"open", "open transactions", limits::kOpenTransactions,
                             [](Log& log, std::int64_t count) {
                               while (count-- > 0) BeginWithRecord(log, std::to_string(count));
                             }};
const Population kAllPrepared = {
    "prepared", "prepared transactions", limits::kOpenTransactions,
    [](Log& log, std::int64_t count) {
      while (count-- > 0)
        Must(log.transactions().Prepare(BeginWithRecord(log, std::to_string(count))));
    }};
const Population kAllGroups = {"groups", "groups", limits::kGroups,
                               [](Log& log, std::int64_t count) {
                                 while (count-- > 0)
                                   Must(log.ResetOffsets(std::to_string(count), {{kCounted, 0}}));
                               }};
const Population kAllBookmarks = {"bookmarks", "bookmarks", limits::kBookmarks,
                                  [](Log& log, std::int64_t count) {
                                    const TransactionId id = BeginAs(log, "filler");
                                    SetBookmarks(log, id, 0, count);
                                    Must(log.transactions().Commit(id));
                                  }};

// It is in memory, where the sync of each Prepare() is free. There is room for one more.
Log& Populated(const Population& population, std::int64_t count, const LogOptions& options) {
  Log& log = *Must(Log::OpenInMemory(options)).release();
  Must(log.CreateTopic(kCounted.topic));
  population.add(log, count - 1);
  return log;
}

void AddStepAmong(Section& section, const Population& population, const std::string& name,
                  const std::string& title, void (*step)(Log&)) {
  const auto cost = [&population, step](const Setting& setting, std::int64_t count) {
    Log& log = Populated(population, count, Unattended(setting));
    step(log);
    const Driven driven = Drive(1, setting.seconds, kGB, [&](int, std::int64_t) { step(log); });
    return 1e6 / PerSecond(driven.calls[0], driven.seconds);
  };
  AddCliff(section, {.name = population.name + "-" + name,
                     .title = title + " among %s " + population.plural,
                     .count = static_cast<std::int64_t>(population.limit),
                     .cost = cost});
}

void UseTopicOnce(Log& log) {
  Must(log.CreateTopic("brief"));
  Must(log.Append({"brief", 0}, {{.value = "v"}}));
  Must(log.DeleteTopic("brief"));
}

void UseProducerOnce(Log& log) {
  const ProducerIdentity producer = Must(log.InitProducer());
  Must(log.Append(producer, kCounted, 0, {{.value = "v"}}));
  Must(log.CloseProducer(producer));
}

void UseIdOnce(Log& log) {
  const ProducerIdentity producer = Must(log.transactions().Init("brief"));
  Must(log.transactions().Commit(Must(log.transactions().Begin(producer))));
  Must(log.CloseProducer(producer));
}

void CommitOneMore(Log& log) { Must(log.transactions().Commit(BeginWithRecord(log, "brief"))); }

void UseBookmarkOnce(Log& log) {
  const TransactionId id = BeginAs(log, "brief");
  Must(log.transactions().SetBookmark(id, "brief", "v"));
  Must(log.transactions().Commit(id));
  Must(log.DeleteBookmark("brief"));
}

// The lineage that an opening writes first has an entry for each partition.
double FirstWriteOfOpening(const Setting& setting, std::int64_t count) {
  std::unique_ptr<Log> log = Must(Log::Open(setting.directory, Unattended(setting)));
  Must(log->CreateTopic(kCounted.topic));
  kAllPartitions.add(*log, count);
  log = nullptr;
  Log& reopened = OpenLog(setting, Unattended(setting));
  return CpuMicrosEach(count, [&] { Must(reopened.Append(kCounted, {{.value = "v"}})); });
}

// One transaction sets the bookmarks that exist anew, and then adds the rest up to `count`.
double FillUpBookmarks(const Setting& setting, std::int64_t count) {
  Log& log = Populated(kAllBookmarks, count / 2, Unattended(setting));
  const TransactionId id = BeginAs(log, "all");
  const double cost = CpuMicrosEach(count, [&] {
    SetBookmarks(log, id, 0, count);
    Must(log.transactions().Commit(id));
  });
  Require(Must(log.Bookmark(std::to_string(count - 1))) == "v", "a bookmark is missing");
  return cost;
}

double QueueCalls(const Setting& setting, std::int64_t count) {
  Log& log = OpenLog(setting, {.background_threads = false});
  Must(log.CreateTopic(kCounted.topic));
  const ProducerIdentity producer = Must(log.InitProducer());
  std::int64_t answered = 0;
  const auto done = [&](const absl::StatusOr<Appended>& result) {
    Require(Must(result).first_offset == answered++, "an answer is out of order");
  };
  const double cost = CpuMicrosEach(count, [&] {
    for (Sequence i = 0; i < count; ++i)
      log.AppendAsync(producer, kCounted, i, {{.value = "v"}}, done);
    Require(answered == 0, "a call did not wait");
    Must(log.Sync());
  });
  Require(answered == count, "a call was not answered");
  return cost;
}

// The longest that a call waits during a pass that looks for what has expired, in milliseconds.
// The look falls due after a tenth of the shortest expiry, so that is given to a kind that is
// absent.
double WaitDuringExpiry(const Setting& setting, const Population& population, std::int64_t count) {
  LogOptions options = Unattended(setting);
  (&population == &kAllGroups ? options.producer_expiry : options.group_expiry) = Duration(1000);
  Log& log = Populated(population, count, options);
  Settle(setting, log);
  double least = 1e3;
  for (int pass = 0; pass < 3; ++pass) {
    Pause(setting, 1.01);
    std::atomic<bool> done = false;
    const std::jthread maintainer([&] {
      Must(log.Maintain());
      done = true;
    });
    double longest = 0;
    do {
      const double start = Now();
      Must(log.WatermarksOf(kCounted));
      longest = std::max(longest, Now() - start);
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } while (!done);
    least = std::min(least, longest);
  }
  return 1e3 * least;
}

// Each producer's share of the pass that forgets them all.
double ExpireAllProducers(const Setting& setting, std::int64_t count) {
  LogOptions options = Unattended(setting);
  options.producer_expiry = Duration(1);
  Log& log = Populated(kAllProducers, count, options);
  Pause(setting, 1.01);
  const double cost = CpuMicrosEach(count, [&] { Must(log.Maintain()); });
  Require(setting.smoke || Must(log.Stats()).producers == 0, "some did not expire");
  return cost;
}

void AddLeftAlone(Section& section) {
  for (const Population* population : {&kAllPartitions, &kAllProducers, &kAllIds, &kAllOpen,
                                       &kAllPrepared, &kAllGroups, &kAllBookmarks}) {
    const auto cost = [population](const Setting& setting, std::int64_t count) {
      Log& log = Populated(*population, count, Unattended(setting));
      Settle(setting, log);
      return CostOfPass(setting, log);
    };
    AddCliff(section, {.name = population->name + "-idle",
                       .title = "An idle pass of maintenance among %s " + population->plural,
                       .count = static_cast<std::int64_t>(population->limit),
                       .cost = cost,
                       .rounds = 1});
  }
  for (const Population* population : {&kAllProducers, &kAllIds, &kAllGroups}) {
    const auto cost = [population](const Setting& setting, std::int64_t count) {
      return WaitDuringExpiry(setting, *population, count);
    };
    AddCliff(section,
             {.name = population->name + "-expiry",
              .title = "Longest wait of a call while expiry looks at %s " + population->plural,
              .unit = "ms",
              .count = static_cast<std::int64_t>(population->limit),
              .cost = cost,
              .rounds = 1});
    section.rows.back().target = {Target::kUnder, 20};  // As for any stall of an append.
  }
}

}  // namespace

void AddCounts(Section& section) {
  const std::string use_topic = "Create, append to and delete a topic";
  AddStepAmong(section, kAllPartitions, "topic", use_topic, UseTopicOnce);
  AddStepAmong(section, kAllPartitions, "stats", "`Stats`", [](Log& log) { Must(log.Stats()); });
  AddCliff(section, {.name = "partitions-first-write",
                     .title = "An opening's first write, for each of %s partitions",
                     .count = limits::kPartitions,
                     .cost = FirstWriteOfOpening});
  AddStepAmong(section, kAllProducers, "use", "Open a producer, append and close", UseProducerOnce);
  AddStepAmong(section, kAllProducers, "topic", use_topic, UseTopicOnce);
  AddCliff(section, {.name = "producers-expire",
                     .title = "Expire %s producers, for each",
                     .count = limits::kProducers,
                     .cost = ExpireAllProducers,
                     .rounds = 1});
  AddStepAmong(section, kAllIds, "use", "`Init`, commit and close", UseIdOnce);
  AddStepAmong(section, kAllOpen, "commit", "A transaction", CommitOneMore);
  AddStepAmong(section, kAllOpen, "topic", use_topic, UseTopicOnce);
  AddStepAmong(section, kAllPrepared, "commit", "A transaction", CommitOneMore);
  AddStepAmong(section, kAllBookmarks, "use", "Set and delete a bookmark", UseBookmarkOnce);
  AddCliff(section, {.name = "bookmarks-in-transaction",
                     .title = "Set %s bookmarks in one transaction, for each",
                     .count = limits::kBookmarks,
                     .cost = FillUpBookmarks});
  AddCliff(section, {.name = "queued-calls",
                     .title = "Queue and answer %s asynchronous calls, for each",
                     .count = limits::kQueuedCalls,
                     .cost = QueueCalls});
  AddLeftAlone(section);
}

}  // namespace oncelog::bench
