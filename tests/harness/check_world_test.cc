// What the world does to an app in CheckExactlyOnce(), each with a mistake that needs it.
#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

using testing::ContainsRegex;
using testing::MatchesRegex;

// Hands each poll of "in", from `position` on, to `take`.
absl::Status EachPoll(Log& log, Offset position,
                      absl::FunctionRef<absl::Status(const Records&)> take) {
  ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.max_poll_records = 3}));
  RETURN_IF_ERROR(consumer->Assign({{"in", 0}}));
  RETURN_IF_ERROR(consumer->Seek({"in", 0}, position));
  for (Records records;;) {
    RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
    if (records.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(take(records));
  }
}

class CheckOfSink : public testing::Test {
 protected:
  Scenario Sinking(const App& app) {
    Scenario scenario = Storing(rows_, app);
    scenario.setup = [this, setup = scenario.setup](Log& log) {
      position_ = 0;
      seen_.clear();
      return setup(log);
    };
    return scenario;
  }

  // The rows and the position change in one step.
  Scenario Atomic(bool fenced) {
    return Sinking([=, this](Log& log) {
      Offset own = position_;
      return EachPoll(log, own, [&](const Records& records) {
        if (fenced && position_ != own) return absl::AbortedError("another is at work");
        for (const StoredRecord& record : records) {
          rows_.emplace_back(*record.value);
          position_ = own = record.offset + 1;
        }
        return absl::OkStatus();
      });
    });
  }

  std::vector<std::string> rows_;
  Offset position_ = 0;
  std::set<std::string> seen_;
};

TEST_F(CheckOfSink, FindsABatchStoredWithoutFencing) {
  EXPECT_TRUE(Found(CheckExactlyOnce(Atomic(/*fenced=*/true)), Finding::kNone));
  EXPECT_TRUE(Found(CheckExactlyOnce(Atomic(false), {.skip = {Fault::kZombie}}), Finding::kNone));
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Atomic(false), {.skip = AllBut(Fault::kZombie, Fault::kStall)}),
            Finding::kVerifyFailed));
}

// It looks for another instance's work after each read, but makes one more call before it stores.
TEST_F(CheckOfSink, StallsJustAfterACallReturns) {
  const Scenario scenario = Sinking([&](Log& log) -> absl::Status {
    for (Records records;;) {
      const Offset from = position_;
      RETURN_IF_ERROR(log.Read({"in", 0}, from, records).status());
      if (records.empty()) return absl::OkStatus();
      if (position_ != from) continue;
      RETURN_IF_ERROR(log.Sync());
      for (const StoredRecord& record : records) {
        rows_.emplace_back(*record.value);
        position_ = record.offset + 1;
      }
    }
  });
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = {Fault::kStall}}), Finding::kNone));
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kVerifyFailed,
                    "#1   Sync() returns   <== kStall"));
}

TEST_F(CheckOfSink, FindsAStoreThatDropsOnlyWholeBlocks) {
  const Scenario scenario = Sinking([&](Log& log) {
    return EachPoll(log, 0, [&](const Records& records) {
      std::string block;
      for (const StoredRecord& record : records) block += *record.value;
      if (seen_.insert(block).second) rows_.push_back(block);
      return absl::OkStatus();
    });
  });
  const std::vector<Fault> kills = AllBut(Fault::kKill, Fault::kKillApp);
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = kills}), Finding::kNone));
  const Report report = CheckExactlyOnce(
      scenario, {.combinations = 0, .skip = AllBut(Fault::kKill, Fault::kShortPoll)});
  EXPECT_TRUE(Found(report, Finding::kVerifyFailed, "poll: in/0@0 'a'='a'   <== kShortPoll"));
}

TEST_F(CheckOfSink, FindsAMarkerInOneStoreAndTheEffectInAnother) {
  const auto marking = [&](bool first) {
    return Sinking([=, this](Log& log) {
      return EachPoll(log, 0, [&](const Records& records) {
        for (const StoredRecord& record : records) {
          const std::string value(*record.value);
          if (seen_.contains(value)) continue;
          if (first) seen_.insert(value);
          RETURN_IF_ERROR(CrashPoint("before the effect"));
          rows_.push_back(value);
          seen_.insert(value);
        }
        return absl::OkStatus();
      });
    });
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(marking(true)), Finding::kVerifyFailed,
                    "CrashPoint 'before the effect'   <== kKillAtCrashPoint"));
  EXPECT_TRUE(Found(CheckExactlyOnce(marking(true), {.skip = {Fault::kKill, Fault::kZombie}}),
                    Finding::kNone));
  EXPECT_TRUE(
      Found(CheckExactlyOnce(marking(false)), Finding::kVerifyFailed, "kStallAtCrashPoint"));
  EXPECT_TRUE(Found(CheckExactlyOnce(marking(false), {.skip = {Fault::kZombie}}), Finding::kNone));
}

