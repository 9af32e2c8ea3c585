#include <algorithm>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include "base/status.h"
#include "harness/names.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::CheckExactlyOnce;
using harness::CheckOptions;
using harness::Fault;
using harness::Feed;
using harness::Finding;
using harness::Report;
using harness::Scenario;
using App = std::function<absl::Status(Log&)>;

Scenario Copying(App app, int partitions = 1) {
  const auto setup = [partitions](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("out"));
    return Feed(log, "in", Words("a b c d e f"), {.partitions = partitions});
  };
  return {setup, std::move(app)};
}

std::vector<Fault> AllBut(Fault kept) {
  std::vector<Fault> others;
  for (const harness::FaultName& named : harness::kFaultNames) {
    if (named.fault != kept) others.push_back(named.fault);
  }
  return others;
}

// A correct app, unless one of its two steps is replaced.
struct Copier {
  using Send = std::function<absl::Status(Producer&, const Records&)>;
  static absl::Status SendAll(Producer& producer, const Records& records) {
    for (const StoredRecord& record : records) RETURN_IF_ERROR(producer.Send("out", record));
    return absl::OkStatus();
  }

  Send send = SendAll;
  std::function<absl::Status(Producer&)> commit = &Producer::CommitTransaction;
  int batch = 2;

  absl::Status operator()(Log& log) const {
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto consumer,
                     log.NewConsumer({.group = "g", .max_poll_records = batch}));
    RETURN_IF_ERROR(consumer->Subscribe({"in"}));
    for (Records records;;) {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      if (records.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(producer->BeginTransaction());
      RETURN_IF_ERROR(send(*producer, records));
      RETURN_IF_ERROR(producer->SendOffsetsToTransaction(*consumer));
      RETURN_IF_ERROR(commit(*producer));
    }
  }
};

// Runs `first` in the first life of each run, and `later` after a restart.
Scenario Changing(const App& first, const App& later, int partitions = 1) {
  const auto app = [=](Log& log) {
    const bool restarted = log.ListTopics().value().contains("started");
    RETURN_IF_ERROR(log.CreateTopic("started"));
    return (restarted ? later : first)(log);
  };
  return Copying(app, partitions);
}

// Stores the messages in `topic` in one transaction, unless it has records.
App Writing(const std::vector<harness::Message>& messages, const TopicOptions& options = {}) {
  return [=](Log& log) -> absl::Status {
    RETURN_IF_ERROR(log.CreateTopic("t", options));
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    RETURN_IF_ERROR(producer->BeginTransaction());
    for (const harness::Message& message : messages) {
      RETURN_IF_ERROR(
          producer->Send("t", message.partition.value_or(0), {message.key, message.value}));
    }
    return producer->CommitTransaction();
  };
}

// The finding when a kill before anything is stored makes `later` the output in place of `first`.
Report Instead(const App& first, const App& later, CheckOptions options = {}) {
  options.replay = "kKill@1";
  return CheckExactlyOnce(Changing(first, later), options);
}

TEST(Check, PassesACorrectAppAndCountsItsRuns) {
  const Report report = CheckExactlyOnce(Copying(Copier()), {.combinations = 30});
  EXPECT_TRUE(Found(report, Finding::kNone, "in its 16 calls, and under 30 combinations"));
  EXPECT_GT(report.runs, 16 * 8 + 30);
  EXPECT_EQ(report.replay, "");
}

TEST(Check, EachKindOfFaultStrikesByItself) {
  // It claims to have finished whatever happened, so any fault that stops it loses records.
  const App careless = [](Log& log) {
    Copier()(log).IgnoreError();
    return absl::OkStatus();
  };
  // It starts from nothing each time, so any fault that restarts it, or runs another, doubles some.
  const App forgetful = [](Log& log) { return Feed(log, "out", Words("a")); };
  const App twice = [&](Log& log) {
    RETURN_IF_ERROR(forgetful(log));
    return forgetful(log);
  };
  for (const harness::FaultName& named : harness::kFaultNames) {
    // These stop no app that runs alone, and have tests of their own.
    if (named.fault == Fault::kSlowStart || named.fault == Fault::kAbortedInput) continue;
    const CheckOptions only = {.combinations = 0, .skip = AllBut(named.fault)};
    Report report = CheckExactlyOnce(Copying(careless), only);
    if (report.finding == Finding::kNone) report = CheckExactlyOnce(Copying(twice), only);
    EXPECT_TRUE(report.finding == Finding::kLost || report.finding == Finding::kDuplicate)
        << named.name << ": " << report;
    EXPECT_TRUE(report.replay.starts_with(std::string(named.name) + "@")) << report;
  }
}

