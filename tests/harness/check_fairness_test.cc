// Correct apps that a careless CheckExactlyOnce() would accuse.
#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

using absl::StrCat;

// Every disk error, together with `other` at each of the first calls.
void ExpectNoFindingWithADiskErrorAnd(const Scenario& scenario, const std::string& other) {
  for (int call = 1; call <= 7; ++call) {
    for (int operation = 1; operation <= 16; ++operation) {
      const std::string plan = StrCat(other, "@", call, ",kDiskError@", operation);
      EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = plan}), Finding::kNone));
    }
  }
}

// It waits for the end by the watermarks, so no poll tells it that the disk has failed.
TEST(CheckFairness, NoDiskErrorLeavesTheAbortedCopiesOpen) {
  const Scenario scenario = Copying([](Log& log) -> absl::Status {
    RETURN_IF_ERROR(Copier()(log));
    while (true) {
      ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({"in", 0}));
      if (marks.last_stable == marks.end) return absl::OkStatus();
    }
  });
  ExpectNoFindingWithADiskErrorAnd(scenario, "kAbortedInput");
}

// The second instance copies some, and then the disk fails. The first finds that another has been
// at work and leaves the rest to that, so it writes nothing and never hears of the failure.
TEST(CheckFairness, RestartsAnInstanceThatSurvivedADiskError) {
  int lives = 0;
  const Scenario scenario = Copying([&](Log& log) {
    const int life = ++lives;
    Records records;
    RETURN_IF_ERROR(log.Read({"in", 0}, 0, records).status());
    return life == lives ? Copier()(log) : absl::OkStatus();
  });
  ExpectNoFindingWithADiskErrorAnd(scenario, "kZombie");
}

TEST(CheckFairness, RunsAnAppAgainThatTookAnEmptyPollForIdle) {
  const Scenario scenario = Copying(Copier());
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = "kEmptyPoll@1"}), Finding::kNone));
}

TEST(CheckFairness, DoesNotRestartAnAppThatSkipsKills) {
  int lives = 0;
  Scenario scenario = Copying([&](Log& log) {
    EXPECT_EQ(++lives, 1);
    return Copier()(log);
  });
  scenario.setup = [&, setup = scenario.setup](Log& log) {
    lives = 0;
    return setup(log);
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kEmptyPoll)}), Finding::kNone,
                    "runs were not judged"));
}

TEST(CheckFairness, SkippingAFaultOfOldSkipsItsKin) {
  const Scenario scenario = Copying([](Log& log) {
    RETURN_IF_ERROR(CrashPoint());
    return Copier()(log);
  });
  const auto runs = [&](const std::vector<Fault>& skip) {
    return CheckExactlyOnce(scenario, {.combinations = 0, .skip = skip}).runs;
  };
  EXPECT_EQ(runs(AllBut(Fault::kKillApp, Fault::kKillAtCrashPoint, Fault::kStall,
                        Fault::kStallAtCrashPoint)),
            2);
  EXPECT_GT(runs(AllBut(Fault::kKill, Fault::kKillAtCrashPoint)), runs(AllBut(Fault::kKill)));
  EXPECT_EQ(runs(AllBut(Fault::kZombie, Fault::kStallAtCrashPoint)),
            runs(AllBut(Fault::kZombie)) + 1);
}

// Writes each key's running count once for each poll.
Scenario Counting(const char* words) {
  const auto setup = [=](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("out"));
    return Feed(log, "in", Words(words));
  };
  const auto app = [](Log& log) {
    const auto send = [&](Producer& producer, const Records& records) -> absl::Status {
      std::map<std::string, int> added;
      for (const StoredRecord& record : records) ++added[std::string(*record.key)];
      for (const auto& [key, more] : added) {
        ASSIGN_OR_RETURN(const auto before, log.Bookmark(key));
        const std::string count = StrCat(std::stoi(before.value_or("0")) + more);
        RETURN_IF_ERROR(producer.SetBookmark(key, count));
        RETURN_IF_ERROR(producer.Send("out", {key, count}));
      }
      return absl::OkStatus();
    };
    return Copier{.send = send}(log);
  };
  return {setup, app};
}

TEST(CheckFairness, AllowsOutputThatFollowsTheSizeOfThePolls) {
  for (const char* words : {"a a b b", "a b b c"}) {
    EXPECT_TRUE(Found(CheckExactlyOnce(Counting(words)), Finding::kNone, "'out' follow the size"));
  }
  EXPECT_TRUE(Found(CheckExactlyOnce(Counting("d c b a")), Finding::kNone));
}

absl::Status SendWithMarkers(Producer& producer, const Records& records) {
  RETURN_IF_ERROR(producer.Send("out", {.value = "begin"}));
  RETURN_IF_ERROR(Copier::SendAll(producer, records));
  return producer.Send("out", {.value = "end"});
}

