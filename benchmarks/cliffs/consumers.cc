// One active partition, member or group among many that lie idle.
#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "cliffs/cliffs.h"
#include "oncelog/limits.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace consumers {
namespace {

using Consumers = std::vector<std::unique_ptr<Consumer>>;

// It stays open until the trial's process ends, and so does whatever is given to Keep().
Log& QuietLog() {
  return *Must(Log::OpenInMemory(
                   {.durability = Durability::kProcessKill, .background_threads = false}))
              .release();
}
template <typename T>
T& Keep(std::unique_ptr<T> object) {
  return *object.release();
}

std::string Numbered(std::int64_t number) { return "n" + std::to_string(number); }

// Makes the topic "t", and returns the partition in its middle.
TopicPartition MakeWide(Log& log, std::int64_t partitions) {
  Must(log.CreateTopic("t", {.partitions = static_cast<int>(partitions)}));
  return {"t", static_cast<int>(partitions / 2)};
}

void AppendOne(Log& log, const TopicPartition& partition) {
  Must(log.Append(partition, {{.value = "x"}}));
}

void PollOne(Consumer& consumer, Records& records, Duration wait = {}) {
  Must(consumer.Poll(wait, records));
  Require(records.size() == 1, "a poll did not give the one new record");
}

std::unique_ptr<Consumer> Joined(Log& log, const ConsumerOptions& options) {
  std::unique_ptr<Consumer> consumer = Must(log.NewConsumer(options));
  Must(consumer->Subscribe({"t"}));
  return consumer;
}

// Microseconds for one step. The first few, which look at everything once, are not timed.
template <typename Step>
double TimeSteps(const Setting& setting, Step step) {
  for (int i = 0; i < 3; ++i) step();
  std::int64_t steps = 0;
  const double start = Now();
  do {
    for (int i = 0; i < 4; ++i, ++steps) step();
  } while (Now() < start + setting.seconds / 2);
  return 1e6 / PerSecond(steps, Now() - start);
}

template <Isolation kIsolation>
double PollSubscribed(const Setting& setting, std::int64_t partitions) {
  Log& log = QuietLog();
  const TopicPartition active = MakeWide(log, partitions);
  Consumer& consumer = Keep(Joined(log, {.group = "g", .isolation = kIsolation}));
  Records records;
  return TimeSteps(setting, [&] {
    AppendOne(log, active);
    PollOne(consumer, records);
    Require(Must(consumer.AtEnd()), "the consumer is not at the end");
  });
}

Consumer& AssignedToAll(Log& log, std::int64_t partitions) {
  std::vector<TopicPartition> all;
  all.reserve(partitions);
  for (int i = 0; i < partitions; ++i) all.push_back({"t", i});
  Consumer& consumer = Keep(Must(log.NewConsumer()));
  Must(consumer.Assign(std::move(all)));
  return consumer;
}

// A second thread answers each record with another, so both polls wait.
double PollWaiting(const Setting& setting, std::int64_t partitions) {
  constexpr std::chrono::seconds kWait(60);
  Log& log = QuietLog();
  const TopicPartition active = MakeWide(log, partitions);
  Must(log.CreateTopic("asks"));
  Consumer& consumer = AssignedToAll(log, partitions);
  Consumer& echo = Keep(Must(log.NewConsumer()));
  Must(echo.Assign({{"asks", 0}}));
  const std::jthread answerer([&] {
    for (Records asks; echo.Poll(kWait, asks).ok();) AppendOne(log, active);
  });
  Records records;
  const double cost = TimeSteps(setting, [&] {
    AppendOne(log, {"asks", 0});
    PollOne(consumer, records, kWait);
  });
  Must(log.Close());
  return cost;
}

double PollReadOnly(const Setting& setting, std::int64_t partitions) {
  LogOptions options = OptionsFor(setting, /*durable=*/false);
  Log& writer = OpenLog(setting, options);
  const TopicPartition active = MakeWide(writer, partitions);
  options.read_only = true;
  Consumer& consumer = AssignedToAll(OpenLog(setting, options), partitions);
  Records records;
  return TimeSteps(setting, [&] {
    AppendOne(writer, active);
    PollOne(consumer, records);
  });
}

template <bool kInTransaction>
double PollAndCommit(const Setting& setting, std::int64_t partitions) {
  Log& log = QuietLog();
  const TopicPartition active = MakeWide(log, partitions);
  Consumer& consumer = Keep(Joined(log, {.group = "g"}));
  Producer& producer = Keep(Must(log.NewProducer({.transactional_id = "p"})));
  Must(producer.InitTransactions());
  Records records;
  const double cost = TimeSteps(setting, [&] {
    AppendOne(log, active);
    PollOne(consumer, records);
    if (!kInTransaction) return Must(consumer.Commit());
    Must(producer.BeginTransaction());
    Must(producer.SendOffsetsToTransaction(consumer));
    Must(producer.CommitTransaction());
  });
  Require(Must(log.CommittedOffsets("g")) == Must(consumer.Positions()), "an offset is missing");
  return cost;
}

double SendAndCommit(const Setting& setting, std::int64_t partitions) {
  Log& log = QuietLog();
  const TopicPartition active = MakeWide(log, partitions);
  Producer& producer = Keep(Must(log.NewProducer({.transactional_id = "p"})));
  Must(producer.InitTransactions());
  Must(producer.BeginTransaction());
  for (int i = 0; i < partitions; ++i) Must(producer.Send("t", i, {.value = "x"}));
  Must(producer.CommitTransaction());
  Offset transactions = 1;
  const double cost = TimeSteps(setting, [&] {
    Must(producer.BeginTransaction());
    Must(producer.Send("t", active.partition, {.value = "x"}));
    Must(producer.Flush());
    Must(producer.CommitTransaction());
    ++transactions;
  });
  Require(Must(log.WatermarksOf(active)).last_stable == 2 * transactions, "a record is missing");
  return cost;
}

double SendAfterNewTopic(const Setting& setting, std::int64_t topics) {
  Log& log = QuietLog();
  Producer& producer = Keep(Must(log.NewProducer()));
  for (std::int64_t i = 0; i < topics; ++i) {
    Must(log.CreateTopic(Numbered(i)));
    Must(producer.Send(Numbered(i), {.value = "x"}));
  }
  Offset sent = 1;
  const double cost = TimeSteps(setting, [&] {
    Must(log.CreateTopic("other"));
    Must(log.DeleteTopic("other"));
    Must(producer.Send(Numbered(0), {.value = "x"}));
    Must(producer.Flush());
    ++sent;
  });
  Require(Must(log.WatermarksOf({Numbered(0), 0})).end == sent, "a record is missing");
  return cost;
}

double Process(const Setting& setting, std::int64_t partitions) {
  Log& log = QuietLog();
  const TopicPartition active = MakeWide(log, partitions);
  Offset handled = 0;
  const auto count = [&](const StoredRecord& /*record*/, Context& /*context*/) {
    ++handled;
    return absl::OkStatus();
  };
  Processor& processor = Keep(Must(
      Processor::Create(log, {.group = "g", .transactional_id = "p", .inputs = {"t"}}, count)));
  const double cost = TimeSteps(setting, [&] {
    AppendOne(log, active);
    Must(processor.RunUntilIdle());
  });
  Require(handled == Must(log.WatermarksOf(active)).end, "a record was not handled");
  return cost;
}

// From a record's append to its poll at the destination of a running mirror.
double TimeMirror(const Setting& setting, Log& source, const TopicPartition& active) {
  Log& destination = QuietLog();
  Mirror& mirror = Keep(Must(Mirror::Create(source, destination, {.name = "m"})));
  Must(mirror.RunUntilIdle());
  Consumer& consumer = Keep(Must(destination.NewConsumer()));
  Must(consumer.Assign({active}));
  const std::jthread runner([&] { Must(mirror.Run()); });
  Records records;
  const double cost = TimeSteps(setting, [&] {
    AppendOne(source, active);
    PollOne(consumer, records, std::chrono::seconds(60));
  });
  mirror.Stop();
  AppendOne(source, active);  // Or its poll would wait on.
  return cost;
}

double MirrorAmongTopics(const Setting& setting, std::int64_t topics) {
  Log& source = QuietLog();
  for (std::int64_t i = 0; i < topics; ++i) Must(source.CreateTopic(Numbered(i)));
  return TimeMirror(setting, source, {Numbered(0), 0});
}

double MirrorAmongPartitions(const Setting& setting, std::int64_t partitions) {
  Log& source = QuietLog();
  return TimeMirror(setting, source, MakeWide(source, partitions));
}

// The oldest member leaves, and a new one joins and learns of its partition.
double LeaveAndJoin(const Setting& setting, std::int64_t count) {
  Log& log = QuietLog();
  MakeWide(log, count);
  Consumers members(count);
  for (auto& member : members) member = Joined(log, {.group = "g"});
  std::size_t next = 0;
  return TimeSteps(setting, [&] {
    auto& member = members[next++ % members.size()];
    member.reset();
    member = Joined(log, {.group = "g"});
    Require(Must(member->Positions()).size() == 1, "the partitions are not shared evenly");
  });
}

// With room for one more. Each has a stored offset, and one in ten a member.
Log& LogWithGroups(std::int64_t groups) {
  Log& log = QuietLog();
  const Offsets start = {{MakeWide(log, 1), 0}};
  for (std::int64_t i = 1; i < groups; ++i) {
    Must(log.ResetOffsets(Numbered(i), start));
    if (i % 10 == 0) Keep(Joined(log, {.group = Numbered(i), .reset = OffsetReset::kLatest}));
  }
  return log;
}

double GroupsLife(const Setting& setting, std::int64_t groups) {
  Log& log = LogWithGroups(groups);
  Records records;
  return TimeSteps(setting, [&] {
    {
      const auto member = Joined(log, {.group = "n5g", .reset = OffsetReset::kLatest});
      Must(member->Poll({}, records));
      Must(member->Commit());
    }
    Require(Must(log.CommittedOffsets("n5g")).size() == 1, "the offset is missing");
    Must(log.DeleteGroup("n5g"));
  });
}

double DeleteTopicOfOneGroup(const Setting& setting, std::int64_t groups) {
  Log& log = LogWithGroups(groups);
  return TimeSteps(setting, [&] {
    Must(log.CreateTopic("other"));
    Must(log.ResetOffsets("g", {{{"other", 0}, 0}}));
    Must(log.DeleteTopic("other"));
    Require(Must(log.CommittedOffsets("g")).empty(), "an offset outlived its topic");
  });
}

double ChangeTopics(const Setting& setting, std::int64_t waiters) {
  Log& log = QuietLog();
  const TopicPartition watched = MakeWide(log, 1);
  std::atomic<std::int64_t> polling = 0;
  const auto wait = [&](std::int64_t number) {
    const auto note = [&](absl::Span<const TopicPartition> /*held*/) { ++polling; };
    Records records;
    PollOne(*Joined(log, {.group = Numbered(number), .on_assignment = note}), records,
            std::chrono::seconds(60));
  };
  std::vector<std::jthread> threads;
  threads.reserve(waiters);
  for (std::int64_t i = 0; i < waiters; ++i) threads.emplace_back(wait, i);
  while (polling < waiters) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const double cost = TimeSteps(setting, [&] {
    Must(log.CreateTopic("other"));
    Must(log.AlterTopic("other", {.partitions = 2}));
    Must(log.DeleteTopic("other"));
  });
  AppendOne(log, watched);
  return cost;
}

void AddRows(Section& section) {
  const auto add = [&](const char* name, const char* title, std::int64_t count, auto cost) {
    AddCliff(section, {.name = name, .title = title, .count = count, .cost = cost});
  };
  constexpr std::int64_t kWidest = limits::kPartitionsPerTopic;
  add("poll", "Poll and AtEnd, 1 active partition in %s", kWidest,
      PollSubscribed<Isolation::kReadCommitted>);
  add("poll-uncommitted", "Poll under kReadUncommitted, 1 in %s", kWidest,
      PollSubscribed<Isolation::kReadUncommitted>);
  add("poll-commit-order", "Poll under kCommitOrder, 1 in %s", kWidest,
      PollSubscribed<Isolation::kCommitOrder>);
  add("poll-waiting", "Poll that waits, 1 in %s", kWidest, PollWaiting);
  add("poll-read-only", "Poll of a read-only opener, 1 in %s", kWidest, PollReadOnly);
  add("offsets", "Poll and Commit, 1 in %s", kWidest, PollAndCommit<false>);
  add("offsets-in-transaction", "Poll, and offsets in a transaction, 1 in %s", kWidest,
      PollAndCommit<true>);
  add("send", "Send, Flush and CommitTransaction, 1 in %s", kWidest, SendAndCommit);
  add("processor", "Processor, a record, 1 active partition in %s", kWidest, Process);
  add("mirror-partitions", "Mirror, a record, 1 active partition in %s", 10'000,
      MirrorAmongPartitions);
  add("mirror-topics", "Mirror, a record, 1 active topic in %s", 10'000, MirrorAmongTopics);
  add("members", "A member leaves and one joins, among %s", 10'000, LeaveAndJoin);
  add("groups", "Join, Commit, leave and DeleteGroup, among %s groups", limits::kGroups,
      GroupsLife);
  add("groups-delete-topic", "DeleteTopic, among %s groups of other topics", limits::kGroups,
      DeleteTopicOfOneGroup);
  add("topic-changes", "Create, alter and delete a topic while %s other polls wait", 1'000,
      ChangeTopics);
  add("send-after-topic-change", "Send after a topic came and went, having sent to %s others",
      10'000, SendAfterNewTopic);
}

}  // namespace
}  // namespace consumers

void AddConsumers(Section& section) { consumers::AddRows(section); }

}  // namespace oncelog::bench
