// Seeded random histories. Each step is made on the backend and on a log in memory, and the two
// must then show the same records, offsets, watermarks and bookmarks. So all backends agree.
#include <array>
#include <random>
#include <set>

#include "conformance/fixture.h"
#include "oncelog/log.h"

namespace oncelog::test {
namespace {

constexpr int kHistories = 3;
constexpr int kStepsInAHistory = 250;
constexpr int kWriters = 3;
constexpr int kHistoryPartitions = 3;

// One backend, and the handles that a history uses on it.
struct Side {
  Backend* backend = nullptr;
  std::unique_ptr<Producer> plain = {};
  std::array<std::unique_ptr<Producer>, kWriters> writers = {};
  std::array<std::unique_ptr<Consumer>, kWriters> members = {};
  std::array<std::unique_ptr<Consumer>, 2> readers = {};  // By Isolation.
};

class History {
 public:
  // The reference must have made each change by the time that it answers.
  History(Backend& reference, Backend& subject, std::uint64_t seed)
      : random_(seed), reference_(&reference) {
    sides_[0].backend = reference_;
    sides_[1].backend = &subject;
    for (int i = 0; i < kHistoryPartitions; ++i) partitions_.push_back({topic_, i});
    for (Side& side : sides_) SetUp(side);
  }

  void Step() {
    const int writer = Below(kWriters);
    const TopicPartition& partition = partitions_[Below(kHistoryPartitions)];
    const int roll = Below(100);
    if (roll < 12) return Send(std::nullopt);
    if (roll < 45) return Send(writer);
    if (roll < 60) return End(writer, /*commit=*/true);
    if (roll < 69) return End(writer, /*commit=*/false);
    if (roll < 71) return Fence(writer);
    if (roll < 78) return SendOffset(writer, partition);
    if (roll < 84) return SetBookmark(writer);
    if (roll < 88) return DeleteSome(partition);
    if (roll < 97) return Read(partition, Below(2));
    CompareBookmark(writer);
  }

  void CompareWatermarks() {
    for (const TopicPartition& partition : partitions_) {
      ExpectSoonEqual([&](Side& side) {
        return testing::PrintToString(Must(side.backend->WatermarksOf(partition)));
      });
    }
  }

  void Finish() {
    for (int writer = 0; writer < kWriters; ++writer) {
      End(writer, /*commit=*/true);
      CompareBookmark(writer);
    }
    CompareWatermarks();
    for (const TopicPartition& partition : partitions_) {
      for (const int isolation : {0, 1}) Read(partition, isolation, /*whole=*/true);
    }
    EXPECT_GT(records_compared_, 100);
  }

 private:
  int Below(Offset bound) { return static_cast<int>(random_() % bound); }
  std::string NameOf(int writer) const { return topic_ + "-" + std::to_string(writer); }
  Watermarks Marks(const TopicPartition& partition) {
    return Must(reference_->WatermarksOf(partition));
  }

  std::unique_ptr<Producer> NewWriter(Side& side, int writer) const {
    return Begun(*side.backend,
                 {.transactional_id = NameOf(writer), .transaction_timeout = kOutlastsTheTest});
  }

  void SetUp(Side& side) {
    ASSERT_OK(side.backend->CreateTopic(topic_, {.partitions = kHistoryPartitions}));
    side.plain = Must(side.backend->NewProducer());
    for (int writer = 0; writer < kWriters; ++writer) {
      side.writers[writer] = NewWriter(side, writer);
      side.members[writer] = Assigned(*side.backend, partitions_, {.group = NameOf(writer)});
    }
    side.readers[0] = Must(side.backend->NewConsumer({.isolation = Isolation::kReadCommitted}));
    side.readers[1] = Must(side.backend->NewConsumer({.isolation = Isolation::kReadUncommitted}));
  }

  // Kafka writes a transaction's markers just after it has answered.
  void ExpectSoonEqual(const std::function<std::string(Side&)>& observe) {
    const std::string wanted = observe(sides_[0]);
    std::string seen;
    Eventually([&] { return (seen = observe(sides_[1])) == wanted; });
    EXPECT_EQ(seen, wanted);
  }

  std::optional<std::string> RandomBytes() {
    if (Below(8) == 0) return std::nullopt;
    std::string bytes(Below(Below(10) == 0 ? 400 : 6), '\0');
    for (char& byte : bytes) byte = static_cast<char>(Below(256));
    return bytes;
  }