TEST(Check, TellsExtraFromMissingFromBothFromReordered) {
  const App clean = Writing(Words("a b"));
  EXPECT_TRUE(Found(Instead(clean, Writing(Words("a b a"))), Finding::kDuplicate,
                    "Extra records (1):\n  t/0 offset 2 {key 'a', value 'a'}\n"));
  EXPECT_TRUE(Found(Instead(clean, Writing(Words("a"))), Finding::kLost,
                    "(1):\n  t/0 offset 1 {key 'b', value 'b'}\n"));
  EXPECT_TRUE(Found(Instead(clean, Writing(Words("a c"))), Finding::kDiffers, "Missing"));
  EXPECT_TRUE(Found(Instead(clean, Writing(Words("b a"))), Finding::kDiffers, "reordered"));
  EXPECT_TRUE(
      Found(Instead(Writing({{"k", ""}}), Writing({{"k", std::nullopt}})), Finding::kDiffers));
}

TEST(Check, IgnoresWhatItIsToldTo) {
  const App clean = Writing(Words("a b"));
  EXPECT_TRUE(Found(Instead(clean, Writing(Words("b a")), {.ignore_order = true}), Finding::kNone));
  EXPECT_TRUE(Found(Instead(clean, Writing({}), {.ignore_topics = {"t"}}), Finding::kNone));
}

TEST(Check, ComparesOnlyTheFinalValuesOfACompactedTopic) {
  const TopicOptions table = {.compact = true};
  const App clean = Writing({{"a", "1"}, {"b", "1"}, {"a", "2"}, {"b", std::nullopt}}, table);
  EXPECT_TRUE(Found(Instead(clean, Writing({{"a", "2"}}, table)), Finding::kNone));
  EXPECT_TRUE(Found(Instead(clean, Writing({{"a", "2"}, {"a", "1"}}, table)), Finding::kDiffers));
}

TEST(Check, AllowsAnotherPartitionOnlyWithoutAKey) {
  const auto placed = [](harness::Message message, int partition) {
    message.partition = partition;
    return Writing({message}, {.partitions = 2});
  };
  EXPECT_TRUE(Found(Instead(placed("v", 0), placed("v", 1)), Finding::kNone));
  EXPECT_TRUE(Found(Instead(placed({"k", "v"}, 0), placed({"k", "v"}, 1)), Finding::kDiffers));
}

TEST(Check, AllowsOtherOffsetsTimesBoundariesAndInterleavings) {
  const App late = [](Log& log) {
    ASSIGN_OR_RETURN(const auto idle, log.NewConsumer());
    RETURN_IF_ERROR(idle->Assign({}));
    Records none;
    RETURN_IF_ERROR(idle->Poll(std::chrono::seconds(1), none));
    return Copier{.batch = 1}(log);
  };
  std::set<std::string> outputs;
  Scenario scenario = Changing(Copier{.batch = 5}, late, 3);
  scenario.verify = [&](Log& log) {
    outputs.insert(WordsIn(log, "out"));
    return absl::OkStatus();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.combinations = 10}), Finding::kNone));
  EXPECT_GT(outputs.size(), 1U);
}

TEST(Check, FindsOneInputPartitionReorderedAmongSeveral) {
  const auto backwards = [](Producer& producer, const Records& records) {
    std::vector<StoredRecord> all;
    for (const StoredRecord& record : records) all.insert(all.begin(), record);
    for (const StoredRecord& record : all) RETURN_IF_ERROR(producer.Send("out", record));
    return absl::OkStatus();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Changing(Copier(), Copier{.send = backwards}, 2)),
                    Finding::kDiffers, "reordered"));
}

TEST(Check, RunsVerifyAfterEachRun) {
  Scenario scenario = Copying(Copier());
  scenario.verify = [](Log& log) {
    const bool aborted = log.WatermarksOf({"out", 0})->end > 9;
    return aborted ? absl::InternalError("it was aborted") : absl::OkStatus();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kVerifyFailed, "it was aborted"));
  scenario.verify = [](Log&) { return absl::InternalError("never"); };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kVerifyFailed, "without any fault"));
}

TEST(Check, FindsAnAppThatNeverFinishes) {
  const App failing = [](Log&) { return absl::InternalError("stale lock"); };
  EXPECT_TRUE(Found(Instead(Copier(), failing), Finding::kStuck, "stale lock"));
  const App endless = [](Log& log) {
    const auto processor =
        Processor::Create(log, {.group = "g", .transactional_id = "id", .inputs = {"in"}},
                          [](const StoredRecord&, Context&) { return absl::OkStatus(); });
    return processor.value()->Run();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(endless), {.max_calls = 500}), Finding::kStuck,
                    "must return once it is idle"));
}

