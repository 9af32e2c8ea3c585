// Salvage under every kind of damage: the copy invents nothing, splits no transaction, and owns up
// to each record that it lacks.
#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "embedded/log_access.h"
#include "gmock/gmock.h"
#include "harness/sim_clock.h"
#include "harness/sim_disk.h"
#include "inspect/examine.h"
#include "oncelog/oncelog.h"
#include "support/files.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::test {
namespace {

using testing::IsEmpty;
using Files = std::shared_ptr<os::FileSystem>;

// Times are in the frames and change their sizes, so on the real clock no run would repeat.
const std::shared_ptr<harness::SimClock>& TestClock() {
  static const auto clock = std::make_shared<harness::SimClock>();
  return clock;
}

std::unique_ptr<Log> OpenOn(const Files& files, const std::string& path) {
  return Must(internal::LogAccess::Open({files, TestClock()}, path,
                                        {.segment_bytes = 64 << 10, .background_threads = false}));
}

Inspection VerifyOn(const Files& files, const std::string& path) {
  const storage::Directory directory(files, path);
  inspect::FrameSink nowhere;
  return Must(inspect::Examine(directory, nowhere, {})).found;
}

absl::StatusOr<Inspection> SalvageOn(const Files& files) {
  storage::Directory target(files, "/copy");
  return inspect::Salvage({files, "/log"}, target, {});
}

struct Seen {
  TopicPartition partition;
  Offset offset = 0;
  std::optional<TransactionId> transaction;
};
using Contents = std::map<std::string, Seen>;  // By value, each of which is unique.

// Prepared transactions commit first, as their coordinator may decide.
Contents ReadAll(Log& log, Isolation isolation = Isolation::kReadCommitted) {
  for (const TransactionInfo& open : log.transactions().ListOpen()) {
    EXPECT_OK(log.transactions().Commit(open.id));
  }
  Contents contents;
  Records records;
  for (const auto& [topic, options] : Must(log.ListTopics())) {
    for (TopicPartition at = {topic, 0}; at.partition < options.partitions; ++at.partition) {
      const Watermarks marks = Must(log.WatermarksOf(at));
      const ReadOptions how = {options.compact ? Isolation::kReadCommitted : isolation};
      for (Offset next = marks.start; next < marks.end;) {
        next = Must(log.Read(at, next, records, how));
        for (const StoredRecord& record : records) {
          const Seen seen = {at, record.offset, record.transaction};
          EXPECT_TRUE(contents.emplace(record.value->substr(0, 8), seen).second);
        }
      }
    }
  }
  return contents;
}

std::set<std::string> Values(const Contents& contents) {
  std::set<std::string> values;
  for (const auto& [value, seen] : contents) values.insert(value);
  return values;
}

// Plain appends and three interleaved transactional producers, over several segments.
class History {
 public:
  History(Log& log, std::mt19937_64& random) : log_(log), random_(random) {
    EXPECT_OK(log.CreateTopic("gone"));
    EXPECT_OK(log.CreateTopic("a", {.partitions = 2}));
    EXPECT_OK(log.CreateTopic("keyed", {.compact = true}));
    EXPECT_OK(log.DeleteTopic("gone"));
    for (const char* name : {"x", "y", "z"}) writers_.push_back({Must(manager().Init(name))});
  }

  void Run(int steps) {
    for (int step = 0; step < steps; ++step) {
      TestClock()->Advance(Duration(step % 4 * 40));
      Writer& writer = writers_[random_() % writers_.size()];
      const std::uint64_t choice = random_() % 10;
      if (choice < 2) {
        EXPECT_OK(log_.Append(partitions_[random_() % partitions_.size()], Batch()));
      } else if (choice < 8 || !writer.open) {
        Append(writer);
      } else {
        const TransactionId id = *std::exchange(writer.open, std::nullopt);
        EXPECT_OK(random_() % 4 == 0 ? manager().Abort(id) : manager().Commit(id));
      }
    }
  }

  void AddTopic() {
    EXPECT_OK(log_.CreateTopic("late"));
    partitions_.push_back({"late", 0});
  }

  void PrepareOne() {
    Append(writers_[0]);
    EXPECT_OK(manager().Prepare(*writers_[0].open));
    writers_.erase(writers_.begin());
  }

 private:
  struct Writer {
    ProducerIdentity identity;
    std::optional<TransactionId> open = {};
    std::map<TopicPartition, Sequence> next = {};
  };

  TransactionManager& manager() { return log_.transactions(); }

