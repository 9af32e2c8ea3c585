// What oncelog's conveniences cost, each against the plainest way to do the same.
#include <algorithm>
#include <numeric>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "oncelog/producer_state_table.h"
#include "sections.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

void AddClients(Section& section) {
  const Workload batches{.records = 100};
  const Source append = section.Add(WriteTrial("send/log", batches, OnLog()), "Log::Append of 100");
  const Source send = section.Add(WriteTrial("send/producer", batches, OnLog(Api::kSend)));
  const Source by_key = section.Add(WriteTrial("send/by-key", batches, OnLog(Api::kSendByKey)));
  const Source read = section.Add(ReadTrial("poll/log", OnLog()), "Log::Read");
  const Source poll = section.Add(ReadTrial("poll/consumer", OnLog(Api::kConsumer)));
  const Target most{Target::kRatioAtLeast, 0.7};
  section.rows.push_back({"Producer::Send, kProcessKill", "records/s", send, {append}, most});
  section.rows.push_back(
      {"The same, placed by key in 8 partitions", "records/s", by_key, {append}});
  section.rows.push_back({"Consumer::Poll", "records/s", poll, {read}, most});

  for (const bool durable : {true, false}) {
    const std::string name = durable ? "thousand-durable/" : "thousand/";
    const Workload workload{.records = 1000, .durable = durable};
    section.rows.push_back(
        {std::string("Transactions of 1,000 records, ") + (durable ? "durable" : "kProcessKill"),
         "records/s",
         section.Add(WriteTrial(name + "transaction", workload, OnLog(Api::kSendInTransaction))),
         {section.Add(WriteTrial(name + "flush", workload, OnLog(Api::kSendAndFlush)),
                      "Flushed as often")},
         {Target::kRatioAtLeast, 0.97}});
  }
}

void AddThreads(Section& section) {
  section.rows.push_back(
      {"Durable AppendAsync, 1 thread",
       "records/s",
       section.Add(WriteTrial("async/one", {.durable = true}, OnLog(Api::kAsync))),
       {section.Add(WriteTrial("async/blocking", {.durable = true, .writers = 64}, OnLog()),
                    "64 blocking threads")},
       {Target::kRatioAtLeast, 1}});
  for (const int records : {1, 100}) {
    const std::string name = "threads" + std::to_string(records);
    section.rows.push_back(
        {"2 threads append batches of " + std::to_string(records) + ", kProcessKill",
         "records/s",
         section.Add(WriteTrial(name + "/two", {.records = records, .writers = 2}, OnLog())),
         {section.Add(WriteTrial(name + "/one", {.records = records}, OnLog()), "1 thread")},
         {Target::kRatioAtLeast, 0.7}});
  }
}

// Calls update(id, pass) for every producer in a fixed random order, pass after pass. Returns the
// nanoseconds for each call after the first pass; `verify(id, passes)` must then hold for each.
template <typename Update, typename Verify>
Figures TimeUpdates(const Setting& setting, std::int64_t producers, Update update, Verify verify) {
  std::vector<std::int64_t> order(producers);
  std::iota(order.begin(), order.end(), 1);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  for (const std::int64_t id : order) update(id, 0);
  const Driven driven = Drive(1, setting.seconds / 2, 1'000'000, [&](int, std::int64_t call) {
    for (const std::int64_t id : order) update(id, call + 1);
  });
  for (const std::int64_t id : order) Require(verify(id, driven.calls[0] + 1), "a lost update");
  return {{"time", 1e9 / PerSecond(driven.calls[0] * producers, driven.seconds)}};
}

Figures TimeHashMap(const Setting& setting, std::int64_t producers) {
  absl::flat_hash_map<std::int64_t, std::int64_t> map;
  return TimeUpdates(
      setting, producers, [&](std::int64_t id, Sequence pass) { map[id] = pass + 1; },
      [&](std::int64_t id, Sequence passes) { return map[id] == passes; });
}

