// What release 1.0 stored in v1/ still opens, whole. write_logs.cc tells the story of those files.
#include <chrono>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "oncelog/oncelog.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog {
namespace {

using namespace std::literals;
using test::Must;
using Lines = std::vector<std::string>;

const std::filesystem::path kV1 = ONCELOG_FROZEN_V1;

Timestamp At(std::int64_t milliseconds) { return Timestamp(Duration(milliseconds)); }

std::string BytesOf(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

// All of a record, as "OFFSET @TIME KEY=VALUE HEADER=VALUE...".
std::string Line(const StoredRecord& record) {
  std::ostringstream out;
  out << record.offset << " @" << record.timestamp.time_since_epoch().count() << ' '
      << record.key.value_or("null") << '=' << record.value.value_or("null");
  for (const Header& header : record.headers) {
    out << ' ' << header.name << '=' << header.value.value_or("null");
  }
  return out.str();
}

Lines ReadAll(Log& log, const TopicPartition& partition,
              Isolation isolation = Isolation::kReadCommitted) {
  Lines lines;
  Records records;
  Offset next = Must(log.WatermarksOf(partition)).start;
  do {
    next = Must(log.Read(partition, next, records, {.isolation = isolation}));
    for (const StoredRecord& record : records) lines.push_back(Line(record));
  } while (!records.empty());
  return lines;
}

Lines Payments() {
  Lines lines;
  for (int i = 0; i < 7; ++i) {
    const std::string number = std::to_string(i);
    lines.push_back(number + " @100" + number + " ada=paid " + number);
  }
  return lines;
}

// A copy of the logs, in which nothing expires however late the test runs.
class V1 : public testing::Test {
 protected:
  V1() {
    std::filesystem::copy(kV1, copy_.path(), std::filesystem::copy_options::recursive);
    std::ifstream notes(kV1 / "notes.txt");
    for (std::string name; notes >> name;) notes >> notes_[name];
  }

  std::unique_ptr<Log> Open(const std::string& name = "log", bool read_only = false) const {
    constexpr Duration kAges = 24h * 36'500;
    return Must(Log::Open(copy_ / name, {.read_only = read_only,
                                         .create_if_missing = false,
                                         .background_threads = false,
                                         .producer_expiry = kAges,
                                         .transactional_id_expiry = kAges,
                                         .group_expiry = kAges}));
  }

  test::TempDir copy_;
  std::map<std::string, std::int64_t> notes_;
};

// The same history is there twice: "early" was cleaned and checkpointed, and "late" is replayed.
class V1History : public V1, public testing::WithParamInterface<std::string> {
 protected:
  static bool cleaned() { return GetParam() == "early"; }
  static std::string Name(const std::string& name) { return GetParam() + "." + name; }
  static TopicPartition Partition(const std::string& topic, int partition = 0) {
    return {Name(topic), partition};
  }
  std::int64_t Noted(const std::string& name) const { return notes_.at(Name(name)); }
  TransactionId Transaction(const std::string& name) const { return TransactionId{Noted(name)}; }
  ProducerIdentity Identity(const std::string& name) const {
    return {ProducerId{Noted(name + ".id")}, Epoch{Noted(name + ".epoch")}};
  }

  const std::unique_ptr<Log> log_ = Open();
  TransactionManager& transactions_ = log_->transactions();
};

INSTANTIATE_TEST_SUITE_P(Eras, V1History, testing::Values("early", "late"),
                         [](const auto& era) { return era.param; });

TEST_P(V1History, Topics) {
  auto topics = Must(log_->ListTopics());
  std::erase_if(topics, [](const auto& topic) { return !topic.first.starts_with(GetParam()); });
  EXPECT_TRUE(topics.extract(Name("state")).mapped().compact);
  const std::map<std::string, TopicOptions> expected = {
      {Name("compacted"), {.compact = true, .tombstone_retention = 0ms}},
      {Name("ledger"), {.partitions = 2}},
      {Name("lz4"), {.compression = Compression::kLz4}},
      {Name("odd"), {.partitions = 2}},
      {Name("payments"), {}},
      {Name("trimmed"), {.retention = 24h * 365'000, .retention_bytes = 1'000'000}},
      {Name("zstd"), {.compression = Compression::kZstd}}};
  EXPECT_EQ(topics, expected);
}

TEST_P(V1History, NamedProducer) {
  EXPECT_EQ(ReadAll(*log_, Partition("payments")), Payments());
  EXPECT_EQ(Must(log_->OffsetForTime(Partition("payments"), At(1004))), 4);
  const ProducerIdentity till = Must(log_->InitProducer(Name("till")));
  EXPECT_EQ(till.id, ProducerId{Noted("till.id")});
  EXPECT_EQ(Must(log_->NextSequence(till, Partition("payments"))), 7);
  const auto pay = [&](Sequence sequence, const std::string& value) {
    return log_->Append(till, Partition("payments"), sequence,
                        {{"ada", value, {}, At(1000 + sequence)}});
  };
  for (Sequence i = 0; i < 7; ++i) {
    const Appended duplicate = {i < 2 ? std::nullopt : std::optional(i), true};
    EXPECT_EQ(Must(pay(i, "paid " + std::to_string(i))), duplicate);
  }
  EXPECT_ERROR(pay(6, "other"), kSequenceReused);
  EXPECT_ERROR(pay(8, "gap"), kOutOfOrderSequence);
  EXPECT_EQ(Must(pay(7, "new")), (Appended{7, false}));
}

TEST_P(V1History, OtherProducers) {
  EXPECT_EQ(Must(log_->NextSequence(Identity("nameless"), Partition("odd"))), 4);
  EXPECT_ERROR(log_->NextSequence(Identity("closed"), Partition("odd")), kUnknownProducer);
  const auto fresh = static_cast<std::int64_t>(Must(log_->InitProducer()).id);
  for (const auto& [name, id] : notes_) EXPECT_FALSE(name.ends_with(".id") && id == fresh) << name;
}

TEST_P(V1History, OddRecords) {
  const Lines expected = {
      "0 @5 null=", "1 @4 =null", "2 @0 \0\xff=\r\n\0 a=1 a= =null"s,
      "3 @4398046511104 " + std::string(200, 'k') + "=" + std::string(300, 'v')};
  EXPECT_EQ(ReadAll(*log_, Partition("odd")), expected);
  Records records;
  EXPECT_EQ(Must(log_->Read(Partition("odd", 1), 0, records)), 1);
  ASSERT_EQ(records.size(), 1U);
  const StoredRecord record = *records.begin();
  EXPECT_TRUE(record.key == "time" && record.value == "of the append") << record;
  EXPECT_TRUE(At(Noted("before") - 20) <= record.timestamp &&
              record.timestamp <= At(Noted("after")))
      << record;  // The log may read a coarser clock.
}

TEST_P(V1History, CompressedBatches) {
  RecordBatch batch;
  Lines expected;
  for (int i = 0; i < 50; ++i) {
    const std::string number = std::to_string(i);
    batch.Add({number, std::string(99, 'z'), {}, At(i)});
    expected.push_back(number + " @" + number + " " + number + "=" + std::string(99, 'z'));
  }
  const ProducerIdentity till = Must(log_->InitProducer(Name("till")));
  for (const char* topic : {"lz4", "zstd"}) {
    EXPECT_EQ(ReadAll(*log_, Partition(topic)), expected);
    EXPECT_EQ(Must(log_->NextSequence(till, Partition(topic))), 50);
    EXPECT_EQ(Must(log_->Append(till, Partition(topic), 0, batch)), (Appended{0, true}));
  }
}

TEST_P(V1History, CompactionAndTrimming) {
  const Lines whole = {"0 @1 a=old", "1 @2 b=only", "2 @3 c=doomed", "3 @4 c=null", "4 @5 a=new"};
  const Lines compacted = {whole[1], whole[4]};
  EXPECT_EQ(ReadAll(*log_, Partition("compacted")), cleaned() ? compacted : whole);
  EXPECT_EQ(Must(log_->WatermarksOf(Partition("compacted"))),
            (Watermarks{0, 5, 5, cleaned() ? 4 : 0}));
  EXPECT_EQ(ReadAll(*log_, Partition("trimmed")), Lines{"3 @3 null=odd"});
  EXPECT_EQ(Must(log_->WatermarksOf(Partition("trimmed"))), (Watermarks{3, 4, 4}));
  ASSERT_OK(log_->Clean());
  EXPECT_EQ(ReadAll(*log_, Partition("compacted")), compacted);
}

TEST_P(V1History, DecidedTransactions) {
  const Lines committed = {"0 @1 null=slow", "1 @1 null=quick"};
  EXPECT_EQ(ReadAll(*log_, Partition("ledger")), committed);
  EXPECT_EQ(ReadAll(*log_, Partition("ledger"), Isolation::kCommitOrder),
            (Lines{committed[1], committed[0]}));
  Lines all = committed;
  if (!cleaned()) {
    all.insert(all.end(), {"4 @1 null=aborted", "6 @1 null=fenced", "8 @1 null=timed-out"});
  }
  all.emplace_back("10 @1 null=interrupted");
  EXPECT_EQ(ReadAll(*log_, Partition("ledger"), Isolation::kReadUncommitted), all);
  EXPECT_EQ(Must(log_->WatermarksOf(Partition("ledger"))), (Watermarks{0, 12, 12}));

  for (const char* name : {"slow", "quick"}) EXPECT_OK(transactions_.Commit(Transaction(name)));
  for (const char* name : {"aborted", "timed-out", "orphaned", "interrupted"}) {
    EXPECT_ERROR(transactions_.Commit(Transaction(name)), kTransactionAborted) << name;
  }
  EXPECT_ERROR(transactions_.Commit(Transaction("fenced")), kFenced);
  EXPECT_ERROR(transactions_.Begin(Identity("fenced")), kFenced);
  EXPECT_GT(Must(transactions_.Begin(Identity("slow"))),
            TransactionId{notes_.at("late.interrupted")});
}

TEST_P(V1History, PreparedTransaction) {
  EXPECT_EQ(Must(transactions_.StateOf(Transaction("prepared"))), TransactionState::kPrepared);
  EXPECT_EQ(transactions_.ListOpen().size(), 2U);
  EXPECT_EQ(Must(log_->WatermarksOf(Partition("ledger", 1))), (Watermarks{0, 2, 3}));
  EXPECT_EQ(ReadAll(*log_, Partition("ledger", 1)), Lines{"0 @2 null=slow too"});
  EXPECT_EQ(Must(log_->CommittedOffsets(Name("settlers"))), (Offsets{{Partition("payments"), 3}}));
  EXPECT_EQ(Must(log_->Bookmark(Name("kept"))), "line\0 3"s);

  ASSERT_OK(transactions_.Commit(Transaction("prepared")));
  EXPECT_EQ(ReadAll(*log_, Partition("ledger", 1)),
            (Lines{"0 @2 null=slow too", "2 @1 null=prepared"}));
  EXPECT_EQ(Must(log_->CommittedOffsets(Name("settlers"))), (Offsets{{Partition("payments"), 6}}));
  EXPECT_EQ(Must(log_->Bookmark(Name("kept"))), "line 6");
}

TEST_P(V1History, GroupsAndBookmarks) {
  EXPECT_EQ(Must(log_->Bookmark(Name("deleted"))), std::nullopt);
  EXPECT_EQ(Must(log_->CommittedOffsets(Name("deleted"))), Offsets{});
  const auto auditor =
      Must(log_->NewConsumer({.group = Name("auditors"), .isolation = Isolation::kCommitOrder}));
  ASSERT_OK(auditor->Assign({Partition("ledger")}));
  Records records;
  ASSERT_OK(auditor->Poll(0ms, records));
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(Line(*records.begin()), "0 @1 null=slow");
  EXPECT_EQ(records.begin()->transaction, Transaction("slow"));
}

TEST_P(V1History, ProcessorGoesOnWithItsState) {
  ASSERT_OK(log_->Append(Partition("payments"), {{.key = "ada"}}));
  const ProcessorOptions options = {.group = Name("counters"),
                                    .transactional_id = Name("counter"),
                                    .inputs = {Name("payments")},
                                    .state_topic = Name("state")};
  Lines seen;
  const auto look = [&](const StoredRecord& record, Context& context) {
    seen.push_back(std::to_string(record.offset) + " " + context.Get("ada").value_or(""));
    return absl::OkStatus();
  };
  ASSERT_OK(Must(Processor::Create(*log_, options, look))->RunUntilIdle());
  EXPECT_EQ(seen, Lines{"7 IIIIIII"});
}

TEST_F(V1, TornTailIsDropped) {
  EXPECT_EQ(ReadAll(*Open("log", /*read_only=*/true), {"late.payments", 0}), Payments());
  EXPECT_GT(Must(Open()->Stats()).bytes_dropped_in_recovery, 0);
  EXPECT_EQ(Must(Open()->Stats()).bytes_dropped_in_recovery, 0);
}

TEST_F(V1, MirrorGoesOnWhereItStopped) {
  const auto from = Open();
  const auto to = Open("mirror");
  ASSERT_OK(from->Append({"late.payments", 0}, {{"bob", "new", {}, At(9)}}));
  ASSERT_OK(
      Must(Mirror::Create(*from, *to, {.name = "m", .topics = {"late.payments"}}))->RunUntilIdle());
  Lines expected = Payments();
  expected.emplace_back("8 @9 bob=new");
  EXPECT_EQ(ReadAll(*to, {"late.payments", 0}), expected);
}

TEST_F(V1, ProducerStateTableParses) {
  using enum ProducerStateTable::Verdict;
  using Decision = ProducerStateTable::Decision;
  const auto table = Must(ProducerStateTable::Parse(BytesOf(kV1 / "producer_state_table")));
  const ProducerIdentity producer = {ProducerId{7}, Epoch{2}};
  EXPECT_EQ(table.Check(9, {producer, 0, 2, 100}), (Decision{kDuplicate, 12}));
  for (int i = 1; i < 6; ++i) {
    EXPECT_EQ(table.Check(9, {producer, 2 * i, 2, 100U + i}), (Decision{kDuplicate, 12, 10 * i}));
  }
  EXPECT_EQ(table.IdleSince(At(50)).size(), 0U);
  EXPECT_EQ(table.IdleSince(At(51)), std::vector{producer.id});
}

// By docs/format.md alone, so that it holds whatever becomes of the code.
TEST_F(V1, HoldsEveryKindOfFileAndFrame) {
  std::set<char> files;
  std::set<int> frames;
  for (const auto& entry : std::filesystem::directory_iterator(kV1 / "log")) {
    const std::string bytes = BytesOf(entry.path());
    files.insert(bytes.at(7));
    std::uint32_t size = 0;
    for (std::size_t at = 56; bytes[7] == 'S' && at + 14 <= bytes.size(); at += size) {
      std::memcpy(&size, &bytes[at], sizeof size);
      if (size == 0) break;
      frames.insert(bytes[at + 12]);
    }
  }
  EXPECT_EQ(std::string(files.begin(), files.end()), "CIMRSW");
  EXPECT_EQ(frames, (std::set{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}));
}

}  // namespace
}  // namespace oncelog
