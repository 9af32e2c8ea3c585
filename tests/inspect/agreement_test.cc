// Recovery and verification pass the same judgement on the end of a journal.
#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "crash/scenario.h"
#include "inspect/examine.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

class Agreement : public testing::TestWithParam<Durability> {
 protected:
  // The files of a log that was killed. It has no checkpoint, so recovery reads all of it.
  static test::Snapshot KilledLog(harness::Dice& dice) {
    Scenario rig(dice.Below(1000U), GetParam());
    for (int i = 0, count = 2 + dice.Below(25); i < count; ++i) {
      EXPECT_OK(rig.Put(Numbered(i, dice.Below(9000U))));
      if (dice.Below(12) == 0) EXPECT_OK(rig.log->Sync());
    }
    rig.disk->FailNext(DiskOperation::kSync, DiskFault::kKill);
    rig.Put(Numbered(99, dice.Below(30'000U))).IgnoreError();
    rig.Kill();
    return rig.Files();
  }

  // Harms one segment, most often the last, and perhaps takes the witness away.
  static void Harm(test::Snapshot& files, harness::Dice& dice) {
    std::vector<std::string> segments;
    for (const auto& [name, bytes] : files) {
      if (name.ends_with(".segment")) segments.push_back(name);
    }
    const std::string name =
        segments[dice.Below(2) == 0 ? dice.Below(segments.size()) : segments.size() - 1];
    std::string& bytes = files[name];
    const std::size_t used = bytes.find_last_not_of('\0') + 1;
    const std::size_t near =
        dice.Below(std::min<std::size_t>(used, dice.Below(2) == 0 ? 100 : 9000));
    const std::size_t at = dice.Below(4) == 0 ? near : used - 1 - near;
    const int kind = dice.Below(7);
    if (kind < 2) bytes.resize(at);
    if (kind == 2) bytes.replace(at, used - at, used - at, '\0');
    if (kind == 3) files.erase(name);
    if (kind > 3) bytes[at] = static_cast<char>(~bytes[at]);
    if (dice.Below(2) == 0) files.erase("witness");
  }
};

TEST_P(Agreement, OpenRefusesALogJustWhenVerifyFindsDamage) {
  harness::Dice dice(test::Seed());
  int damaged = 0;
  int torn = 0;
  for (int log = 0; log < 40; ++log) {
    const test::Snapshot whole = KilledLog(dice);
    for (int trial = 0; trial < 8; ++trial) {
      SCOPED_TRACE(testing::Message() << "log " << log << ", trial " << trial);
      test::Snapshot files = whole;
      Harm(files, dice);
      Rig rig;
      rig.options.durability = GetParam();
      test::WriteDirectory(*rig.disk, kDirectory, files);
      const storage::Directory directory(rig.disk, kDirectory);
      inspect::FrameSink nowhere;
      const Inspection found = Must(inspect::Examine(directory, nowhere, {})).found;
      const absl::Status opened = rig.Open();
      ASSERT_EQ(ErrorOf(opened), found.damage.empty() ? Error::kNone : Error::kCorrupt)
          << opened << (found.damage.empty() ? "" : found.damage.front().description);
      damaged += opened.ok() ? 0 : 1;
      if (!opened.ok()) continue;
      torn += found.torn_bytes > 0 ? 1 : 0;
      const auto values = ValuesOf(*rig.log);
      ASSERT_EQ(values.ok() ? std::ssize(*values) : 0, found.records);
      if (Must(rig.log->Stats()).bytes_dropped_in_recovery > 0) ASSERT_GT(found.torn_bytes, 0);
    }
  }
  EXPECT_GT(damaged, 10);
  EXPECT_GT(torn, 10);
}

INSTANTIATE_TEST_SUITE_P(BothModes, Agreement,
                         testing::Values(Durability::kPowerLoss, Durability::kProcessKill),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace oncelog::crash
