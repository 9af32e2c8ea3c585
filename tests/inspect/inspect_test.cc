// The public calls, on real files.
#include "oncelog/inspect.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "inspect/examine.h"
#include "oncelog/oncelog.h"
#include "support/scheduled_test.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

class InspectTest : public testing::Test {
 protected:
  // Without threads, one of which would write zeros over what a test puts after the end.
  std::unique_ptr<Log> Open(const std::string& name = "log") const {
    return Must(Log::Open(root_ / name, {.segment_bytes = 64 << 10, .background_threads = false}));
  }

  void Overwrite(std::string_view file, std::int64_t position, std::string_view bytes) const {
    std::fstream out(root_ / "log" / file, std::ios::in | std::ios::out | std::ios::binary);
    out.seekp(position) << bytes;
  }

  TempDir root_;
};

TEST_F(InspectTest, DumpGivesProducerSequenceAndOutcome) {
  const auto log = Open();
  ASSERT_OK(log->CreateTopic("t"));
  const ProducerIdentity plain = Must(log->InitProducer());
  ASSERT_OK(log->Append(plain, {"t", 0}, 0, {{}, {}}));
  ASSERT_OK(log->Append(plain, {"t", 0}, 2, {{}}));
  TransactionManager& manager = log->transactions();
  std::map<ProducerId, std::string> names = {{plain.id, "plain"}};
  const auto begin = [&](const std::string& name) {
    const ProducerIdentity producer = Must(manager.Init(name, {std::chrono::hours(24)}));
    names[producer.id] = name;
    const TransactionId id = Must(manager.Begin(producer));
    EXPECT_OK(manager.Append(id, {"t", 0}, 0, {{}}));
    return id;
  };
  begin("a");
  ASSERT_OK(manager.Commit(begin("a")));
  ASSERT_OK(manager.Prepare(begin("b")));
  begin("c");
  ASSERT_OK(log->Append({"t", 0}, {{}}));

  std::vector<std::string> lines;
  ASSERT_OK(DumpLog(root_ / "log", [&](const JournalEntry& entry) {
    lines.push_back(absl::StrFormat(
        "%d+%d %s %d %s%s", entry.first, entry.records,
        names[entry.producer.value_or(ProducerId())], entry.sequence.value_or(-1),
        entry.outcome ? testing::PrintToString(*entry.outcome) : "-", entry.abort_reason));
    return absl::OkStatus();
  }));
  EXPECT_THAT(lines, testing::ElementsAre("0+2 plain 0 -", "2+1 plain 2 -", "3+1 a 0 kAborted",
                                          "4+0 a -1 kAbortedfenced", "5+1 a 0 kCommitted",
                                          "6+0 a -1 kCommitted", "7+1 b 0 kPrepared",
                                          "8+1 c 0 kOpen", "9+1  -1 -"));
  const auto stop = [](const JournalEntry&) { return MakeError(Error::kClosed, "enough"); };
  EXPECT_ERROR(DumpLog(root_ / "log", stop), kClosed, "enough");
  EXPECT_ERROR(DumpLog(root_ / "log", nullptr), kInvalidArgument, "VerifyLog");
}

TEST_F(InspectTest, OneBadByteCostsOneBatchAndDedupGoesOn) {
  auto log = Open();
  ASSERT_OK(log->CreateTopic("t"));
  const ProducerIdentity producer = Must(log->InitProducer("loader"));
  for (int i = 0; i < 6; i += 2) ASSERT_OK(log->Append(producer, {"t", 0}, i, {{}, {}}));
  EXPECT_ERROR(SalvageLog(root_ / "log", root_ / "copy"), kLocked);
  log.reset();
  Damage place;
  ASSERT_OK(DumpLog(root_ / "log", [&](const JournalEntry& entry) {
    if (entry.first == 2) place = {std::string(entry.file), entry.position, entry.bytes};
    return absl::OkStatus();
  }));
  Overwrite(place.file, place.position + place.bytes - 1, "!");

  for (const Inspection& found :
       {Must(VerifyLog(root_ / "log")), Must(SalvageLog(root_ / "log", root_ / "copy"))}) {
    ASSERT_EQ(found.damage.size(), 1U);
    EXPECT_EQ(std::tie(found.damage[0].file, found.damage[0].position, found.damage[0].bytes),
              std::tie(place.file, place.position, place.bytes));
    ASSERT_EQ(found.losses.size(), 1U);
    EXPECT_EQ(found.losses[0].description, "t/0: offsets 2 to 3");
    EXPECT_EQ(found.records, 4);
  }
  EXPECT_ERROR(SalvageLog(root_ / "log", root_ / "copy"), kInvalidArgument, "not empty");
  log = Open("copy");
  EXPECT_EQ(Must(log->InitProducer("loader")), producer);
  EXPECT_EQ(Must(log->Append(producer, {"t", 0}, 4, {{}, {}})), (Appended{4, true}));
  EXPECT_EQ(Must(log->Append(producer, {"t", 0}, 6, {{}})), (Appended{6, false}));
}

