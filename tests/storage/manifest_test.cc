// Which orders of segments and checkpoints an opening accepts.
#include <string>

#include "crash/scenario.h"
#include "inspect/examine.h"

namespace oncelog::crash {
namespace {

absl::Status ParseListOf(const format::SegmentInfo& first, const format::SegmentInfo& second) {
  const format::Manifest manifest = {.segments = {first, second}};
  return format::Manifest::Parse(manifest.Encode(), "manifest").status();
}

TEST(Manifest, OnlyACleanedSegmentMayBeLongerThanItsPlace) {
  EXPECT_OK(ParseListOf({.base = 0, .length = 100}, {.base = 100}));
  EXPECT_OK(ParseListOf({.base = 0, .generation = 1, .length = 500}, {.base = 100}));
  EXPECT_ERROR(ParseListOf({.base = 0, .length = 101}, {.base = 100}), kCorrupt);
}

// A log with a cleaned segment, its backup, and its salvage.
class CleanedLog : public testing::Test {
 protected:
  void SetUp() override {
    for (int i = 0; i < 200; ++i) {
      ASSERT_OK(rig_.Put(std::to_string(i % 7) + "=" + Numbered(i), kTable));
    }
    ASSERT_OK(rig_.log->Clean());
    values_ = rig_.Values(kTable);
    ASSERT_OK(rig_.log->Backup("/backup"));
    ASSERT_OK(rig_.Close());
    storage::Directory salvaged(rig_.backups, "/salvaged");
    ASSERT_OK(inspect::Salvage({rig_.disk, kDirectory}, salvaged, {}).status());
  }

  static format::Manifest ManifestIn(const test::Snapshot& files) {
    return Must(format::Manifest::Parse(files.at("manifest"), "manifest"));
  }

  Scenario rig_;
  Strings values_;
};

TEST_F(CleanedLog, OpensFromEitherCheckpointAndSoDoItsBackupAndSalvage) {
  for (const test::Snapshot& whole : {rig_.Files(), test::ReadDirectory(*rig_.backups, "/backup"),
                                      test::ReadDirectory(*rig_.backups, "/salvaged")}) {
    const format::Manifest manifest = ManifestIn(whole);
    ASSERT_NE(manifest.segments.front().generation, 0U);
    ASSERT_EQ(manifest.checkpoints.size(), 2U);
    for (const format::CheckpointInfo& lost : manifest.checkpoints) {
      test::Snapshot files = whole;
      files.erase(storage::CheckpointName(lost.number));
      rig_.Restore(files);
      EXPECT_EQ(Must(ValuesOf(*Must(rig_.OpenReadOnly()), kTable)), values_);
      ASSERT_OK(rig_.Open());
      EXPECT_EQ(rig_.Values(kTable), values_);
    }
  }
}

TEST_F(CleanedLog, IsRefusedIfItsCheckpointsLieBeforeACleanedSegment) {
  test::Snapshot files = test::ReadDirectory(*rig_.backups, "/salvaged");
  format::Manifest manifest = ManifestIn(files);
  for (auto& checkpoint : manifest.checkpoints) checkpoint.position = manifest.segments.back().base;
  files["manifest"] = manifest.Encode();
  rig_.Restore(files);
  EXPECT_ERROR(rig_.Open(), kCorrupt, "no checkpoint covers a cleaned file");
}

}  // namespace
}  // namespace oncelog::crash
