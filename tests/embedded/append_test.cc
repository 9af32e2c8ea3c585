// Appends: what is stored, what is deduplicated and what is refused.
#include <limits>
#include <optional>
#include <set>

#include "absl/strings/str_join.h"
#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Append, LogFixture, kModes);

TEST_P(Append, OffsetsCountEachPartitionApart) {
  EXPECT_EQ(Must(log_->Append(kT0, Batch("a b"))), (Appended{0, false}));
  EXPECT_EQ(Must(log_->Append(kT1, Batch("c"))), (Appended{0, false}));
  EXPECT_EQ(Must(log_->Append(kT0, Batch("a b"))), (Appended{2, false})) << "no dedup here";
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kT0), "a b a b");
    EXPECT_EQ(Read(kT1), "c");
    EXPECT_EQ(Marks(kT0), (Watermarks{0, 4, 4}));
    EXPECT_EQ(Marks(kU0), Watermarks{});
  });
}

TEST_P(Append, EveryShapeOfRecordComesBack) {
  const std::string binary("\0\xff\x80\n", 4);
  const Header headers[] = {{"h", "1"}, {"h", ""}, {"", std::nullopt}, {binary, binary}};
  RecordBatch batch;
  for (const Record& record : std::initializer_list<Record>{
           {.key = "", .value = ""},
           {.key = std::nullopt, .value = std::nullopt},
           {.key = binary, .value = std::nullopt, .headers = headers},
           {.value = binary, .timestamp = Timestamp(Duration(5))},
           {.key = "k", .timestamp = Timestamp(Duration(-5))},
           {.timestamp = Timestamp::max()},
           {.timestamp = Timestamp::min()},
       }) {
    batch.Add(record);
  }
  // Around each width of a length, and larger than a segment.
  for (const std::size_t size : {126, 127, 128, 255, 16'382, 16'383, 16'384, 200'000}) {
    batch.Add({.key = "k", .value = std::string(size, 'v')});
    batch.Add({.key = std::string(size, 'k'), .value = "v"});
  }
  const absl::Span<const Record> sent = batch;
  const Timestamp now = clock_->WallTime();
  ASSERT_OK(log_->Append(kT1, sent));
  AcrossRestarts([&] {
    Records records;
    ASSERT_OK(log_->Read(kT1, 0, records));
    ASSERT_EQ(records.size(), sent.size());
    Offset offset = 0;
    for (const StoredRecord& got : records) {
      const Record& want = sent[offset];
      EXPECT_EQ(got.offset, offset++);
      EXPECT_TRUE(got.key == want.key && got.value == want.value && got.headers == want.headers &&
                  got.timestamp == want.timestamp.value_or(now))
          << got << " is not " << want;
      EXPECT_TRUE(got.topic == "t" && got.partition == 1 && !got.transaction) << got;
    }
  });
}

TEST_P(Append, RetryReturnsTheOriginalOffsetAndWritesNothing) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  Put(kT0, "x");
  EXPECT_EQ(Must(log_->Append(producer, kT0, 0, Batch("a b"))), (Appended{1, false}));
  AcrossRestarts([&] {
    clock_->Advance(seconds(1));
    EXPECT_EQ(Must(log_->Append(producer, kT0, 0, Batch("a b"))), (Appended{1, true}));
    EXPECT_EQ(Read(kT0), "x a b");
    EXPECT_EQ(Must(log_->NextSequence(producer, kT0)), 2);
    EXPECT_EQ(Must(log_->NextSequence(producer, kT1)), 0);
  });
}

TEST_P(Append, DuplicateOlderThanFiveBatchesHasNoOffset) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  for (int i = 0; i < 7; ++i) ASSERT_OK(log_->Append(producer, kT0, i, Batch("a")));
  AcrossRestarts([&] {
    for (int i = 0; i < 7; ++i) {
      const Appended want{i < 2 ? std::nullopt : std::optional<Offset>(i), true};
      EXPECT_EQ(Must(log_->Append(producer, kT0, i, Batch("a"))), want);
    }
    EXPECT_EQ(Marks(kT0).end, 7);
  });
}