TEST(Check, UnwindsAnAppThatRepeatsAHopelessCall) {
  const auto insist = [](Producer& producer) {
    while (!producer.CommitTransaction().ok()) continue;
    return absl::OkStatus();
  };
  const Scenario scenario = Copying(Copier{.commit = insist});
  const auto under = [&](Fault fault) {
    return CheckExactlyOnce(scenario, {.combinations = 0, .skip = AllBut(fault)});
  };
  EXPECT_TRUE(Found(under(Fault::kKill), Finding::kNone));  // A real kill would end the loop.
  EXPECT_TRUE(Found(under(Fault::kTimeOut), Finding::kStuck, "never finished"));
  EXPECT_TRUE(Found(under(Fault::kFence), Finding::kStuck, "never finished"));
}

TEST(Check, AnUnwoundAppIsCleanedUpAndItsOwnHandlersAreSkipped) {
  const auto resource = std::make_shared<int>();
  int handled = 0;
  const App stubborn = [&](Log& log) {
    const std::shared_ptr<int> held = resource;  // NOLINT(*-unnecessary-copy-*)
    try {
      while (!log.Append({"out", 0}, {{}}).ok()) continue;
    } catch (const std::exception&) {
      ++handled;
    }
    return absl::OkStatus();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(stubborn), {.replay = "kKill@1"}), Finding::kNone));
  EXPECT_EQ(resource.use_count(), 1);
  EXPECT_EQ(handled, 0);
}

TEST(Check, FindsWhatOnlyAZombieShows) {
  // Where it is comes from the output itself, so no crash confuses it; but nothing fences it.
  const App unfenced = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({"out", 0}));
    if (marks.end > 0) return absl::OkStatus();
    return log.Append({"out", 0}, {{.value = "once"}}).status();
  };
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Copying(unfenced), {.skip = {Fault::kZombie}}), Finding::kNone));
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(unfenced)), Finding::kDuplicate,
                    "a second instance starts\n      2  | append 1 record to out/0\n"));
}

// Numbers the records of "in". Its count is in a compacted topic, and its position in a bookmark
// or in a group's offsets.
struct Numberer {
  enum class Early { kNothing, kCount, kPosition };
  Early early = Early::kNothing;  // What it reads before InitTransactions().
  bool bookmark = false;
  Isolation isolation = Isolation::kReadCommitted;
  std::string id = "id";

  static absl::StatusOr<int> Count(Log& log) {
    ASSIGN_OR_RETURN(const auto table, harness::ReadTable(log, "count"));
    return table.empty() ? 0 : std::stoi(table.at("n"));
  }

  absl::StatusOr<Offset> Position(Log& log) const {
    ASSIGN_OR_RETURN(const auto marked, log.Bookmark("in"));
    ASSIGN_OR_RETURN(Offsets committed, log.CommittedOffsets("g"));
    return bookmark ? std::stoi(marked.value_or("0")) : committed[{"in", 0}];
  }

  absl::Status operator()(Log& log) const {
    RETURN_IF_ERROR(log.CreateTopic("count", {.compact = true}));
    ASSIGN_OR_RETURN(int count, Count(log));
    ASSIGN_OR_RETURN(Offset position, Position(log));
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = id}));
    RETURN_IF_ERROR(producer->InitTransactions());
    if (early != Early::kCount) {
      ASSIGN_OR_RETURN(count, Count(log));
    }
    if (early != Early::kPosition) {
      ASSIGN_OR_RETURN(position, Position(log));
    }
    ASSIGN_OR_RETURN(
        const auto consumer,
        log.NewConsumer({.group = "g", .isolation = isolation, .max_poll_records = 2}));
    RETURN_IF_ERROR(consumer->Assign({{"in", 0}}));
    RETURN_IF_ERROR(consumer->Seek({"in", 0}, position));
    for (Records records;;) {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      if (records.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(producer->BeginTransaction());
      for (const StoredRecord& record : records) {
        RETURN_IF_ERROR(producer->Send("out", {record.key, std::to_string(++count)}));
        position = record.offset + 1;
      }
      RETURN_IF_ERROR(producer->Send("count", {"n", std::to_string(count)}));
      RETURN_IF_ERROR(bookmark ? producer->SetBookmark("in", std::to_string(position))
                               : producer->SendOffsetsToTransaction(*consumer));
      RETURN_IF_ERROR(producer->CommitTransaction());
    }
  }
};

