// How CheckExactlyOnce() runs an app, injects its faults and reports.
#include <algorithm>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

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
    // These need more of an app, and have tests of their own.
    if (named.fault == Fault::kSlowStart || named.fault == Fault::kAbortedInput) continue;
    if (named.fault > Fault::kPowerCutInDisk) continue;
    const CheckOptions only = {.combinations = 0, .skip = AllBut(named.fault)};
    Report report = CheckExactlyOnce(Copying(careless), only);
    if (report.finding == Finding::kNone) report = CheckExactlyOnce(Copying(twice), only);
    EXPECT_TRUE(report.finding == Finding::kLost || report.finding == Finding::kDuplicate)
        << named.name << ": " << report;
    EXPECT_TRUE(report.replay.starts_with(std::string(named.name) + "@")) << report;
  }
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
  EXPECT_EQ(std::ranges::count(report.replay, '@'), 2) << report;
}

// Other faults come before and between the two that matter, and shift the numbers of their calls.
TEST(Check, ShrinksACombinationToTheFewestFaults) {
  const auto gives_up_at_second_loss = [](Log& log) {
    int losses = 0;
    const auto commit = [&](Producer& producer) {
      absl::Status status = producer.CommitTransaction();
      for (; ErrorOf(status) == Error::kOutcomeUnknown; status = producer.CommitTransaction()) {
        if (++losses == 2) return absl::CancelledError();
      }
      return status;
    };
    const absl::Status status = Copier{.commit = commit}(log);
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  };
  for (std::uint64_t seed = 0; std::cmp_less(seed, Scaled(10)); ++seed) {
    const Report report =
        CheckExactlyOnce(Copying(gives_up_at_second_loss),
                         {.seed = seed,
                          .combinations = 5000,
                          .skip = AllBut(Fault::kLoseRequest, Fault::kDiskFull, Fault::kTimeOut)});
    EXPECT_TRUE(Found(report, Finding::kLost));
    EXPECT_EQ(std::ranges::count(report.replay, '@'), 2) << report;
  }
}

TEST(Check, KeepsToItsBudgetWithASampleOfAllFaultsAndPoints) {
  constexpr int kRecords = 40;
  std::set<Error> errors;
  std::set<bool> halves;
  Scenario scenario = Copying([&](Log& log) {
    int sent = 0;
    const auto send = [&](Producer& producer, const Records& records) {
      ++sent;
      return Copier::SendAll(producer, records);
    };
    absl::Status status = Copier{.send = send, .batch = 1}(log);
    errors.insert(ErrorOf(status));
    if (!status.ok()) halves.insert(sent > kRecords / 2);
    return status;
  });
  scenario.setup = [](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("out"));
    return Feed(log, "in", std::vector<harness::Message>(kRecords, "v"));
  };
  const Report report = CheckExactlyOnce(scenario, {.max_runs = 60});
  EXPECT_TRUE(Found(report, Finding::kNone, "% of the points"));
  EXPECT_EQ(report.runs, 60);
  EXPECT_EQ(halves.size(), 2U);
  for (const Error error :
       {Error::kClosed, Error::kFenced, Error::kDiskFull, Error::kTransactionAborted}) {
    EXPECT_TRUE(errors.contains(error)) << error;
  }
  EXPECT_EQ(CheckExactlyOnce(scenario, {.max_runs = 60}).explanation, report.explanation);
  EXPECT_TRUE(
      Found(CheckExactlyOnce(scenario, {.max_runs = 2}), Finding::kBadScenario, "max_runs"));

  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier(), 6), {.max_runs = 12}), Finding::kNone,
                    "Order was not compared"));

  const Scenario small = Copying(Copier{.batch = 6});
  EXPECT_EQ(CheckExactlyOnce(small, {.max_runs = 100'000}).explanation,
            CheckExactlyOnce(small).explanation);
}

TEST(Check, SaysSoIfItComparedNothing) {
  Scenario scenario = Copying([](Log& log) { return harness::ReadAll(log, "in").status(); });
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kNone, "No output was compared"));
  scenario.verify = [](Log&) { return absl::OkStatus(); };
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario), Finding::kNone, "`verify` passed"));
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(Copier{.batch = 6}), {.ignore_topics = {"out"}}),
                    Finding::kNone, "No output was compared"));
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