TEST(CrashPoint, FailsOnlyInAnAppThatIsDead) {
  EXPECT_OK(CrashPoint("outside"));
  Scenario scenario = Copying([](Log& log) {
    absl::Status status = Copier()(log);
    EXPECT_EQ(ErrorOf(CrashPoint()), ErrorOf(status));
    return status;
  });
  scenario.verify = [](Log&) { return CrashPoint(); };
  for (const char* kill : {"kKill@3", "kKillApp@3"}) {
    EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = kill}), Finding::kNone));
  }
  EXPECT_OK(CrashPoint("outside again"));
}

// Numbers the records of "in", and keeps its count in a topic. Each life has a transactional id of
// its own, and the group fences.
class CheckOfRestore : public testing::Test {
 protected:
  enum class Until { kEnd, kEmptyPoll, kLastStable };

  Scenario Numbering(Until until) {
    Scenario scenario = Copying([=, this](Log& log) { return Number(log, until); });
    scenario.setup = [this, setup = scenario.setup](Log& log) {
      lives_ = 0;
      RETURN_IF_ERROR(log.CreateTopic("count", {.compact = true}));
      return setup(log);
    };
    return scenario;
  }

 private:
  static absl::StatusOr<int> Restore(Log& log, Until until) {
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
    RETURN_IF_ERROR(consumer->Assign({{"count", 0}}));
    ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({"count", 0}));
    const Offset end = until == Until::kLastStable ? marks.last_stable : marks.end;
    int count = 0;
    for (Records records;;) {
      ASSIGN_OR_RETURN(const Offsets positions, consumer->Positions());
      if (positions.at({"count", 0}) >= end) return count;
      RETURN_IF_ERROR(consumer->Poll(Duration(100), records));
      if (records.empty() && until == Until::kEmptyPoll) return count;
      for (const StoredRecord& record : records) count = std::stoi(std::string(*record.value));
    }
  }

  absl::Status Number(Log& log, Until until) {
    std::optional<int> count;
    const auto send = [&](Producer& producer, const Records& records) -> absl::Status {
      if (!count) {
        ASSIGN_OR_RETURN(count, Restore(log, until));
      }
      for (const StoredRecord& record : records) {
        RETURN_IF_ERROR(producer.Send("out", {record.key, std::to_string(++*count)}));
      }
      return producer.Send("count", {"n", std::to_string(*count)});
    };
    return Copier{.send = send, .id = std::to_string(++lives_)}(log);
  }

  int lives_ = 0;
};

TEST_F(CheckOfRestore, PassesOneThatReadsToTheEnd) {
  const auto skip = AllBut(Fault::kKill, Fault::kKillApp, Fault::kEmptyPoll, Fault::kShortPoll);
  EXPECT_TRUE(Found(CheckExactlyOnce(Numbering(Until::kEnd), {.skip = skip}), Finding::kNone,
                    "in the wake of another"));
}

TEST_F(CheckOfRestore, FindsOneThatStopsAtTheFirstEmptyPoll) {
  const Report report =
      CheckExactlyOnce(Numbering(Until::kEmptyPoll),
                       {.combinations = 0, .skip = AllBut(Fault::kKill, Fault::kEmptyPoll)});
  EXPECT_TRUE(Found(report, Finding::kDiffers, "Ask AtEnd()"));
  EXPECT_THAT(report.replay, MatchesRegex("kKill@[0-9]+,kEmptyPoll@[0-9]+"));
}

TEST_F(CheckOfRestore, FindsOneThatStopsAtTheLastStableOffset) {
  const Scenario scenario = Numbering(Until::kLastStable);
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kKill)}), Finding::kNone));
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.skip = AllBut(Fault::kKillApp)}), Finding::kNone,
                    "0 single faults"));
  const Report report = CheckExactlyOnce(
      scenario, {.combinations = 0, .skip = AllBut(Fault::kKill, Fault::kKillApp)});
  EXPECT_TRUE(Found(report, Finding::kDiffers, "not to the last stable offset"));
  EXPECT_THAT(report.explanation,
              ContainsRegex("#3 +WatermarksOf count/0: start 0, last stable 0, end [1-9]"));
  EXPECT_EQ(CheckExactlyOnce(scenario, {.replay = report.replay}).explanation, report.explanation);
}