TEST(CheckFairness, AllowsMarkersAndNumbersOfBatches) {
  const auto numbered = [](Producer& producer, const Records& records) {
    for (const StoredRecord& record : records) {
      RETURN_IF_ERROR(producer.Send("out", {record.key, StrCat(records.begin()->offset)}));
    }
    return absl::OkStatus();
  };
  const CheckOptions polls = {.skip = AllBut(Fault::kKill, Fault::kShortPoll)};
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier{.send = numbered}), polls), Finding::kNone));
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Copying(Copier{.send = SendWithMarkers}), polls), Finding::kNone));
}

TEST(CheckFairness, MarkersDoNotExcuseAKeysRecordsOutOfOrder) {
  // It goes wrong only in a batch that starts at an odd offset, which takes a short poll.
  const auto send = [](Producer& producer, const Records& records) {
    std::vector<std::string_view> values;
    for (const StoredRecord& record : records) values.push_back(*record.value);
    if (records.begin()->offset % 2 == 1) std::ranges::reverse(values);
    for (const auto value : values) RETURN_IF_ERROR(producer.Send("out", {"k", value}));
    return producer.Send("out", {.value = "end"});
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier{.send = send}), {.replay = "kShortPoll@1"}),
                    Finding::kDiffers, "reordered"));
  const Scenario correct = Copying(Copier{.send = SendWithMarkers}, /*partitions=*/2);
  EXPECT_TRUE(
      Found(CheckExactlyOnce(correct, {.skip = AllBut(Fault::kShortPoll)}), Finding::kNone));
}

TEST(CheckFairness, AllowsABatchThatEndsAtAnEmptyPoll) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.group = "g", .max_poll_records = 2}));
    RETURN_IF_ERROR(consumer->Assign({{"in", 0}}));
    std::string batch;
    Records records;
    do {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      for (const StoredRecord& record : records) batch += *record.value;
    } while (!records.empty());
    RETURN_IF_ERROR(producer->BeginTransaction());
    if (!batch.empty()) RETURN_IF_ERROR(producer->Send("out", {.value = batch}));
    RETURN_IF_ERROR(producer->SendOffsetsToTransaction(*consumer));
    return producer->CommitTransaction();
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app)), Finding::kNone, "'out' follow the size"));
}

TEST(CheckFairness, StillComparesTheLastValuesOfSuchOutput) {
  Scenario scenario = Counting("a a a b a b");
  scenario.app = [correct = scenario.app](Log& log) -> absl::Status {
    // It forgets a count unless one poll gives it all its output.
    ASSIGN_OR_RETURN(const auto before, harness::ReadAll(log, "out"));
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
    RETURN_IF_ERROR(consumer->Assign({{"out", 0}}));
    Records records;
    RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
    if (records.size() < before.size()) RETURN_IF_ERROR(log.DeleteBookmark("a"));
    return correct(log);
  };
  const CheckOptions options = {.combinations = 0, .skip = AllBut(Fault::kKill, Fault::kShortPoll)};
  EXPECT_TRUE(
      Found(CheckExactlyOnce(scenario, options), Finding::kDiffers, "{key 'a', value '4'}"));
}

TEST(CheckFairness, ButNotRecordsLostToAShortPoll) {
  const auto only_pairs = [](Producer& producer, const Records& records) {
    return records.size() == 2 ? SendWithMarkers(producer, records) : SendWithMarkers(producer, {});
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier{.send = only_pairs})), Finding::kLost,
                    "after kShortPoll@1"));
}

TEST(CheckFairness, WaitsForATransactionThatTheWorldHoldsOpen) {
  std::unique_ptr<Producer> upstream;
  Scenario scenario = Copying([](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto watcher, log.NewConsumer());
    RETURN_IF_ERROR(watcher->Assign({{"in", 0}}));
    for (Records records; !watcher->AtEnd().value_or(true);) {
      RETURN_IF_ERROR(watcher->Poll(std::chrono::seconds(2), records));
    }
    return Copier()(log);
  });
  const auto begin = [&](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(upstream, log.NewProducer({.transactional_id = "upstream"}));
    RETURN_IF_ERROR(upstream->InitTransactions());
    RETURN_IF_ERROR(upstream->BeginTransaction());
    RETURN_IF_ERROR(upstream->Send("in", {.value = "g"}));
    return upstream->Flush();
  };
  scenario.meanwhile = {begin, [&](Log&) { return upstream->CommitTransaction(); }};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = "late@2"}), Finding::kNone, "committed"));
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = "late@2,kKill@1"}), Finding::kNone,
                    "not judged"));
}

TEST(CheckFairness, IgnoresTheHeadersThatItIsToldTo) {
  int traces = 0;
  const auto traced = [&](Producer& producer, const Records& records) {
    for (const StoredRecord& record : records) {
      const std::string trace = StrCat(++traces);
      const Header headers[] = {{"trace", trace}, {"from", record.key}};
      RETURN_IF_ERROR(producer.Send("out", {.value = record.value, .headers = headers}));
    }
    return absl::OkStatus();
  };
  const Scenario scenario = Copying(Copier{.send = traced});
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.ignore_headers = {"trace"}}), Finding::kNone));
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.ignore_headers = {"from"}}), Finding::kBadScenario,
                    "belongs in ignore_headers"));
}

}  // namespace
}  // namespace oncelog::test
