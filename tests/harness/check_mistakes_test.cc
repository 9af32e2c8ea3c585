// The mistakes of fencing, rebalancing and isolation that CheckExactlyOnce() finds in an app.
#include <set>
#include <string>
#include <utility>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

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
                    "    2  #2   append 1 record to out/0: offset 0\n"));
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
  EXPECT_TRUE(Found(report, Finding::kDiffers, "#2   commit transaction 3   <== kSlowStart"));
  EXPECT_EQ(CheckExactlyOnce(scenario, {.replay = report.replay}).explanation, report.explanation);
}

TEST(Check, FindsOffsetsOrABookmarkReadBeforeInit) {
  for (const bool bookmark : {false, true}) {
    const Numberer app = {.early = Numberer::Early::kPosition, .bookmark = bookmark};
    EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app)), Finding::kDiffers, "after kSlowStart@"));
  }
}

TEST(Check, ReportsWhatEachInstanceReadAndWrote) {
  const Numberer app = {.early = Numberer::Early::kPosition, .bookmark = true};
  const Report report = CheckExactlyOnce(Copying(app), {.replay = "kSlowStart@5"});
  for (const char* line : {"#1   Bookmark 'in': none\n", "#2   take the transactional id 'id'\n",
                           "#2   poll: in/0@0 'a'='a', @1 'b'='b'\n",
                           "#2   SetBookmark 'in': '2'\n", "#1   Seek in/0: offset 0\n",
                           "#1   append 2 records to out/0 in transaction 5: offsets 3 to 4\n"}) {
    EXPECT_TRUE(Found(report, Finding::kDiffers, line));
  }
}

TEST(Check, StallsNoAppBeforeInitThatSkipsSlowStarts) {
  const Scenario scenario =
      Copying(Numberer{.early = Numberer::Early::kPosition, .bookmark = true});
  EXPECT_NE(
      CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kZombie, Fault::kStall, Fault::kSlowStart)})
          .finding,
      Finding::kNone);
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kZombie, Fault::kStall)}),
                    Finding::kNone));
}

// It reads too early only after a restart, so it takes a slow start that follows another fault.
TEST(Check, ReplaysACombinationWithASlowStart) {
  const Scenario scenario = Copying([](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto position, log.Bookmark("in"));
    using Early = Numberer::Early;
    return Numberer{.early = position ? Early::kPosition : Early::kNothing, .bookmark = true}(log);
  });
  CheckOptions options = {.combinations = 1000, .skip = AllBut(Fault::kKill, Fault::kSlowStart)};
  for (; std::cmp_less(options.seed, Scaled(10)); ++options.seed) {
    options.replay = "";
    const Report report = CheckExactlyOnce(scenario, options);
    EXPECT_TRUE(Found(report, Finding::kDiffers, "only after InitTransactions()"));
    options.replay = report.replay;
    EXPECT_EQ(CheckExactlyOnce(scenario, options).explanation, report.explanation);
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

}  // namespace
}  // namespace oncelog::test