  // In no order, and never the same twice, so that it tells which record this is.
  Timestamp NewTimestamp() { return Timestamp(Duration(Below(1000) * 100'000 + ++records_sent_)); }

  void Send(std::optional<int> writer) {
    const auto producer = [&](Side& side) -> Producer& {
      return writer ? *side.writers[*writer] : *side.plain;
    };
    for (int left = 1 + Below(5); left > 0; --left) {
      const auto key = RandomBytes();
      const auto value = RandomBytes();
      const auto header_value = RandomBytes();
      const std::vector<Header> headers(Below(3), {"name", header_value});
      const Record record = {key, value, headers, NewTimestamp()};
      if (writer) open_[*writer].insert(*record.timestamp);
      const int partition = Below(kHistoryPartitions);
      for (Side& side : sides_) {
        ASSERT_OK(key ? producer(side).Send(topic_, record)
                      : producer(side).Send(topic_, partition, record));
      }
    }
    // Otherwise timing would decide the offsets.
    for (Side& side : sides_) ASSERT_OK(producer(side).Flush());
  }

  void End(int writer, bool commit) {
    for (Side& side : sides_) {
      Producer& ending = *side.writers[writer];
      ASSERT_OK(commit ? ending.CommitTransaction() : ending.AbortTransaction());
      ASSERT_OK(ending.BeginTransaction());
    }
    if (!commit) aborted_.merge(open_[writer]);
    open_[writer].clear();
    CompareOffsets(writer);
  }

  void Fence(int writer) {
    for (Side& side : sides_) {
      const auto zombie = std::exchange(side.writers[writer], NewWriter(side, writer));
      absl::Status late = zombie->Send(topic_, 0, {.value = "late"});
      if (late.ok()) late = zombie->CommitTransaction();
      EXPECT_ERROR(late, kFenced);
    }
    aborted_.merge(open_[writer]);
    CompareOffsets(writer);
  }

  void SendOffset(int writer, const TopicPartition& partition) {
    const Offsets offsets = {{partition, Below(Marks(partition).end + 1)}};
    for (Side& side : sides_) {
      ASSERT_OK(side.writers[writer]->SendOffsetsToTransaction(*side.members[writer], offsets));
    }
  }

  void CompareOffsets(int writer) {
    ExpectSoonEqual([&](Side& side) {
      return testing::PrintToString(Must(side.backend->CommittedOffsets(NameOf(writer))));
    });
  }

  void SetBookmark(int writer) {
    const std::string value = RandomBytes().value_or("");
    for (Side& side : sides_) ASSERT_OK(side.writers[writer]->SetBookmark(NameOf(writer), value));
  }

  void CompareBookmark(int writer) {
    EXPECT_EQ(Must(sides_[1].backend->Bookmark(NameOf(writer))),
              Must(reference_->Bookmark(NameOf(writer))));
  }

  void DeleteSome(const TopicPartition& partition) {
    const Offset offset = Below(Marks(partition).last_stable + 1);
    for (Side& side : sides_) ASSERT_OK(side.backend->DeleteBefore(partition, offset));
  }

  // From anywhere, even the middle of a batch or of an aborted transaction, as far as is allowed.
  void Read(const TopicPartition& partition, int isolation, bool whole = false) {
    const Watermarks marks = Marks(partition);
    const Offset limit = isolation == 0 ? marks.last_stable : marks.end;
    const Offset from = marks.start + (whole ? 0 : Below(limit - marks.start + 1));
    std::array<std::vector<std::string>, 2> read;
    for (const int i : {0, 1}) {
      Consumer& reader = *sides_[i].readers[isolation];
      ASSERT_OK(reader.Assign({partition}));
      ASSERT_OK(reader.Seek(partition, from));
      const auto keep = [&](const StoredRecord& record) {
        // A Log's cleaner may remove these at any time.
        if (isolation == 1 && aborted_.contains(record.timestamp)) return;
        read[i].push_back(std::to_string(record.offset) + " " + Spelled(record));
      };
      PollUntil(reader, keep, [&] { return Must(reader.Positions())[partition] >= limit; });
      EXPECT_EQ(Must(reader.Positions())[partition], limit);
    }
    EXPECT_EQ(read[1], read[0]) << partition << " from " << from << " in isolation " << isolation;
    records_compared_ += std::ssize(read[0]);
  }

  std::mt19937_64 random_;
  Backend* const reference_;
  const std::string topic_ = Unique("history");
  std::vector<TopicPartition> partitions_;
  std::array<Side, 2> sides_;
  std::array<std::set<Timestamp>, kWriters> open_;
  std::set<Timestamp> aborted_;
  int records_sent_ = 0;
  std::int64_t records_compared_ = 0;
};

void CompareHistories(Backend& reference, Backend& subject, int histories) {
  const std::uint64_t seed = Seed();
  for (int i = 0; i < histories; ++i) {
    History history(reference, subject, seed * histories + i);
    for (int step = 0; step < kStepsInAHistory; ++step) {
      history.Step();
      history.CompareWatermarks();
      ASSERT_FALSE(testing::Test::HasFailure()) << "at step " << step << " of history " << i;
    }
    history.Finish();
  }
}

TEST_P(Conformance, RandomHistoriesEqualThoseOfALogInMemory) {
  CompareHistories(*Must(Log::OpenInMemory()), *backend_, kHistories);
}

#ifdef ONCELOG_KAFKA_TESTS
TEST(Kafka, RandomHistoryEqualsThatOfTheTestBroker) {
  const TempDir unused;
  CompareHistories(*OpenBackend("Broker", unused), *OpenBackend("Kafka", unused), 1);
}
#endif

}  // namespace
}  // namespace oncelog::test