TEST_P(Append, GapsOverlapsAndOtherContentAreRefused) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  EXPECT_ERROR(log_->Append(producer, kT0, 1, Batch("a")), kOutOfOrderSequence, "0");
  ASSERT_OK(log_->Append(producer, kT0, 0, std::vector<Record>(4321)));
  ASSERT_OK(log_->Append(producer, kT0, 4321, Batch("k=a b")));
  AcrossRestarts([&] {
    EXPECT_ERROR(log_->Append(producer, kT0, 5000, Batch("c")), kOutOfOrderSequence, "4323");
    EXPECT_ERROR(log_->Append(producer, kT0, 4322, Batch("b c")), kOutOfOrderSequence, "4323");
    for (const char* other : {"k=a c", "j=a b", "ka= b", "k=a =b", "k=a null", "b k=a"}) {
      EXPECT_ERROR(log_->Append(producer, kT0, 4321, Batch(other)), kSequenceReused) << other;
    }
    const Header header{"h", "1"};
    for (const Record& second : {Record{.value = "b", .headers = {&header, 1}},
                                 Record{.value = "b", .timestamp = Timestamp()}}) {
      EXPECT_ERROR(log_->Append(producer, kT0, 4321, {{.key = "k", .value = "a"}, second}),
                   kSequenceReused);
    }
    EXPECT_EQ(Marks(kT0).end, 4323);
  });
  EXPECT_OK(log_->Append(producer, kT0, 4323, Batch("c")));
}

TEST_P(Append, NamedProducerIsTheSameUntilClosed) {
  const ProducerIdentity loader = Must(log_->InitProducer("loader"));
  ASSERT_OK(log_->Append(loader, kT0, 0, Batch("a")));
  std::set<ProducerId> issued = {loader.id};
  AcrossRestarts([&] {
    EXPECT_EQ(Must(log_->InitProducer("loader")), loader);
    EXPECT_TRUE(Must(log_->Append(loader, kT0, 0, Batch("a"))).duplicate);
    EXPECT_TRUE(issued.insert(Must(log_->InitProducer()).id).second) << "an id was issued twice";
  });
  AcrossRestarts([&] {
    EXPECT_OK(log_->CloseProducer(loader));
    EXPECT_ERROR(log_->Append(loader, kT0, 0, Batch("a")), kUnknownProducer);
    EXPECT_ERROR(log_->NextSequence(loader, kT0), kUnknownProducer);
  });
  const ProducerIdentity successor = Must(log_->InitProducer("loader"));
  EXPECT_FALSE(issued.contains(successor.id));
  EXPECT_EQ(Must(log_->NextSequence(successor, kT0)), 0);
}

TEST_P(Append, BadInputChangesNothing) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  ASSERT_OK(log_->CreateTopic("c", {.compact = true}));
  const std::string before = LogAccess::StateBytes(*log_);
  const RecordBatch one = Batch("a");
  for (const TopicPartition& missing :
       {TopicPartition{"t", 2}, {"t", -1}, {"v", 0}, {"", 0}, {"T", 0}}) {
    Records records;
    EXPECT_ERROR(log_->Append(producer, missing, 0, one), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->Append(missing, one), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->Read(missing, 0, records), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->NextSequence(producer, missing), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->WatermarksOf(missing), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->OffsetForTime(missing, {}), kUnknownTopic) << missing;
    EXPECT_ERROR(log_->DeleteBefore(missing, 0), kUnknownTopic) << missing;
  }
  EXPECT_ERROR(log_->Append(producer, kT0, -1, one), kInvalidArgument);
  EXPECT_ERROR(log_->Append(producer, kT0, 0, {}), kInvalidArgument);
  EXPECT_ERROR(log_->Append(producer, {"c", 0}, 0, Batch("k=v keyless")), kInvalidArgument);
  EXPECT_ERROR(log_->Append({}, kT0, 0, one), kUnknownProducer);
  EXPECT_ERROR(log_->Append({ProducerId{1LL << 40}, {}}, kT0, 0, one), kUnknownProducer);
  EXPECT_ERROR(log_->InitProducer(""), kInvalidArgument);
  EXPECT_ERROR(log_->InitProducer(std::string(limits::kNameBytes + 1, 'n')), kTooLarge);
  EXPECT_EQ(LogAccess::StateBytes(*log_), before);
  KillAndReopen();
  EXPECT_EQ(Must(log_->Append(producer, kT0, 0, one)), (Appended{0, false}));
}

