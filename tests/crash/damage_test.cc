// Damage to a closed log gives all the data or kCorrupt, and never wrong records.
#include <algorithm>

#include "crash/scenario.h"
#include "crash/view.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

// A closed log with every kind of file: sealed, cleaned and last segments, indexes and checkpoints.
class DamageTest : public testing::TestWithParam<Durability> {
 protected:
  void SetUp() override {
    const ProducerIdentity producer = Must(rig_.log->InitProducer("named"));
    issued_.producers[producer.id] = producer;
    for (int i = 0; i < 150; ++i) {
      ASSERT_OK(rig_.log->Append(producer, kPlain, i, {RecordFrom(Numbered(i))}));
      if (i % 10 == 0) {
        const TransactionId id = rig_.Begin({"k=" + Numbered(i, 30), "j=1"}, kTable);
        ASSERT_OK(rig_.manager().AddOffsets(id, "group", {{kPlain, i}}));
        ASSERT_OK(i % 20 == 0 ? rig_.manager().Commit(id) : rig_.manager().Abort(id));
      }
      if (i == 40) {
        ASSERT_OK(rig_.log->Clean());
      }
      if (i == 90) {
        ASSERT_OK(LogAccess::Checkpoint(*rig_.log));
      }
    }
    whole_ = Must(View::Of(*rig_.log, issued_, 500));
    ASSERT_OK(rig_.Close());
    files_ = rig_.Files();
  }

  // Returns the error that opening or reading gave, if any.
  absl::Status Judge(const std::string& name, const std::optional<std::string>& bytes) {
    test::Snapshot damaged = files_;
    damaged.erase(name);
    if (bytes) damaged[name] = *bytes;
    rig_.Restore(damaged);
    absl::Status status = rig_.Open();
    if (!status.ok()) {
      EXPECT_TRUE(rig_.Files() == damaged) << "a refused log was changed";
    } else if (const auto view = View::Of(*rig_.log, issued_, 500); view.ok()) {
      EXPECT_TRUE(*view == whole_) << "it shows other data";
    } else {
      status = view.status();
    }
    if (!status.ok()) {
      EXPECT_ERROR(status, kCorrupt, name);
      EXPECT_ERROR(status, kCorrupt, bytes ? "position" : "");
    }
    return status;
  }

  Scenario rig_{1, GetParam()};
  Issued issued_;
  View whole_;
  test::Snapshot files_;
};

TEST_P(DamageTest, FlippedBitInMidSegmentIsNamedAndDeletesNothing) {
  for (const int record : {20, 75, 149}) {
    const Place place = Locate(files_, Numbered(record));
    std::string bytes = files_[place.file];
    bytes[place.position + 500] ^= 1;
    EXPECT_ERROR(Judge(place.file, bytes), kCorrupt) << record;
    EXPECT_EQ(rig_.Files().at(place.file), bytes);
  }
}

TEST_P(DamageTest, DamagedOrMissingIndexesAndCheckpointsAreDoneWithout) {
  int derived = 0;
  for (const auto& [name, bytes] : files_) {
    if (name.find("index") == std::string::npos && name.find("checkpoint") == std::string::npos) {
      continue;
    }
    ++derived;
    EXPECT_OK(Judge(name, std::nullopt)) << name;
    for (std::size_t at = 0; at < bytes.size(); at += 7) {
      std::string flipped = bytes;
      flipped[at] ^= 4;
      EXPECT_OK(Judge(name, flipped)) << name << " at " << at;
    }
  }
  EXPECT_GE(derived, 4);
}

TEST_P(DamageTest, AnyFileMayBeMissingEmptyOrAnother) {
  for (const auto& [name, bytes] : files_) {
    SCOPED_TRACE(name);
    Judge(name, std::nullopt).IgnoreError();
    Judge(name, "").IgnoreError();
    Judge(name, std::string(bytes.size(), '\0')).IgnoreError();
    Judge(name, bytes + "junk").IgnoreError();
    for (const auto& other : files_) {
      SCOPED_TRACE("replaced by " + other.first);
      Judge(name, other.second).IgnoreError();
    }
  }
}

TEST_P(DamageTest, AnyFileMayBeFlippedCutZeroedOrOverwrittenAnywhere) {
  harness::Dice dice(test::Seed());
  for (const auto& [name, original] : files_) {
    const std::size_t used = original.find_last_not_of('\0') + 1;
    for (int trial = 0; trial < test::Scaled(200) && used > 0 && !HasFailure(); ++trial) {
      // Headers and ends hold most of what can go wrong.
      const std::size_t near = dice.Below(std::min<std::size_t>(used, 100));
      const std::size_t at = std::array{near, used - 1 - near, dice.Below(used)}[trial % 3];
      const std::size_t count = std::min(1 + dice.Below<std::size_t>(600), used - at);
      std::string bytes = original;
      const int kind = dice.Below(5);
      if (kind == 0) bytes.resize(at);
      if (kind == 1) bytes.replace(at, count, count, '\0');
      if (kind == 2) bytes.replace(at, count, original, dice.Below(used - count + 1), count);
      if (kind >= 3) bytes[at] = static_cast<char>(bytes[at] ^ (1 << dice.Below(8)));
      SCOPED_TRACE(testing::Message()
                   << name << ", kind " << kind << " at " << at << " of " << used);
      Judge(name, bytes).IgnoreError();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(BothModes, DamageTest,
                         testing::Values(Durability::kPowerLoss, Durability::kProcessKill),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace oncelog::crash