  RecordBatch Batch() {
    RecordBatch batch;
    for (std::uint64_t left = 1 + random_() % 2; left > 0; --left) {
      const std::string value = std::to_string(++serial_) + std::string(random_() % 1500, '.');
      batch.Add({.key = std::to_string(random_() % 20), .value = value});
    }
    return batch;
  }

  void Append(Writer& writer) {
    if (!writer.open) writer = {writer.identity, Must(manager().Begin(writer.identity))};
    const TopicPartition& partition = partitions_[random_() % partitions_.size()];
    const RecordBatch batch = Batch();
    EXPECT_OK(manager().Append(*writer.open, partition, writer.next[partition], batch));
    writer.next[partition] += std::ssize(batch);
  }

  Log& log_;
  std::mt19937_64& random_;
  std::vector<Writer> writers_;
  std::vector<TopicPartition> partitions_ = {{"a", 0}, {"a", 1}, {"keyed", 0}};
  int serial_ = 10'000'000;
};

enum class Life { kKilled, kClosed, kCleanedAndKilled, kCleanedAndClosed };

class SalvageTest : public testing::TestWithParam<Life> {
 protected:
  void SetUp() override {
    const Files files = os::NewMemoryFileSystem();
    auto log = OpenOn(files, "/log");
    History history(*log, random_);
    history.Run(150);
    if (GetParam() >= Life::kCleanedAndKilled) {
      ASSERT_OK(log->DeleteBefore({"a", 1}, 10));
      ASSERT_OK(log->Clean());
    }
    history.AddTopic();
    history.Run(100);
    history.PrepareOne();
    history.Run(5);
    ASSERT_OK(log->ResetOffsets("group", {{{"a", 0}, 3}}));
    if (GetParam() == Life::kKilled || GetParam() == Life::kCleanedAndKilled) {
      internal::LogAccess::Kill(*log);
    }
    log.reset();
    sound_ = ReadDirectory(*files, "/log");
    sound_.erase("reserve");
    log = OpenOn(files, "/log");
    original_ = ReadAll(*log);
    ASSERT_GT(original_.size(), 100U);
  }

  static Files Holding(const Snapshot& snapshot) {
    Files files = os::NewMemoryFileSystem();
    WriteDirectory(*files, "/log", snapshot);
    return files;
  }

  static bool Explains(const Loss& loss, const Seen& seen) {
    if (loss.kind == Loss::Kind::kTransaction && loss.transaction != seen.transaction) return false;
    return loss.partition == seen.partition && loss.first <= seen.offset &&
           seen.offset < loss.end.value_or(INT64_MAX);
  }

  void CheckAgainstOriginal(Log& copy, const Contents& kept, const std::vector<Loss>& losses) {
    const auto topics = Must(copy.ListTopics());
    const bool state_lost = std::ranges::count(losses, Loss::Kind::kState, &Loss::kind) > 0;
    std::map<TransactionId, std::set<bool>> fates;
    for (const auto& [value, seen] : original_) {
      const auto found = kept.find(value);
      const bool marked = GetParam() < Life::kCleanedAndKilled || seen.partition.topic != "keyed";
      if (seen.transaction && marked) fates[*seen.transaction].insert(found != kept.end());
      const bool unnamed = state_lost && !topics.contains(seen.partition.topic);
      const bool explained =
          std::ranges::any_of(losses, [&](auto& l) { return Explains(l, seen); });
      if (found == kept.end()) {
        EXPECT_TRUE(explained || unnamed)
            << value << " at " << seen.partition << " " << seen.offset;
        continue;
      }
      EXPECT_FALSE(explained) << value << " is said to be lost";
      EXPECT_EQ(found->second.offset, seen.offset);
      EXPECT_TRUE(unnamed || found->second.partition == seen.partition) << value;
    }
    for (const auto& [id, fate] : fates) EXPECT_EQ(fate.size(), 1U) << id << " is split";
    for (const auto& [value, seen] : kept) EXPECT_TRUE(original_.contains(value)) << value;
    if (!state_lost) {
      EXPECT_EQ(Must(copy.CommittedOffsets("group")), (Offsets{{{"a", 0}, 3}}));
    }
  }