TEST(Check, PassesAnAppThatReadsAgainAfterInit) {
  for (const bool bookmark : {false, true}) {
    EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Numberer{.bookmark = bookmark})), Finding::kNone));
  }
}

TEST(Check, FindsStateReadBeforeInit) {
  const Scenario scenario = Copying(Numberer{.early = Numberer::Early::kCount});
  const Report report = CheckExactlyOnce(scenario);
  EXPECT_TRUE(Found(report, Finding::kDiffers, "only after InitTransactions()"));
  EXPECT_TRUE(Found(report, Finding::kDiffers, "| commit the transaction   <== kSlowStart"));
  EXPECT_EQ(CheckExactlyOnce(scenario, {.replay = report.replay}).explanation, report.explanation);
}

TEST(Check, FindsOffsetsOrABookmarkReadBeforeInit) {
  for (const bool bookmark : {false, true}) {
    const Numberer app = {.early = Numberer::Early::kPosition, .bookmark = bookmark};
    EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app)), Finding::kDiffers, "after kSlowStart@"));
  }
}

// The poll before InitTransactions() is made twice, and shifts the numbers of the later calls.
TEST(Check, ASlowStartStrikesEachCommit) {
  int overtaken = 0;
  Scenario scenario = Copying([&](Log& log) {
    RETURN_IF_ERROR(harness::ReadAll(log, "in").status());
    absl::Status status = Copier()(log);
    overtaken += ErrorOf(status) == Error::kFenced ? 1 : 0;
    return status;
  });
  const CheckOptions only = {.combinations = 0, .skip = AllBut(Fault::kSlowStart)};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, only), Finding::kNone, "3 single faults"));
  EXPECT_EQ(overtaken, 2);  // After the third commit, nothing is left to be fenced from.
}

// Copies the next record of `from` to each of `to`, and keeps its place in a bookmark. Gives
// whether there was one.
absl::StatusOr<bool> CopyOne(Producer& producer, Consumer& consumer, const std::string& from,
                             const std::vector<std::string>& to) {
  Records records;
  RETURN_IF_ERROR(consumer.Poll(Duration(0), records));
  if (records.empty()) return false;
  const StoredRecord record = *records.begin();
  const std::string value = from + ":" + std::string(*record.value);
  RETURN_IF_ERROR(producer.BeginTransaction());
  for (const std::string& topic : to) RETURN_IF_ERROR(producer.Send(topic, {.value = value}));
  RETURN_IF_ERROR(producer.SetBookmark(from, std::to_string(record.offset + 1)));
  RETURN_IF_ERROR(producer.CommitTransaction());
  return true;
}

absl::Status SeekToBookmark(Log& log, Consumer& consumer, const std::string& topic) {
  ASSIGN_OR_RETURN(const std::optional<std::string> next, log.Bookmark(topic));
  return consumer.Seek({topic, 0}, std::stoi(next.value_or("0")));
}

TEST(Check, RebalancesAGroupThatCommitsNoOffsets) {
  const App seeks_only_at_its_start = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.group = "g", .max_poll_records = 1}));
    RETURN_IF_ERROR(consumer->Subscribe({"in"}));
    RETURN_IF_ERROR(SeekToBookmark(log, *consumer, "in"));
    while (true) {
      ASSIGN_OR_RETURN(const bool copied, CopyOne(*producer, *consumer, "in", {"out"}));
      if (!copied) return absl::OkStatus();
    }
  };
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Copying(seeks_only_at_its_start)), Finding::kDuplicate, "kRebalance"));
}

TEST(Check, AllowsAnyOrderToAnAppThatReadsItsOwnOutputWithoutAGroup) {
  const App two_stages = [](Log& log) -> absl::Status {
    RETURN_IF_ERROR(log.CreateTopic("mid"));
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto first, log.NewConsumer({.max_poll_records = 1}));
    ASSIGN_OR_RETURN(const auto second, log.NewConsumer({.max_poll_records = 1}));
    RETURN_IF_ERROR(first->Assign({{"in", 0}}));
    RETURN_IF_ERROR(second->Assign({{"mid", 0}}));
    RETURN_IF_ERROR(SeekToBookmark(log, *first, "in"));
    RETURN_IF_ERROR(SeekToBookmark(log, *second, "mid"));
    while (true) {
      ASSIGN_OR_RETURN(const bool one, CopyOne(*producer, *first, "in", {"mid", "out"}));
      ASSIGN_OR_RETURN(const bool two, CopyOne(*producer, *second, "mid", {"out"}));
      if (!one && !two) return absl::OkStatus();
    }
  };
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Copying(two_stages), {.skip = AllBut(Fault::kKill)}), Finding::kNone));
}

