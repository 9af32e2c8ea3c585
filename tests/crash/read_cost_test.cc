// What reads ask of the disk, counted in its operations.
#include <string>
#include <vector>

#include "crash/rig.h"
#include "gtest/gtest.h"
#include "support/status.h"

namespace oncelog::crash {
namespace {

using test::Must;

// The operations that it takes to read a partition, which must hold so many `records`.
std::int64_t CostOfReading(Rig& rig, const TopicPartition& partition, std::size_t records,
                           Isolation isolation = Isolation::kReadCommitted) {
  const std::int64_t before = rig.disk->operations();
  Records read;
  Offset next = 0;
  do {
    next = Must(rig.log->Read(partition, next, read, {.isolation = isolation, .max_records = 50}));
    records -= read.size();
  } while (!read.empty());
  EXPECT_EQ(records, 0U);
  return rig.disk->operations() - before;
}

TEST(ReadCost, AQuietPartitionOpensNoIndexOfOtherSegmentsAgain) {
  Rig rig;
  rig.options.durability = Durability::kProcessKill;
  ASSERT_OK(rig.Open());
  ASSERT_OK(rig.log->CreateTopic("t", {.partitions = 3}));
  const std::string filler(40'000, 'b');
  for (int segment = 0; segment < 300; ++segment) {
    ASSERT_OK(rig.log->Append({"t", 2}, {{.value = filler}}));
    if (segment % 299 != 0) continue;
    for (const int quiet : {0, 1}) ASSERT_OK(rig.log->Append({"t", quiet}, {{.value = "x"}}));
  }
  ASSERT_OK(rig.Close());
  ASSERT_OK(rig.Open());
  CostOfReading(rig, {"t", 0}, 2);
  EXPECT_LT(CostOfReading(rig, {"t", 1}, 2), 10);
}

TEST(ReadCost, OfOpeningAClosedLogDoesNotFollowItsLastSegment) {
  const auto cost_with = [](int megabytes) {
    Rig rig;
    rig.options = {.durability = Durability::kProcessKill, .background_threads = false};
    EXPECT_OK(rig.Open());
    EXPECT_OK(rig.log->CreateTopic("t"));
    const std::string value(50'000, 'v');
    for (int i = 0; i < 20 * megabytes; ++i)
      EXPECT_OK(rig.log->Append({"t", 0}, {{.value = value}}));
    EXPECT_OK(rig.log->Clean());
    EXPECT_OK(rig.Close());
    const std::int64_t before = rig.disk->operations();
    EXPECT_OK(rig.Open());
    return rig.disk->operations() - before;
  };
  EXPECT_EQ(cost_with(20), cost_with(8));
}

TEST(ReadCost, OfATransactionInCommitOrderIsTheSameHoweverManyWereOpen) {
  const auto cost_of_each = [](int count) {
    Rig rig;
    rig.options.durability = Durability::kProcessKill;
    EXPECT_OK(rig.Open());
    EXPECT_OK(rig.log->CreateTopic("t"));
    TransactionManager& transactions = rig.log->transactions();
    std::vector<TransactionId> ids;
    for (int i = 0; i < count; ++i) {
      ids.push_back(Must(transactions.Begin(Must(transactions.Init(std::to_string(i))))));
      EXPECT_OK(transactions.Append(ids.back(), {"t", 0}, 0, {{.value = "x"}}));
    }
    for (const TransactionId id : ids) EXPECT_OK(transactions.Commit(id));
    return CostOfReading(rig, {"t", 0}, ids.size(), Isolation::kCommitOrder) / count;
  };
  EXPECT_LT(cost_of_each(1000), 2 * cost_of_each(100));
}

}  // namespace
}  // namespace oncelog::crash
