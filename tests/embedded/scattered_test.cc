// Reading partitions whose batches lie scattered among those of others.
#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "embedded/fixture.h"
#include "support/files.h"

namespace oncelog::test {
namespace {

class ScatteredFixture : public LogFixture {
 protected:
  static constexpr int kPartitions = 3;

  struct Written {
    Offset offset = 0;
    Offset decided_at = 0;  // Its marker's offset, or else its own.
    bool is_aborted = false;
  };
  struct OpenTransaction {
    TransactionId id = {};
    std::map<int, std::vector<std::size_t>> written = {};  // By partition.
  };

  // Plain batches, and up to 40 transactions at a time.
  void WriteAtRandom(int steps) {
    ASSERT_OK(log_->CreateTopic("s", {.partitions = kPartitions}));
    std::vector<OpenTransaction> open;
    for (int step = 0; step < steps; ++step) {
      const std::size_t slot = random_() % 50;
      if (slot >= 40) {
        Append(nullptr);
      } else if (slot >= open.size()) {
        open.push_back({Begin(absl::StrCat(step))});
      } else if (random_() % 6 != 0) {
        Append(&open[slot]);
      } else {
        End(open[slot]);
        open.erase(open.begin() + static_cast<std::ptrdiff_t>(slot));
      }
    }
    for (const OpenTransaction& transaction : open) End(transaction);
  }

  void Append(OpenTransaction* in) {
    const int partition = static_cast<int>(random_() % kPartitions);
    std::vector<Written>& written = written_[partition];
    RecordBatch batch;
    const Offset first = ends_[partition];
    const std::size_t sequence = in != nullptr ? in->written[partition].size() : 0;
    for (auto count = 1 + random_() % 3; count > 0; --count) {
      const Offset offset = ends_[partition]++;
      batch.Add({.value = absl::StrCat(offset)});
      if (in != nullptr) in->written[partition].push_back(written.size());
      written.push_back({offset, offset});
    }
    const TopicPartition to = {"s", partition};
    const auto appended = in != nullptr
                              ? txns().Append(in->id, to, static_cast<Sequence>(sequence), batch)
                              : log_->Append(to, batch);
    ASSERT_EQ(Must(appended).first_offset, first);
  }

  void End(const OpenTransaction& transaction) {
    const bool aborts = random_() % 4 == 0;
    ASSERT_OK(aborts ? txns().Abort(transaction.id) : txns().Commit(transaction.id));
    for (const auto& [partition, indexes] : transaction.written) {
      for (const std::size_t index : indexes) {
        written_[partition][index].decided_at = ends_[partition];
        written_[partition][index].is_aborted = aborts;
      }
      ++ends_[partition];
    }
  }

  std::vector<Offset> Expected(int partition, Offset from, Isolation isolation) const {
    std::vector<Written> records = written_[partition];
    const auto turn =
        isolation == Isolation::kCommitOrder ? &Written::decided_at : &Written::offset;
    std::ranges::sort(records, {},
                      [&](const Written& at) { return std::pair(at.*turn, at.offset); });
    std::vector<Offset> offsets;
    for (const Written& record : records) {
      const bool is_hidden = record.is_aborted && isolation != Isolation::kReadUncommitted;
      if (record.*turn >= from && !is_hidden) offsets.push_back(record.offset);
    }
    return offsets;
  }

  // In reads of any size, which now and then forget where the last one stopped.
  std::vector<Offset> ReadFrom(int partition, Offset from, Isolation isolation) {
    std::vector<Offset> offsets;
    Records records;
    do {
      if (random_() % 4 == 0) records = Records();
      const int most = 1 << (random_() % 9);
      from = Must(log_->Read({"s", partition}, from, records, {isolation, most}));
      for (const StoredRecord& record : records) {
        EXPECT_EQ(record.value, absl::StrCat(record.offset));
        offsets.push_back(record.offset);
      }
    } while (!records.empty());
    EXPECT_EQ(from, ends_[partition]);
    return offsets;
  }

  void ExpectAllIsRead() {
    using enum Isolation;
    for (int partition = 0; partition < kPartitions; ++partition) {
      for (const Isolation isolation : {kReadCommitted, kReadUncommitted, kCommitOrder}) {
        for (const Offset from : {Offset{0}, static_cast<Offset>(random_() % ends_[partition])}) {
          ASSERT_EQ(ReadFrom(partition, from, isolation), Expected(partition, from, isolation))
              << "seed " << kSeed << ", partition " << partition << ", from " << from;
        }
      }
    }
  }

 private:
  static constexpr unsigned kSeed = 12;
  std::mt19937 random_{kSeed};
  std::array<std::vector<Written>, kPartitions> written_;
  std::array<Offset, kPartitions> ends_ = {};
};

constexpr Mode kUnsyncedModes[] = {kModes[0], kModes[1], kModes[3]};
ONCELOG_SUITE(Scattered, ScatteredFixture, kUnsyncedModes);

TEST_P(Scattered, OverlappingTransactionsAreReadFromAnyOffsetInEachOrder) {
  WriteAtRandom(2500);
  AcrossRestarts([&] { ExpectAllIsRead(); });
}

// Such an index is too large to be checked whole when it is opened.
TEST_P(Scattered, AnIndexWithDamagedPiecesIsRebuilt) {
  ASSERT_OK(log_->CreateTopic("many"));
  for (int i = 0; i < 1200; ++i) {
    Put(kT0, "a");
    Put({"many", 0}, "b");
  }
  const std::string before = Read({"many", 0});
  Reopen();
  const std::string path = PathOf("log") + "/00000000000000000000.index";
  const std::string whole = ReadFile(*files_, path);
  ASSERT_GT(whole.size(), 8U << 10);
  log_.reset();
  WriteFile(*files_, path, whole.substr(0, whole.size() - 16) + std::string(16, '\0'));
  Reopen();
  EXPECT_EQ(Read({"many", 0}), before);
  EXPECT_TRUE(ReadFile(*files_, path) == whole);
}

TEST_P(Scattered, CommitsOverManyPartitionsArriveWholeAndInOrder) {
  constexpr int kWide = 300;
  ASSERT_OK(log_->CreateTopic("wide", {.partitions = kWide}));
  std::vector<TopicPartition> partitions(kWide, {"wide", 0});
  for (int i = 0; i < kWide; ++i) partitions[i].partition = i;
  std::map<std::string, TransactionId> ids;
  for (const std::string name : {"a", "b", "c"}) {
    ids[name] = Begin(name);
    for (const TopicPartition& to : partitions)
      ASSERT_OK(txns().Append(ids[name], to, 0, Batch(name)));
  }
  ASSERT_OK(txns().Commit(ids["c"]));
  ASSERT_OK(txns().Abort(ids["b"]));
  ASSERT_OK(txns().Commit(ids["a"]));
  EXPECT_EQ(Read(partitions.back()), "a c");
  const auto consumer =
      Assigned(partitions, {.isolation = Isolation::kCommitOrder, .max_poll_records = 1});
  for (const char name : {'c', 'a'})
    EXPECT_EQ(std::ranges::count(PollOnce(*consumer), name), kWide);
  EXPECT_EQ(PollOnce(*consumer), "");
}

}  // namespace
}  // namespace oncelog::test
