// Producers, with and without transactions.
#include <map>
#include <mutex>
#include <thread>

#include "conformance/fixture.h"
#include "oncelog/limits.h"

namespace oncelog::test {
namespace {

TEST_P(Conformance, RecordsComeBackByteForByte) {
  const std::string_view binary("\0\xff\n", 3);
  const std::string large(300'000, 'v');
  const std::vector<Header> headers = {{"a", "1"}, {"a", ""}, {"", std::nullopt}, {"é", binary}};
  const std::vector<Record> records = {
      {.key = "k", .value = "v", .timestamp = Timestamp(Duration(1))},
      {.key = std::nullopt, .value = std::nullopt, .timestamp = Timestamp(Duration(-5000))},
      {.key = std::string_view(), .value = std::string_view(), .timestamp = Timestamp(Duration(7))},
      {.key = binary, .value = large, .headers = headers, .timestamp = Timestamp(Duration(2))}};
  std::vector<std::string> sent;
  for (const Compression codec : {Compression::kNone, Compression::kLz4, Compression::kZstd}) {
    const auto producer = Must(backend_->NewProducer({.compression = codec}));
    for (const Record& record : records) {
      ASSERT_OK(producer->Send(topic_, 1, record));
      sent.push_back(Spelled(record));
    }
  }
  std::vector<std::string> read;
  PollToEnd(*Assigned(*backend_, {second_}), [&](const StoredRecord& record) {
    EXPECT_EQ((TopicPartition{std::string(record.topic), record.partition}), second_);
    EXPECT_EQ(record.offset, std::ssize(read));
    read.push_back(Spelled(record));
  });
  EXPECT_TRUE(read == sent);
}

TEST_P(Conformance, KeysChooseThePartitionAlsoAfterTheTopicGrows) {
  const auto producer = Must(backend_->NewProducer());
  std::vector<TopicPartition> partitions;
  for (const int count : {2, 7}) {
    ASSERT_OK(backend_->AlterTopic(topic_, {.partitions = count}));
    for (int i = 0; i < 100; ++i) {
      const std::string key = i == 0 ? "" : "key-" + std::to_string(i * i);
      ASSERT_OK(producer->Send(topic_, {.key = key, .value = std::to_string(count)}));
    }
    while (std::ssize(partitions) < count) {
      partitions.push_back({topic_, static_cast<int>(partitions.size())});
    }
    ASSERT_OK(producer->Flush());
  }
  int seen = 0;
  PollToEnd(*Assigned(*backend_, partitions), [&](const StoredRecord& record) {
    EXPECT_EQ(record.partition, PartitionFor(*record.key, std::stoi(std::string(*record.value))));
    ++seen;
  });
  EXPECT_EQ(seen, 200);
}

TEST_P(Conformance, DeliveriesAreReportedInOrderWithoutAFlush) {
  std::mutex mutex;
  std::map<TopicPartition, std::vector<Offset>> delivered;
  const auto on_delivery = [&](const TopicPartition& to, const absl::StatusOr<Offset>& offset) {
    const std::lock_guard lock(mutex);
    delivered[to].push_back(offset.value_or(-1));
  };
  const auto producer = Must(backend_->NewProducer({.on_delivery = on_delivery}));
  for (const int partition : {0, 1, 0, 0}) ASSERT_OK(producer->Send(topic_, partition, {}));
  EXPECT_TRUE(Eventually([&] {
    const std::lock_guard lock(mutex);
    return delivered == decltype(delivered){{first_, {0, 1, 2}}, {second_, {0}}};
  }));
}

TEST_P(Conformance, ThreadsShareAProducer) {
  const auto producer = Must(backend_->NewProducer());
  {
    std::vector<std::jthread> threads;
    for (const char* name : {"a", "b", "c"}) {
      threads.emplace_back([&, name] {
        for (int i = 0; i < 500; ++i) {
          EXPECT_OK(producer->Send(topic_, 0, {.key = name, .value = std::to_string(i)}));
          if (i % 100 == 99) {
            EXPECT_OK(producer->Flush());
          }
        }
      });
    }
  }
  std::map<std::string, int> next;
  PollToEnd(*Assigned(*backend_, {first_}), [&](const StoredRecord& record) {
    EXPECT_EQ(*record.value, std::to_string(next[std::string(*record.key)]++));
  });
  EXPECT_EQ(next, (std::map<std::string, int>{{"a", 500}, {"b", 500}, {"c", 500}}));
}

TEST_P(Conformance, BadOptionsRecordsAndCallOrdersAreRefused) {
  for (const ProducerOptions& bad : {ProducerOptions{.transactional_id = id_, .idempotent = false},
                                     {.transactional_id = id_, .transaction_timeout = Duration(0)},
                                     {.linger = Duration(-1)},
                                     {.batch_bytes = -1},
                                     {.retries = -1}}) {
    EXPECT_ERROR(backend_->NewProducer(bad), kInvalidArgument);
  }
  const auto plain = Must(backend_->NewProducer());
  EXPECT_ERROR(plain->Send(NewTopic({.compact = true}), {}), kInvalidArgument);
  EXPECT_ERROR(plain->Send(topic_, {.value = std::string(limits::kRecordBytes + 1, 'v')}),
               kTooLarge);
  EXPECT_ERROR(plain->InitTransactions(), kInvalidState);
  EXPECT_ERROR(plain->BeginTransaction(), kInvalidState);
  EXPECT_OK(plain->Flush());

  const auto producer = Must(backend_->NewProducer({.transactional_id = id_}));
  EXPECT_ERROR(producer->BeginTransaction(), kInvalidState);
  ASSERT_OK(producer->InitTransactions());
  EXPECT_ERROR(producer->Send(topic_, {}), kInvalidState);
  EXPECT_ERROR(producer->SetBookmark("b", "v"), kInvalidState);
  EXPECT_ERROR(producer->CommitTransaction(), kInvalidState);
  EXPECT_ERROR(producer->AbortTransaction(), kInvalidState);
  EXPECT_ERROR(producer->InitTransactions(), kInvalidState, "called already");
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_ERROR(producer->InitTransactions(), kInvalidState, "called already");
  EXPECT_ERROR(producer->BeginTransaction(), kInvalidState);
  EXPECT_OK(producer->CommitTransaction());
}

TEST_P(Conformance, OpenTransactionHoldsReadersBackAndMarkersTakeAnOffset) {
  Put(first_, "before");
  const auto producer = Begun();
  test::Put(*producer, first_, "aborted");
  Put(first_, "behind");
  EXPECT_EQ(Must(backend_->WatermarksOf(first_)), (Watermarks{0, 1, 3}));
  EXPECT_EQ(Read(first_, Isolation::kReadUncommitted), "before aborted behind");
  const auto consumer = Assigned(*backend_, {first_});
  EXPECT_EQ(PollSome(*consumer), "before");
  EXPECT_FALSE(Must(consumer->AtEnd()));

  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send(topic_, 0, {.value = "committed"}));
  ASSERT_OK(producer->Send(topic_, 1, {.value = "too"}));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Drain(*consumer), "behind committed");
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{first_, 6}}));
  ExpectMarks(second_, {0, 2, 2});

  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->CommitTransaction());
  ExpectMarks(first_, {0, 6, 6});
}

