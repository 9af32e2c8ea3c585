// ProducerStateTable by itself.
#include "oncelog/producer_state_table.h"

#include <limits>
#include <map>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using enum ProducerStateTable::Verdict;
using Decision = ProducerStateTable::Decision;

constexpr ProducerIdentity kOne = {ProducerId{1}, Epoch{5}};

ProducerStateTable TableWithOne() {
  ProducerStateTable table;
  table.Register(kOne);
  return table;
}

TEST(ProducerStateTable, TellsRetriesFromGapsAndFromReuse) {
  ProducerStateTable table = TableWithOne();
  EXPECT_EQ(table.Admit(7, {kOne, 0, 3, 111}, 40), (Decision{kAppend, 0}));
  EXPECT_EQ(table.Check(7, {kOne, 0, 3, 111}), (Decision{kDuplicate, 3, 40}));
  EXPECT_EQ(table.Check(7, {kOne, 0, 3, 222}), (Decision{kReused, 3}));
  EXPECT_EQ(table.Check(7, {kOne, 0, 2, 111}), (Decision{kReused, 3}));
  EXPECT_EQ(table.Check(7, {kOne, 2, 3, 111}), (Decision{kOutOfOrder, 3}));
  EXPECT_EQ(table.Check(7, {kOne, 4, 1, 111}), (Decision{kOutOfOrder, 3}));
  EXPECT_EQ(table.Check(7, {kOne, -1, 1, 111}), (Decision{kOutOfOrder, 3}));
  EXPECT_EQ(table.Check(7, {kOne, 3, 0, 111}), (Decision{kOutOfOrder, 3}));
  EXPECT_EQ(table.Check(8, {kOne, 0, 3, 111}), (Decision{kAppend, 0}));
}

TEST(ProducerStateTable, CheckChangesNothing) {
  const ProducerStateTable table = TableWithOne();
  for (int i = 0; i < 2; ++i) EXPECT_EQ(table.Check(0, {kOne, 0}).verdict, kAppend);
}

TEST(ProducerStateTable, HigherEpochFencesAndStartsAgain) {
  ProducerStateTable table = TableWithOne();
  table.Apply(0, {kOne, 0}, 0);
  table.Register(kOne);
  EXPECT_EQ(table.Check(0, {kOne, 1}).verdict, kAppend);
  const ProducerIdentity newer = {kOne.id, Epoch{std::numeric_limits<std::int64_t>::max()}};
  EXPECT_EQ(table.Check(0, {newer, 0}).verdict, kUnknownProducer);
  table.Register(newer);
  table.Apply(0, {kOne, 1}, 1);
  EXPECT_EQ(table.Check(0, {kOne, 1}).verdict, kFenced);
  EXPECT_EQ(table.Check(0, {newer, 0}), (Decision{kAppend, 0}));
  table.Forget(kOne.id);
  EXPECT_EQ(table.Check(0, {newer, 0}).verdict, kUnknownProducer);
}

TEST(ProducerStateTable, SequencesPassThirtyTwoBitsAndStopAtSixtyFour) {
  constexpr Sequence kTop = std::numeric_limits<Sequence>::max();
  for (const Sequence first : {Sequence{INT32_MAX} - 2, kTop - 5}) {
    ProducerStateTable table = TableWithOne();
    table.Apply(0, {kOne, first, 5, 9}, 100);
    table = Must(ProducerStateTable::Parse(table.Serialize()));
    EXPECT_EQ(table.Check(0, {kOne, first, 5, 9}), (Decision{kDuplicate, first + 5, 100}));
    EXPECT_EQ(table.Check(0, {kOne, first + 5}).verdict, first + 5 == kTop ? kOutOfOrder : kAppend);
  }
}