TEST(CheckOfKills, AKilledAppCleansNothingUp) {
  std::vector<std::size_t> open_at_start;
  const Scenario scenario = Copying([&](Log& log) {
    open_at_start.push_back(log.transactions().ListOpen().size());
    return Copier()(log);
  });
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = "kKillApp@5"}), Finding::kNone));
  EXPECT_THAT(open_at_start, testing::ElementsAre(0, 0, 0, 1));
}

TEST(CheckOfMeanwhile, RunsEachStepOnceInOrderAndTheAppAfterTheLast) {
  std::string steps;
  std::set<std::string> timings;
  Scenario scenario = Copying(Copier());
  scenario.setup = [&, setup = scenario.setup](Log& log) {
    steps.clear();
    return setup(log);
  };
  for (const char* word : {"g", "h"}) {
    scenario.meanwhile.emplace_back([&, word](Log& log) {
      steps += word;
      timings.insert(word + WordsIn(log, "out"));
      return Feed(log, "in", Words(word));
    });
  }
  scenario.verify = [&](Log& log) {
    const std::string seen = steps + ": " + WordsIn(log, "out");
    return seen == "gh: a b c d e f g h" ? absl::OkStatus() : absl::InternalError(seen);
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kNone, "other orders"));
  EXPECT_THAT(timings, testing::IsSupersetOf({"g", "ga b", "ga b c d e f", "h", "ha b c d e f g"}));

  scenario.meanwhile.emplace_back([](Log&) { return absl::InternalError("broken"); });
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kBadScenario, "broken"));
  scenario.meanwhile.back() = nullptr;
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kBadScenario, "is empty"));
}

TEST(CheckOfMeanwhile, DoesNotKeepAnAppWaitingForEver) {
  const auto waiting = [](Duration timeout) {
    Scenario scenario = Copying([=](Log& log) -> absl::Status {
      ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
      RETURN_IF_ERROR(consumer->Assign({{"out", 0}}));
      for (Records records; records.empty();) RETURN_IF_ERROR(consumer->Poll(timeout, records));
      return absl::OkStatus();
    });
    scenario.meanwhile = {[](Log& log) { return Feed(log, "out", {"go"}); }};
    return CheckExactlyOnce(scenario, {.replay = "late@1"});
  };
  EXPECT_TRUE(Found(waiting(Duration(0)), Finding::kNone));
  EXPECT_TRUE(Found(waiting(Duration::max()), Finding::kNone));
}

TEST(CheckOfMeanwhile, FindsACursorThatPassesARowThatCommitsLate) {
  std::set<int> rows;
  const auto relaying = [&](bool by_cursor) {
    const App relay = [&, by_cursor](Log& log) -> absl::Status {
      ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "id"}));
      RETURN_IF_ERROR(producer->InitTransactions());
      for (const int row : std::set(rows)) {
        const std::string text = std::to_string(row);
        const std::string bookmark = by_cursor ? "last" : text;
        ASSIGN_OR_RETURN(const auto last, log.Bookmark(bookmark));
        if (last >= text) continue;
        RETURN_IF_ERROR(producer->BeginTransaction());
        RETURN_IF_ERROR(producer->Send("out", {.value = text}));
        RETURN_IF_ERROR(producer->SetBookmark(bookmark, text));
        RETURN_IF_ERROR(producer->CommitTransaction());
      }
      return absl::OkStatus();
    };
    const auto commit = [&](int row) {
      return [&, row](Log&) {
        rows.insert(row);
        return absl::OkStatus();
      };
    };
    const auto setup = [&](Log& log) {
      rows = {1};
      return log.CreateTopic("out");
    };
    return CheckExactlyOnce({.setup = setup, .app = relay, .meanwhile = {commit(4), commit(3)}});
  };
  EXPECT_TRUE(Found(relaying(/*by_cursor=*/false), Finding::kNone));
  const Report report = relaying(/*by_cursor=*/true);
  EXPECT_TRUE(Found(report, Finding::kLost, "SetBookmark 'last': '4'"));
  EXPECT_EQ(report.replay, "late@1");
}

}  // namespace
}  // namespace oncelog::test