// Sequences have 64 bits. Neither the end of 32 nor of 64 may wrap round to a duplicate.
TEST_P(Append, HugeSequencesDoNotWrap) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  const RecordBatch five = Batch("a b c d e");
  ASSERT_OK(log_->Append(producer, kT0, 0, five));
  for (const Sequence huge : {(Sequence{1} << 31) - 3, Sequence{1} << 32, (Sequence{1} << 32) + 5,
                              std::numeric_limits<Sequence>::max() - 2}) {
    EXPECT_EQ(RemedyFor(log_->Append(producer, kT0, huge, five).status()), Remedy::kFixInput);
  }
  EXPECT_EQ(Read(kT0), "a b c d e");
}

TEST_P(Append, TopicNamesAndOptionsAreChecked) {
  for (const std::string_view name : std::initializer_list<std::string_view>{
           "", ".", "..", "../x", "a/b", "a b", "caf\xc3\xa9", {"a\0b", 3}, "\x1b[2J"}) {
    const absl::Status status = log_->CreateTopic(name);
    EXPECT_ERROR(status, kInvalidArgument) << name;
    EXPECT_EQ(status.message().find('\x1b'), std::string::npos);
  }
  const std::string longest(limits::kTopicNameBytes, 'n');
  EXPECT_ERROR(log_->CreateTopic(longest + 'n'), kTooLarge);
  EXPECT_ERROR(log_->CreateTopic("v", {.partitions = limits::kPartitionsPerTopic + 1}), kTooLarge);
  for (const TopicOptions& bad : {TopicOptions{.partitions = 0},
                                  {.partitions = -1},
                                  {.retention = Duration(-1)},
                                  {.retention_bytes = -1},
                                  {.tombstone_retention = Duration(-1)}}) {
    EXPECT_ERROR(log_->CreateTopic("v", bad), kInvalidArgument) << bad;
  }
  const TopicOptions rich{3, true, hours(1), 1 << 20, Compression::kNone, minutes(1)};
  ASSERT_OK(log_->CreateTopic(longest, rich));
  AcrossRestarts([&] {
    EXPECT_OK(log_->CreateTopic(longest, rich));
    EXPECT_ERROR(log_->CreateTopic(longest), kInvalidState);
    const std::map<std::string, TopicOptions> want = {
        {longest, rich}, {"t", {.partitions = 2}}, {"u", {}}};
    EXPECT_EQ(Must(log_->ListTopics()), want);
  });
}

TEST_P(Append, AsyncCallsKeepTheirOrderAndAnswerOnce) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  std::vector<Appended> answers;
  const auto note = [&](absl::StatusOr<Appended> got) { answers.push_back(Must(std::move(got))); };
  log_->AppendAsync(producer, kT0, 0, Batch("a"), note);
  log_->AppendAsync(producer, kT0, 1, Batch("b"), note);
  log_->AppendAsync(producer, kT0, 0, Batch("a"), note);
  absl::Status gap;
  log_->AppendAsync(producer, kT0, 9, Batch("z"), [&](const auto& got) { gap = got.status(); });
  EXPECT_ERROR(gap, kOutOfOrderSequence);
  if (GetParam().durability == Durability::kPowerLoss) {
    EXPECT_THAT(answers, IsEmpty()) << "not even the duplicate is answered before its sync";
    EXPECT_EQ(Read(kT0, Isolation::kReadUncommitted), "");
    EXPECT_EQ(Marks(kT0).end, 0);
    Advance(Duration(0));
  }
  EXPECT_THAT(answers, ElementsAre(Appended{0, false}, Appended{1, false}, Appended{0, true}));

  log_->AppendAsync(producer, kT0, 2, Batch("c"), [&](const absl::StatusOr<Appended>& got) {
    EXPECT_OK(got);
    Put(kT0, "d");  // A callback may call the log.
  });
  ASSERT_OK(log_->Sync());
  log_->AppendAsync(producer, kT0, 3, Batch("e"), note);
  Reopen();
  EXPECT_EQ(answers.back(), (Appended{4, false}));
  EXPECT_EQ(Read(kT0), "a b c d e");
}

