// How a group shares its partitions, and where it starts in those without a usable offset.
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "conformance/fixture.h"

namespace oncelog::test {
namespace {

ConsumerOptions FromTheEnd() { return {.reset = OffsetReset::kLatest}; }

// Polls both until each holds `each` partitions, and returns what they read meanwhile.
std::string PollUntilShared(Consumer& one, Consumer& other, std::size_t each) {
  std::string words;
  Records records;
  EXPECT_TRUE(Eventually([&] {
    for (Consumer* consumer : {&one, &other}) {
      EXPECT_OK(consumer->Poll(Duration(0), records));
      for (const StoredRecord& record : records) AppendValuesTo(words)(record);
    }
    return Must(one.Positions()).size() == each && Must(other.Positions()).size() == each;
  }));
  return words;
}

// The values up to the end, once the consumer holds so many partitions.
std::string DrainHolding(Consumer& consumer, std::size_t partitions) {
  std::string words;
  PollUntil(consumer, AppendValuesTo(words), [&] {
    return Must(consumer.Positions()).size() == partitions && Must(consumer.AtEnd());
  });
  return words;
}

// Leaves the group's offset in `partition` at `offset`, wherever the partition ends.
void StoreOffset(Backend& backend, const std::string& group, const TopicPartition& partition,
                 Offset offset) {
  const auto consumer = Assigned(backend, {partition}, {.group = group});
  ASSERT_OK(consumer->Seek(partition, offset));
  ASSERT_OK(consumer->Commit());
}

TEST_P(Conformance, MembersHoldTheSameNumbersOfTopicsThatAreEquallyWide) {
  const std::string left = NewTopic({.partitions = 4});
  const std::string right = NewTopic({.partitions = 4});
  const auto one = Must(backend_->NewConsumer({.group = group_}));
  const auto other = Must(backend_->NewConsumer({.group = group_}));
  ASSERT_OK(one->Subscribe({left, right}));
  EXPECT_EQ(Drain(*one), "");
  ASSERT_OK(other->Subscribe({right, left}));
  PollUntilShared(*one, *other, 4);
  for (Consumer* member : {one.get(), other.get()}) {
    const Offsets held = Must(member->Positions());
    for (int number = 0; number < 4; ++number) {
      EXPECT_EQ(held.contains({left, number}), held.contains({right, number})) << number;
    }
  }
}

TEST_P(Conformance, EvictedMemberAndItsHeirStartWhereTheGroupBegan) {
  Put(first_, "old");
  const auto slow =
      Member({.reset = OffsetReset::kLatest, .max_poll_interval = std::chrono::seconds(1)});
  EXPECT_EQ(Drain(*slow), "");
  Put(first_, "a b");
  PollUntil(*slow, [](const auto&) {}, [&] { return Must(slow->Positions())[first_] == 3; });

  auto heir = Member(FromTheEnd());
  DrainHolding(*heir, 2);  // Which it can only once `slow` is evicted.
  ASSERT_OK(heir->Rewind());
  EXPECT_EQ(Drain(*heir), "a b");
  heir.reset();
  ASSERT_OK(slow->Rewind());
  EXPECT_EQ(PollSome(*slow), "a b");
}

TEST_P(Conformance, PartitionThatIsAddedLaterIsReadFromItsStart) {
  Put(first_, "old");
  const auto member = Member(FromTheEnd());
  EXPECT_EQ(Drain(*member), "");
  ASSERT_OK(backend_->AlterTopic(topic_, {.partitions = 3}));
  Put({topic_, 2}, "new");
  EXPECT_EQ(DrainHolding(*member, 3), "new");
}

TEST_P(Conformance, GroupBeginsToReadAlsoIfItsMemberSeeksEveryPartition) {
  Put(first_, "old");
  std::unique_ptr<Consumer> member;
  const auto seek_at_first = [&](absl::Span<const TopicPartition> partitions) {
    if (partitions.size() != 2) return;
    for (const TopicPartition& partition : partitions) EXPECT_OK(member->Seek(partition, 0));
  };
  member = Member({.reset = OffsetReset::kLatest, .on_assignment = seek_at_first});
  EXPECT_EQ(PollSome(*member), "old");
  ASSERT_OK(member->Commit());
  ASSERT_OK(backend_->AlterTopic(topic_, {.partitions = 3}));
  Put({topic_, 2}, "new");
  EXPECT_EQ(DrainHolding(*member, 3), "new");
}

TEST_P(Conformance, RewindReturnsToWhereItStartedOnceTheGroupsOffsetsAreGone) {
  Put(first_, "old a b");
  StoreOffset(*backend_, group_, first_, 1);
  const auto consumer =
      Assigned(*backend_, {first_}, {.group = group_, .reset = OffsetReset::kLatest});
  EXPECT_EQ(Drain(*consumer), "a b");
  ASSERT_OK(backend_->DeleteGroup(group_));
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "a b");
}

TEST_P(Conformance, CommitAfterSeekingBackLeavesNothingToLose) {
  Put(first_, "a b");
  const auto consumer = Assigned(*backend_, {first_}, {.group = group_});
  EXPECT_EQ(Drain(*consumer), "a b");
  ASSERT_OK(consumer->Seek(first_, 1));
  ASSERT_OK(consumer->Commit());
  ASSERT_OK(consumer->Assign({second_}));
  EXPECT_OK(consumer->Commit());
}

TEST_P(Conformance, OffsetIsRefusedForAPartitionThatCameBackSinceTheLastPoll) {
  const auto consumer = Member();
  EXPECT_EQ(DrainHolding(*consumer, 2), "");
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_ERROR(Begun()->SendOffsetsToTransaction(*consumer, {{first_, 0}}), kTransactionAborted,
               "since the last poll");
}

TEST_P(Conformance, MemberThatRetentionOvertookSkipsOnlyWhatWasDeleted) {
  const auto leaver = Member(FromTheEnd());
  EXPECT_EQ(Drain(*leaver), "");
  ASSERT_OK(leaver->Commit());
  ASSERT_OK(leaver->Subscribe({NewTopic()}));
  EXPECT_EQ(Drain(*leaver), "");
  Put(first_, "gone a b");
  ASSERT_OK(backend_->DeleteBefore(first_, 1));
  ASSERT_OK(leaver->Subscribe({topic_}));
  EXPECT_EQ(Drain(*leaver), "a b");
}

TEST_P(Conformance, GroupThatRestartsBeforeItsFirstCommitStartsAtTheEnd) {
  EXPECT_EQ(Drain(*Member(FromTheEnd())), "");
  Put(first_, "missed");
  EXPECT_EQ(Drain(*Member(FromTheEnd())), "");
}

TEST_P(Conformance, RewindToAnOffsetPastTheEndSkipsNothingThatWasPolled) {
  for (const OffsetReset reset : {OffsetReset::kLatest, OffsetReset::kEarliest}) {
    for (const bool subscribes : {false, true}) {
      SCOPED_TRACE(testing::Message() << reset << (subscribes ? ", a member" : ", assigned"));
      const TopicPartition partition = {NewTopic(), 0};
      const std::string group = Unique("group");
      StoreOffset(*backend_, group, partition, 3);
      const auto consumer = Must(backend_->NewConsumer({.group = group, .reset = reset}));
      ASSERT_OK(subscribes ? consumer->Subscribe({partition.topic})
                           : consumer->Assign({partition}));
      EXPECT_EQ(Drain(*consumer), "");
      Put(partition, "a b");
      EXPECT_EQ(Drain(*consumer), "a b");
      ASSERT_OK(consumer->Rewind());
      EXPECT_EQ(Drain(*consumer), "a b");

      // The log reaches the stored offset, and the consumer comes to commit that very number.
      Put(partition, "c");
      EXPECT_EQ(Drain(*consumer), "c");
      const auto producer = Begun();
      ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
      ASSERT_OK(producer->AbortTransaction());
      ASSERT_OK(consumer->Rewind());
      EXPECT_EQ(Drain(*consumer), "a b c");
      ASSERT_OK(producer->BeginTransaction());
      ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
      ASSERT_OK(producer->CommitTransaction());
      ASSERT_OK(consumer->Rewind());
      EXPECT_EQ(Drain(*consumer), "");
    }
  }
}

TEST_P(Conformance, OnlyAMemberCorrectsAnOffsetPastTheEndByPolling) {
  Put(first_, "old");
  StoreOffset(*backend_, group_, first_, 3);
  EXPECT_EQ(Drain(*Assigned(*backend_, {first_}, {.group = group_})), "old");
  ExpectCommitted({{first_, 3}});
  EXPECT_EQ(Drain(*Member(FromTheEnd())), "");
  Put(first_, "a b c");
  EXPECT_EQ(Drain(*Member(FromTheEnd())), "a b c");
}

TEST_P(Conformance, RewindToAnOffsetPastTheEndReturnsToTheLastSeek) {
  Put(first_, "old a b");
  StoreOffset(*backend_, group_, first_, 99);
  const auto consumer =
      Assigned(*backend_, {first_}, {.group = group_, .reset = OffsetReset::kLatest});
  ASSERT_OK(consumer->Seek(first_, 1));
  EXPECT_EQ(Drain(*consumer), "a b");
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "a b");

  // An offset that it chose itself after that Seek() is its own wish to go on.
  const auto producer = Begun();
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer, {{first_, 98}}));
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "");
}

}  // namespace
}  // namespace oncelog::test