TEST_P(Conformance, FailedCallDoomsTheTransactionButNotTheProducer) {
  const auto producer = Begun();
  const auto stranger = Assigned(*backend_, {first_}, {.group = group_});
  const std::vector<std::function<void()>> dooms = {
      [&] { EXPECT_ERROR(producer->Send(Unique("missing"), {}), kUnknownTopic); },
      [&] { EXPECT_ERROR(producer->SetBookmark("", "v"), kInvalidArgument); },
      [&] {
        EXPECT_ERROR(producer->SetBookmark("b", std::string(limits::kBookmarkBytes + 1, 'v')),
                     kTooLarge);
      },
      [&] {
        EXPECT_ERROR(producer->SendOffsetsToTransaction(*stranger, {{second_, 0}}),
                     kTransactionAborted);
      },
  };
  for (const auto& doom : dooms) {
    ASSERT_OK(producer->Send(topic_, 0, {.value = "partial"}));
    doom();
    EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
    EXPECT_ERROR(producer->Send(topic_, {}), kTransactionAborted);
    EXPECT_ERROR(producer->BeginTransaction(), kInvalidState, "a transaction is open");
    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(producer->BeginTransaction());
  }
  ASSERT_OK(producer->Send(topic_, 0, {.value = "whole"}));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Read(first_), "whole");
}

TEST_P(Conformance, FencedProducerStaysFenced) {
  auto zombie = Begun();
  test::Put(*zombie, first_, "zombie");
  ASSERT_OK(zombie->SetBookmark(id_, "zombie"));
  const auto heir = Begun();
  test::Put(*heir, first_, "heir");
  EXPECT_ERROR(zombie->CommitTransaction(), kFenced);
  EXPECT_ERROR(zombie->Send(topic_, {}), kFenced);
  EXPECT_ERROR(zombie->AbortTransaction(), kFenced);
  EXPECT_ERROR(zombie->BeginTransaction(), kFenced);
  EXPECT_ERROR(zombie->InitTransactions(), kFenced);
  zombie.reset();
  ASSERT_OK(heir->CommitTransaction());
  EXPECT_EQ(Read(first_), "heir");
  EXPECT_EQ(Must(backend_->Bookmark(id_)), std::nullopt);
}

TEST_P(Conformance, DestructionFlushesPlainRecordsAndAbortsATransaction) {
  ASSERT_OK(Must(backend_->NewProducer({.linger = std::chrono::minutes(1)}))
                ->Send(topic_, 0, {.value = "flushed"}));
  test::Put(
      *test::Begun(*backend_, {.transactional_id = id_, .transaction_timeout = kOutlastsTheTest}),
      first_, "aborted");
  ExpectMarks(first_, {0, 3, 3});
  EXPECT_EQ(Read(first_), "flushed");
}

TEST_P(Conformance, BookmarksCommitWithTheirTransaction) {
  const std::string name = id_ + std::string("\0\xff", 2);
  const auto producer = Begun();
  EXPECT_EQ(Must(backend_->Bookmark(name)), std::nullopt);
  ASSERT_OK(producer->SetBookmark(name, "replaced"));
  ASSERT_OK(producer->SetBookmark(name, "one"));
  ASSERT_OK(producer->SetBookmark(id_, ""));
  EXPECT_EQ(Must(backend_->Bookmark(name)), std::nullopt);
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Must(backend_->Bookmark(name)), "one");
  EXPECT_EQ(Must(backend_->Bookmark(id_)), "");

  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->SetBookmark(name, "two"));
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Must(backend_->Bookmark(name)), "one");
  for (const auto& [topic, options] : Must(backend_->ListTopics())) EXPECT_NE(topic[0], '_');
}

}  // namespace
}  // namespace oncelog::test