TEST_P(Append, GreetingAClientNeverSyncsAndAnswersOnlyWhatIsDurable) {
  const bool power_loss = GetParam().durability == Durability::kPowerLoss;
  std::optional<absl::StatusOr<ProducerIdentity>> producer;
  std::optional<absl::StatusOr<Sequence>> next;
  const auto greet = [&](std::string_view name) {
    producer.reset();
    log_->InitProducerAsync(name, [&](const auto& got) { producer = got; });
  };
  std::int64_t syncs = Stats().syncs.count;
  greet("till");
  EXPECT_FALSE(producer) << "in either mode, a power cut must not let its id be issued again";
  EXPECT_EQ(Stats().syncs.count, syncs);
  Advance(Duration(0));
  const ProducerIdentity till = Must(producer.value());

  syncs = Stats().syncs.count;
  log_->AppendAsync(till, kT0, 0, Batch("a b"), nullptr);
  greet("till");
  log_->NextSequenceAsync(till, kT0, [&](const auto& got) { next = got; });
  EXPECT_EQ(Stats().syncs.count, syncs);
  EXPECT_EQ(producer.has_value(), !power_loss);
  EXPECT_EQ(next.has_value(), !power_loss);
  Advance(Duration(0));
  EXPECT_EQ(Must(producer.value()), till);
  EXPECT_EQ(Must(next.value()), 2);

  greet("");
  EXPECT_ERROR(producer.value(), kInvalidArgument);
  log_->NextSequenceAsync({ProducerId{99}}, kT0, [&](const auto& got) { next = got; });
  EXPECT_ERROR(next.value(), kUnknownProducer);
  KillAndReopen();
  EXPECT_EQ(Must(log_->InitProducer("till")), till);
  ASSERT_OK(log_->Close());
  greet("till");
  EXPECT_ERROR(producer.value(), kClosed);
}

TEST_P(Append, WaitingCallsShareOneSync) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  const TransactionId id = BeginWith(kT1, "a");
  const std::int64_t before = Stats().syncs.count;
  int answered = 0;
  for (int i = 0; i < 100; ++i) {
    log_->AppendAsync(producer, kT0, i, Batch("a"), [&](const auto& got) { answered += got.ok(); });
  }
  txns().CommitAsync(id, [&](const absl::Status& status) { answered += status.ok(); });
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(answered, 101);
  EXPECT_EQ(Stats().syncs.count - before, 1);
}

TEST_P(Append, CompressionIsInvisibleButForTheSize) {
  const std::vector<std::string> words(300, "key=" + std::string(100, 'v'));
  const std::string text = absl::StrJoin(words, " ");
  for (const Compression codec : {Compression::kLz4, Compression::kZstd}) {
    const TopicPartition partition{testing::PrintToString(static_cast<int>(codec)), 0};
    ASSERT_OK(log_->CreateTopic(partition.topic, {.compression = codec}));
    const ProducerIdentity producer = Must(log_->InitProducer());
    const std::int64_t before = Stats().bytes_written;
    ASSERT_OK(log_->Append(producer, partition, 0, Batch(text)));
    EXPECT_LT(Stats().bytes_written - before, std::ssize(text) / 5) << codec;
    Put(partition, "x");  // Too short to shrink.
    ASSERT_OK(log_->AlterTopic(partition.topic, {}));
    AcrossRestarts([&] {
      EXPECT_TRUE(Must(log_->Append(producer, partition, 0, Batch(text))).duplicate)
          << "the codec is no part of the content";
      EXPECT_EQ(Read(partition), text + " x");
      Records records;
      EXPECT_EQ(Must(log_->Read(partition, 299, records)), 301);
      EXPECT_EQ(Notation(records), words.back() + " x");
    });
  }
}

}  // namespace
}  // namespace oncelog::test