TEST_F(InspectTest, ATornWriteIsNoDamage) {
  const auto log = Open();
  ASSERT_OK(log->CreateTopic("t"));
  ASSERT_OK(log->Append({"t", 0}, {{}}));
  ASSERT_OK(DumpLog(root_ / "log", [&](const JournalEntry& entry) {
    Overwrite(entry.file, entry.position + entry.bytes, "torn");
    return absl::OkStatus();
  }));
  const Inspection found = Must(VerifyLog(root_ / "log"));
  EXPECT_THAT(found.damage, testing::IsEmpty());
  EXPECT_EQ(found.torn_bytes, 4);
}

TEST_F(InspectTest, ProgressRisesToAboutItsTotal) {
  const auto log = Open();
  ASSERT_OK(log->CreateTopic("t"));
  const std::string value(9000, 'v');
  for (int i = 0; i < 10; ++i) ASSERT_OK(log->Append({"t", 0}, {{.value = value}}));
  std::vector<std::int64_t> percents;
  const InspectOptions options = {
      [&](std::int64_t done, std::int64_t total) { percents.push_back(100 * done / total); }};
  const auto check = [&](const absl::StatusOr<Inspection>& found) {
    ASSERT_OK(found);
    ASSERT_GE(percents.size(), 10U);
    EXPECT_TRUE(std::ranges::is_sorted(percents));
    EXPECT_THAT(percents.back(), testing::AllOf(testing::Ge(95), testing::Le(100)));
    percents.clear();
  };
  check(VerifyLog(root_ / "log", options));
  check(DumpLog(root_ / "log", [](const JournalEntry&) { return absl::OkStatus(); }, options));
}

TEST_F(InspectTest, ThereMustBeALog) {
  EXPECT_ERROR(VerifyLog(root_.path()), kInvalidArgument, "no log");
  EXPECT_ERROR(SalvageLog(root_ / "none", root_ / "copy"), kInvalidArgument, "no log");
  EXPECT_TRUE(std::filesystem::is_empty(root_.path()));
}

// Verifies over and over, while another thread appends `records` records and cleans.
void ExpectNoDamageBesideAWriter(Log& log, int records, const std::function<Inspection()>& verify) {
  ASSERT_OK(log.CreateTopic("t", {.retention_bytes = 2000 * records}));
  std::atomic<bool> writing = true;
  const auto writer = StartThread("writer", [&] {
    const std::string value(9000, 'v');
    for (int i = 1; i <= records; ++i) {
      EXPECT_OK(log.Append({"t", 0}, {{.value = value}}));
      EXPECT_OK(i % (records / 3) == 0 ? log.Clean() : absl::OkStatus());
    }
    writing = false;
  });
  do {
    for (const Damage& damage : verify().damage) {
      ADD_FAILURE() << damage.file << " at " << damage.position << ": " << damage.description;
    }
    os::Yield();
  } while (writing);
}

TEST(InspectThreads, ABusyWriterIsNotTakenForDamage) {
  ForEachSchedule(Scaled(100), [] {
    ScheduledLog rig;
    if (Scheduler().seed() % 2 == 0) rig.options.durability = Durability::kProcessKill;
    ASSERT_OK(rig.Open());
    ExpectNoDamageBesideAWriter(*rig.log, 24, [&] {
      const storage::Directory files(rig.disk, "log");
      inspect::FrameSink nowhere;
      return Must(inspect::Examine(files, nowhere, {})).found;
    });
  });
}

// Only on real files can a reader see a write that is half done.
TEST_F(InspectTest, ABusyWriterIsNotTakenForDamage) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    ExpectNoDamageBesideAWriter(*Must(Log::Open(root_ / "log", {durability, 64 << 10})), 90,
                                [&] { return Must(VerifyLog(root_ / "log")); });
  }
}

}  // namespace
}  // namespace oncelog::test