TEST(Check, FindsInputReadUncommitted) {
  const Scenario scenario = Copying(Numberer{.isolation = Isolation::kReadUncommitted});
  const Report report = CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kAbortedInput)});
  EXPECT_TRUE(Found(report, Finding::kDiffers, "Read with kReadCommitted"));
  EXPECT_EQ(report.replay, "kAbortedInput@1");
  EXPECT_EQ(CheckExactlyOnce(scenario, {.replay = report.replay}).explanation, report.explanation);
}

TEST(Check, AbortsNoCopiesWhereTheAppWrites) {
  Scenario scenario = Copying(Copier());
  scenario.setup = [setup = scenario.setup](Log& log) {
    RETURN_IF_ERROR(setup(log));
    return Feed(log, "out", Words("seed"));
  };
  std::set<Offset> input_ends;
  std::set<Offset> output_ends;
  scenario.verify = [&](Log& log) {
    input_ends.insert(log.WatermarksOf({"in", 0})->end);
    output_ends.insert(log.WatermarksOf({"out", 0})->end);
    return absl::OkStatus();
  };
  const CheckOptions only = {.combinations = 0, .skip = AllBut(Fault::kAbortedInput)};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, only), Finding::kNone));
  EXPECT_EQ(input_ends.size(), 2U);
  EXPECT_EQ(output_ends.size(), 1U);
}

// No group guards a bookmark, so only the id can fence.
TEST(Check, FindsANewIdAtEachStartWhereNothingElseFences) {
  int lives = 0;
  const App app = [&](Log& log) {
    return Numberer{.bookmark = true, .id = std::to_string(++lives)}(log);
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app)), Finding::kDuplicate, "after kZombie@"));
}

TEST(Check, FindsAndShortensWhatNeedsTwoFaults) {
  const auto retry_once = [](Producer& producer) {
    absl::Status status = producer.CommitTransaction();
    if (ErrorOf(status) != Error::kOutcomeUnknown) return status;
    status = producer.CommitTransaction();
    return ErrorOf(status) == Error::kOutcomeUnknown ? absl::CancelledError() : status;
  };
  const Scenario scenario = Copying([&](Log& log) {
    const absl::Status status = Copier{.commit = retry_once}(log);
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  });
  CheckOptions options = {.combinations = 0, .skip = AllBut(Fault::kLoseRequest)};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, options), Finding::kNone));
  options.combinations = 1000;
  const Report report = CheckExactlyOnce(scenario, options);
  EXPECT_TRUE(Found(report, Finding::kLost));
  const Report replayed = CheckExactlyOnce(scenario, {.replay = report.replay});
  EXPECT_EQ(replayed.explanation, report.explanation);
  EXPECT_EQ(replayed.runs, 3);
  EXPECT_LE(std::ranges::count(report.replay, '@'), 3) << report;
}

TEST(Check, RefusesAScenarioThatProvesNothing) {
  const App fail = [](Log&) { return absl::InternalError("broken"); };
  const App idle = [](Log&) { return absl::OkStatus(); };
  const App throwing = [](Log&) -> absl::Status { throw std::runtime_error("thrown"); };
  int run = 0;
  const App random = [&](Log& log) { return Feed(log, "out", {std::to_string(++run)}); };
  const auto refused = [](const Scenario& scenario, const char* why, const char* replay = "") {
    return Found(CheckExactlyOnce(scenario, {.replay = replay}), Finding::kBadScenario, why);
  };
  EXPECT_TRUE(refused({}, "no app"));
  EXPECT_TRUE(refused({fail, Copier()}, "The setup failed"));
  EXPECT_TRUE(refused(Copying(fail), "broken"));
  EXPECT_TRUE(refused(Copying(throwing), "thrown"));
  EXPECT_TRUE(refused(Copying(idle), "nothing was checked"));
  EXPECT_TRUE(refused(Copying(random), "not repeatable"));
  for (const char* replay : {"kKill", "kKill@0", "kNone@1", "kKill@1,"}) {
    EXPECT_TRUE(refused(Copying(Copier()), "no run to replay", replay));
  }
  EXPECT_TRUE(refused(Copying(Copier()), "never struck", "kKill@999"));
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier()), {.ignore_topics = {"typo"}}),
                    Finding::kBadScenario, "'typo'"));
}

}  // namespace
}  // namespace oncelog::test