  Inspection SalvageAndCheck(const Files& files) {
    const Snapshot before = ReadDirectory(*files, "/log");
    Inspection found = Must(SalvageOn(files));
    EXPECT_TRUE(ReadDirectory(*files, "/log") == before);
    EXPECT_THAT(VerifyOn(files, "/copy").damage, IsEmpty());
    auto copy = OpenOn(files, "/copy");
    const Contents kept = ReadAll(*copy);
    CheckAgainstOriginal(*copy, kept, found.losses);

    // It is a log like any other, and what it aborted stays so once the markers are cleaned.
    const std::set<std::string> in_commit_order = Values(ReadAll(*copy, Isolation::kCommitOrder));
    EXPECT_TRUE(std::ranges::includes(in_commit_order, Values(kept)));
    EXPECT_OK(copy->CreateTopic("new"));
    EXPECT_OK(copy->transactions().Begin(Must(copy->transactions().Init("x"))));
    EXPECT_OK(copy->Clean());
    copy.reset();
    copy = OpenOn(files, "/copy");
    EXPECT_TRUE(std::ranges::includes(Values(kept), Values(ReadAll(*copy))));
    return found;
  }

  std::mt19937_64 random_{Seed()};
  Snapshot sound_;
  Contents original_;
};

TEST_P(SalvageTest, ASoundLogIsCopiedWhole) {
  const Inspection found = SalvageAndCheck(Holding(sound_));
  EXPECT_THAT(found.damage, IsEmpty());
  EXPECT_THAT(found.losses, IsEmpty());
  EXPECT_GE(found.records, std::ssize(original_));
}

TEST_P(SalvageTest, AnyOneFileMayBeMissingOrGarbled) {
  for (const auto& [name, bytes] : sound_) {
    for (const bool missing : {true, false}) {
      SCOPED_TRACE(name + (missing ? " is missing" : " is garbled"));
      Snapshot damaged = sound_;
      damaged[name][random_() % std::min<std::size_t>(bytes.size(), 56)] ^= 1;
      if (missing) damaged.erase(name);
      const Inspection found = SalvageAndCheck(Holding(damaged));
      const bool optional = missing && (name == "witness" || name.ends_with(".index"));
      EXPECT_EQ(found.damage.empty(), optional);
      if (name.ends_with(".segment")) continue;
      for (const Loss& loss : found.losses) {
        EXPECT_TRUE(name == "manifest" && loss.description.starts_with("the list of files"))
            << loss.description;
      }
    }
  }
}

TEST_P(SalvageTest, AnyFramesMayBeLost) {
  std::vector<std::tuple<std::string, std::size_t, std::size_t>> frames;
  for (const auto& [name, bytes] : sound_) {
    for (std::uint32_t at = 56, size = 0; name.ends_with(".segment") && at < bytes.size();
         at += size) {
      bytes.copy(reinterpret_cast<char*>(&size), sizeof size, at);
      if (size == 0) break;
      frames.emplace_back(name, at, size);
    }
  }
  for (int round = 0; round < (kSanitized ? 15 : 60) && !HasFailure(); ++round) {
    Snapshot damaged = sound_;
    std::string trace = "round " + std::to_string(round);
    for (int places = 1 + round % 3; places > 0; --places) {
      const auto& [name, at, size] = frames[random_() % frames.size()];
      std::string& bytes = damaged[name];
      const std::uint64_t how = random_() % 8;
      trace += ", " + name + " at " + std::to_string(at) + " in way " + std::to_string(how);
      if (at + size > bytes.size()) continue;
      if (how == 0) bytes.resize(at + 1);
      if (how == 1) std::fill_n(&bytes[at], std::min<std::size_t>(bytes.size() - at, 8192), 0);
      if (how > 1) bytes[at + random_() % size] ^= static_cast<char>(1 << random_() % 8);
    }
    if (round % 2 == 0) {
      std::erase_if(damaged, [](auto& file) { return file.first.ends_with("index"); });
    }
    SCOPED_TRACE(trace);
    EXPECT_THAT(SalvageAndCheck(Holding(damaged)).damage, Not(IsEmpty()));
  }
}

TEST(Salvage, DamageAfterTheCheckpointSparesWhatWasCompactedBefore) {
  const Files files = os::NewMemoryFileSystem();
  const auto log = OpenOn(files, "/log");
  ASSERT_OK(log->CreateTopic("keyed", {.compact = true}));
  TransactionManager& manager = log->transactions();
  const TransactionId id = Must(manager.Begin(Must(manager.Init("x"))));
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK(manager.Append(id, {"keyed", 0}, i, {{.key = "k", .value = "kept"}}));
  }
  ASSERT_OK(manager.Commit(id));
  ASSERT_OK(log->Clean());
  ASSERT_OK(log->ResetOffsets("victim", {{{"keyed", 0}, 0}}));
  internal::LogAccess::Kill(*log);
  for (auto [name, bytes] : ReadDirectory(*files, "/log")) {
    const std::size_t at = bytes.find("victim");
    if (at != std::string::npos) WriteFile(*files, "/log/" + name, bytes.replace(at, 1, "V"));
  }
  EXPECT_THAT(Must(SalvageOn(files)).damage, Not(IsEmpty()));
  EXPECT_THAT(Values(ReadAll(*OpenOn(files, "/copy"))), testing::ElementsAre("kept"));
}

