// Which differences between two runs' output CheckExactlyOnce() reports, and which it allows.
#include <string>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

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

}  // namespace
}  // namespace oncelog::test
