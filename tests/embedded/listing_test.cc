// ListProducers() and ListBookmarks().
#include <map>
#include <string>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

using Bookmarks = std::map<std::string, std::string>;
ONCELOG_SUITE(Listing, LogFixture, kSyncedMode);

TEST_P(Listing, ProducersHaveTheirSequencesEpochsAndLastUse) {
  EXPECT_THAT(Must(log_->ListProducers()), IsEmpty());
  const Timestamp made = log_->WallTime();
  const ProducerIdentity idle = Must(log_->InitProducer());
  const ProducerIdentity named = Must(log_->InitProducer("sensor"));
  const ProducerIdentity fenced = Must(txns().Init("till"));
  const ProducerIdentity till = Must(txns().Init("till"));
  ASSERT_GT(till.epoch, fenced.epoch);
  Advance(seconds(1));
  ASSERT_OK(log_->Append(named, kT1, 0, Batch("a b")));
  ASSERT_OK(log_->Append(named, kU0, 0, Batch("c")));
  const TransactionId id = Must(txns().Begin(till));
  ASSERT_OK(txns().Append(id, kT0, 0, Batch("d e f")));
  ASSERT_OK(txns().Prepare(id));
  ASSERT_OK(log_->CloseProducer(Must(log_->InitProducer("closed"))));
  const Timestamp used = log_->WallTime();
  Advance(seconds(1));
  AcrossRestarts([&] {
    EXPECT_THAT(Must(log_->ListProducers()),
                ElementsAre(ProducerInfo{.identity = idle, .last_used = made},
                            ProducerInfo{named, "sensor", "", {}, used, {{kT1, 2}, {kU0, 1}}},
                            ProducerInfo{till, "", "till", id, used, {{kT0, 3}}}));
  });

  const auto reader = Must(Open({.read_only = true}));
  ASSERT_OK(txns().Commit(id));
  ASSERT_OK(log_->DeleteTopic("u"));
  const auto later = Must(reader->ListProducers());
  EXPECT_EQ(later.at(1).next_sequences, (std::map<TopicPartition, Sequence>{{kT1, 2}}));
  EXPECT_EQ(later.at(2), (ProducerInfo{till, "", "till", {}, log_->WallTime()}));
}

TEST_P(Listing, BookmarksAreTheCommittedOnesUnderAPrefix) {
  const TransactionId id = Begin("p");
  for (const char* name : {"a", "b/1", "b/2", "c"}) ASSERT_OK(txns().SetBookmark(id, name, name));
  EXPECT_THAT(Must(log_->ListBookmarks()), IsEmpty());
  ASSERT_OK(txns().Commit(id));
  ASSERT_OK(log_->DeleteBookmark("c"));
  Put(kT0, "x");
  ASSERT_OK(log_->HistoryAt(kT0, 1));
  AcrossRestarts([&] {
    EXPECT_EQ(Must(log_->ListBookmarks()), (Bookmarks{{"a", "a"}, {"b/1", "b/1"}, {"b/2", "b/2"}}));
    EXPECT_EQ(Must(log_->ListBookmarks("b")), (Bookmarks{{"b/1", "b/1"}, {"b/2", "b/2"}}));
  });
  ASSERT_OK(log_->Close());
  EXPECT_ERROR(log_->ListBookmarks(), kClosed);
  EXPECT_ERROR(log_->ListProducers(), kClosed);
}

TEST_P(Listing, ListsLongerThanASliceAreWhole) {
  constexpr std::size_t kMany = 2500;
  const TransactionId id = Begin("p");
  for (std::size_t i = 0; i < kMany; ++i) {
    ASSERT_OK(log_->InitProducer());
    ASSERT_OK(txns().Init(std::to_string(i)));
    ASSERT_OK(txns().SetBookmark(id, std::to_string(i), ""));
  }
  ASSERT_OK(txns().Commit(id));
  EXPECT_EQ(Must(log_->ListBookmarks()).size(), kMany);
  const auto producers = Must(log_->ListProducers());
  ASSERT_EQ(producers.size(), 2 * kMany + 1);
  for (std::size_t i = 1; i < producers.size(); ++i) {
    ASSERT_LT(producers[i - 1].identity.id, producers[i].identity.id);
  }
}

}  // namespace
}  // namespace oncelog::test