TEST_P(SalvageTest, RecordsOutliveAllCheckpoints) {
  Snapshot damaged = sound_;
  std::erase_if(damaged, [](const auto& file) { return file.first.ends_with(".checkpoint"); });
  const Files files = Holding(damaged);
  const Inspection found = Must(SalvageOn(files));
  EXPECT_EQ(found.losses.empty(), GetParam() < Life::kCleanedAndKilled);
  const Contents kept = ReadAll(*OpenOn(files, "/copy"), Isolation::kReadUncommitted);
  EXPECT_TRUE(std::ranges::includes(Values(kept), Values(original_)));
}

INSTANTIATE_TEST_SUITE_P(Lives, SalvageTest,
                         testing::Values(Life::kKilled, Life::kClosed, Life::kCleanedAndKilled,
                                         Life::kCleanedAndClosed));

class SalvageOnABadDisk : public testing::Test {
 protected:
  void SetUp() override {
    const auto log = OpenOn(disk_, "/log");
    ASSERT_OK(log->CreateTopic("t"));
    const std::string value(1000, 'v');
    for (int i = 0; i < 50; ++i) ASSERT_OK(log->Append({"t", 0}, {{.value = value}}));
  }

  const std::shared_ptr<harness::SimDisk> disk_ = std::make_shared<harness::SimDisk>();
};

TEST_F(SalvageOnABadDisk, ReadsOnPastSectorsThatFail) {
  int reads = 0;
  disk_->SetSaboteur([&](harness::DiskOperation operation, const std::string& path) {
    const bool counted = operation == harness::DiskOperation::kRead && path.ends_with(".segment");
    const bool fails = counted && ++reads >= 3 && reads <= 4;
    return fails ? harness::DiskFault::kIoError : harness::DiskFault::kNone;
  });
  const Inspection found = Must(SalvageOn(disk_));
  ASSERT_EQ(found.losses.size(), 1U);
  const Loss& loss = found.losses[0];
  EXPECT_EQ(found.records + loss.end.value_or(0) - loss.first, 50);
  EXPECT_GE(found.records, 44);
}

TEST_F(SalvageOnABadDisk, AFullDiskLeavesNoHalfCopy) {
  disk_->SetCapacity(disk_->UsedBytes() + 20'000);
  EXPECT_ERROR(SalvageOn(disk_), kDiskFull);
  EXPECT_THAT(Must(disk_->List("/copy")), IsEmpty());
}

TEST(SalvageUnderShortage, FileThatFailsToOpenIsNotTakenForDamaged) {
  for (const bool has_manifest : {true, false}) {
    bool struck = true;
    for (int count = 0; struck; ++count) {
      SCOPED_TRACE(testing::Message() << has_manifest << ' ' << count);
      const auto disk = std::make_shared<harness::SimDisk>();
      {
        const auto log = OpenOn(disk, "/log");
        ASSERT_OK(log->CreateTopic("t"));
        ASSERT_OK(log->Append({"t", 0}, {{.value = "kept"}}));
      }
      if (!has_manifest) ASSERT_OK(disk->Remove("/log/manifest"));
      const Inspection wanted = VerifyOn(disk, "/log");
      disk->FailAfter(count, harness::DiskFault::kNoDescriptor, harness::DiskOperation::kOpen);
      absl::StatusOr<Inspection> found = SalvageOn(disk);
      struck = disk->faults() > 0;
      if (!found.ok()) {
        EXPECT_ERROR(found, kUnavailable);
        found = SalvageOn(disk);
      }
      ASSERT_OK(found);
      EXPECT_EQ(found->records, 1);
      EXPECT_EQ(found->damage.size(), wanted.damage.size());
      EXPECT_EQ(found->losses.size(), wanted.losses.size());
    }
  }
}

}  // namespace
}  // namespace oncelog::test