TEST(ProducerStateTable, ForgetsStreamsAndFindsTheIdle) {
  ProducerStateTable table = TableWithOne();
  table.Register({ProducerId{2}}, Timestamp(Duration(10)));
  for (const std::uint64_t stream : {3, 1, 2})
    table.Apply(stream, {kOne}, 0, Timestamp(Duration(20)));
  table.ForgetStreams([](std::uint64_t stream) { return stream != 2; });
  EXPECT_EQ(table.Check(3, {kOne}).verdict, kAppend);
  EXPECT_EQ(table.Check(1, {kOne}).verdict, kAppend);
  EXPECT_EQ(table.Check(2, {kOne}).verdict, kDuplicate);
  EXPECT_THAT(table.IdleSince(Timestamp(Duration(20))), testing::ElementsAre(ProducerId{2}));
  const auto entry = table.Find(kOne.id).value_or(ProducerStateTable::Entry());
  EXPECT_EQ(entry.epoch, kOne.epoch);
  EXPECT_EQ(entry.last_used, Timestamp(Duration(20)));
  EXPECT_THAT(entry.next_sequences, testing::ElementsAre(testing::Pair(2, 1)));
  EXPECT_FALSE(table.Find(ProducerId{3}).has_value());
}

TEST(ProducerStateTable, FindsEachOfManyStreamsAfterOthersAreForgotten) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::mt19937 random(seed);
    ProducerStateTable table = TableWithOne();
    std::vector<bool> is_known(2 + random() % 60);
    for (int round = 0; round < 4; ++round) {
      for (std::size_t i = 0; i < is_known.size(); ++i) {
        const std::size_t stream = random() % is_known.size();
        table.Admit(stream, {kOne}, 0);
        is_known[stream] = true;
      }
      for (auto&& known : is_known) known = known && random() % 3 != 0;
      table.ForgetStreams([&](std::uint64_t stream) { return !is_known[stream]; });
      for (std::size_t stream = 0; stream < is_known.size(); ++stream) {
        ASSERT_EQ(table.Check(stream, {kOne}).verdict, is_known[stream] ? kDuplicate : kAppend)
            << "seed " << seed;
      }
      const std::string bytes = table.Serialize();
      ASSERT_EQ(Must(ProducerStateTable::Parse(bytes)).Serialize(), bytes) << "seed " << seed;
    }
  }
}

TEST(ProducerStateTable, RefusesEveryDamagedOrShortenedCopy) {
  ProducerStateTable table = TableWithOne();
  table.Apply(1, {kOne, 0, 2, 77}, 5);
  const std::string bytes = table.Serialize();
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ 4);
    EXPECT_ERROR(ProducerStateTable::Parse(damaged), kCorrupt);
    EXPECT_ERROR(ProducerStateTable::Parse(bytes.substr(0, at)), kCorrupt);
  }
}

TEST(ProducerStateTable, AgreesWithAListOfAllBatches) {
  std::mt19937_64 random(Seed());
  ProducerStateTable table = TableWithOne();
  std::map<std::uint64_t, std::vector<std::pair<BatchStamp, Offset>>> stored;
  for (Offset offset = 0; offset < 5000; ++offset) {
    const std::uint64_t stream = random() % 4;
    auto& batches = stored[stream];
    const Sequence next =
        batches.empty() ? 0
                        : batches.back().first.first_sequence + batches.back().first.record_count;
    if (batches.empty() || random() % 2 == 0) {
      batches.push_back({{kOne, next, static_cast<int>(1 + random() % 3), random()}, offset});
      ASSERT_EQ(table.Admit(stream, batches.back().first, offset), (Decision{kAppend, next}));
    } else {
      const std::size_t age = random() % std::min<std::size_t>(batches.size(), 8);
      const auto& [batch, at] = batches[batches.size() - 1 - age];
      ASSERT_EQ(table.Admit(stream, batch, offset),
                (Decision{kDuplicate, next, age < 5 ? std::optional(at) : std::nullopt}));
    }
    if (offset % 100 == 0) table = Must(ProducerStateTable::Parse(table.Serialize()));
  }
}

}  // namespace
}  // namespace oncelog::test