template <bool kAdmit>
Figures TimeTable(const Setting& setting, std::int64_t producers) {
  using Verdict = ProducerStateTable::Verdict;
  ProducerStateTable table;
  for (std::int64_t id = 1; id <= producers; ++id) table.Register({ProducerId{id}, Epoch{0}});
  const auto stamp = [](std::int64_t id, Sequence sequence) {
    return BatchStamp{
        {ProducerId{id}, Epoch{0}}, sequence, 1, static_cast<std::uint64_t>(sequence)};
  };
  const auto update = [&](std::int64_t id, Sequence pass) {
    const BatchStamp batch = stamp(id, pass);
    if constexpr (kAdmit) {
      Require(table.Admit(0, batch, pass).verdict == Verdict::kAppend, "refused");
    } else {
      Require(table.Check(0, batch).verdict == Verdict::kAppend, "refused");
      table.Apply(0, batch, pass);
    }
  };
  return TimeUpdates(setting, producers, update, [&](std::int64_t id, Sequence passes) {
    return table.Check(0, stamp(id, passes - 1)).original_offset == passes - 1;
  });
}

void AddTable(Section& section) {
  for (const auto& [producers, text] :
       {std::pair<std::int64_t, std::string>{1000, "1,000"}, {1'000'000, "1,000,000"}}) {
    const auto add = [&section, count = producers](const char* subject, auto time) {
      const Trial trial{"table" + std::to_string(count) + '/' + subject,
                        [=](const Setting& setting) { return time(setting, setting.Size(count)); }};
      return Figure(section.Add(trial, "flat_hash_map update"), "time");
    };
    const Source map = add("map", TimeHashMap);
    const Target twice{Target::kRatioUnder, 2};
    section.rows.push_back({"ProducerStateTable::Admit, " + text + " producers",
                            "ns",
                            add("admit", TimeTable<true>),
                            {map},
                            twice});
    section.rows.push_back({"Check and Apply, " + text + " producers",
                            "ns",
                            add("check-apply", TimeTable<false>),
                            {map},
                            twice});
  }
}

// Counts in the second segment: starting a segment allocates, and is no steady state.
Figures CountAllocations(const Setting& setting, bool durable) {
  Log& log = OpenLog(setting, OptionsFor(setting, durable));
  Must(log.CreateTopic("t"));
  const TopicPartition partition{"t", 0};
  const ProducerIdentity producer = Must(log.InitProducer());
  Sequence next = 0;
  const auto append = [&](int count) {
    Must(log.Append(producer, partition, next, kPayload.Batch(next, count)));
    next += count;
  };
  while (Must(log.Stats()).journal_bytes < OptionsFor(setting, durable).segment_bytes) append(1000);
  for (int i = 0; i < 100; ++i) append(1);
  const std::int64_t before = AllocationsByThisThread();
  for (std::int64_t i = setting.Size(durable ? 1000 : 500'000); i > 0; --i) append(1);
  const std::int64_t allocations = AllocationsByThisThread() - before;
  RequireReadBack(ReadPartition(log, partition), kPayload.DigestOf(0, next));
  return {{"allocations", static_cast<double>(allocations)}};
}

void AddAllocations(Section& section) {
  for (const bool durable : {false, true}) {
    const Trial trial{durable ? "allocations/durable" : "allocations/process-kill",
                      [=](const Setting& setting) { return CountAllocations(setting, durable); },
                      2};
    section.rows.push_back(
        {.title = durable ? "1,000 durable appends" : "500,000 appends, kProcessKill",
         .unit = "allocations",
         .ours = Figure(section.Add(trial), "allocations"),
         .target = {Target::kZero}});
  }
}

}  // namespace

Section FurtherSection() {
  Section section{.name = "further"};
  AddClients(section);
  AddThreads(section);
  AddTable(section);
  AddAllocations(section);
  return section;
}

}  // namespace oncelog::bench
