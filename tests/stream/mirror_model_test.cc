// Random histories in which either end of a mirror is restored, replaced or widened, and the
// operator follows each refusal's advice.
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "harness/dice.h"
#include "stream/mirror_sites.h"
#include "support/scale.h"

namespace oncelog::test {
namespace {

using Values = std::multiset<std::string>;

Values ValuesAt(Site& site) {
  if (!site.log().OptionsOf("t").ok()) return {};
  return absl::StrSplit(site.Has(), ' ', absl::SkipEmpty());
}

class MirrorHistory {
 public:
  explicit MirrorHistory(std::uint64_t seed) : dice_(seed) {
    options_.delete_after_copy = dice_.Below(2) == 0;
    options_.skip_gaps = dice_.Below(2) == 0;
    EXPECT_OK(from_.log().CreateTopic("t"));
  }

  // It ends early at a refusal that only a person can answer, or with more pasts than are kept.
  void Play() {
    for (int step = 0; step < 24 && !is_over_ && !testing::Test::HasFailure(); ++step) {
      const int kind = dice_.Below(10);
      if (kind < 3) {
        Append();
      } else if (kind < 6) {
        Copy();
      } else {
        kind < 9 ? Disturb(from_, "source") : Disturb(to_, "destination");
      }
    }
  }

  const std::string& story() const { return story_; }
  int realigned() const { return realigned_; }

 private:
  void Append() {
    const int partition = dice_.Below(Must(from_.log().OptionsOf("t")).partitions);
    const std::string value = std::to_string(++values_);
    story_ += "append " + value + " to " + std::to_string(partition) + "; ";
    from_.GiveTo(partition, value);
  }

  void Disturb(Site& site, const std::string& name) {
    const std::string copy = name + std::to_string(dice_.Below(2));
    const absl::StatusOr<TopicOptions> topic = site.log().OptionsOf("t");
    const int kind = dice_.Below(7);
    if (kind < 4 && copies_.insert(copy).second) {
      story_ += (kind == 0 ? "back up to " : "copy to ") + copy + "; ";
      kind == 0 ? site.Backup(copy) : site.Copy(copy);
    } else if (kind < 4) {
      story_ += "put back " + copy + "; ";
      copies_.erase(copy);
      site.PutBack(copy);
    } else if (kind == 6) {
      if (&site != &from_ || !options_.skip_gaps) return;
      story_ += "retention at the source; ";
      EXPECT_OK(site.log().DeleteBefore({"t", 0}, Must(site.log().WatermarksOf({"t", 0})).end));
    } else if (topic.ok() && kind == 4) {
      story_ += "widen " + name + "; ";
      EXPECT_OK(site.log().AlterTopic("t", {.partitions = topic->partitions + 1}));
    } else if (topic.ok()) {
      const int partitions = dice_.Below(2) + (&site == &from_ ? 1 : 0);
      story_ += "replace " + name + " with " + std::to_string(partitions) + " partitions; ";
      EXPECT_OK(site.log().DeleteTopic("t"));
      if (partitions > 0) EXPECT_OK(site.log().CreateTopic("t", {.partitions = partitions}));
    }
  }

  void Copy() {
    const Values before = ValuesAt(from_);
    const auto mirror = Must(Mirror::Create(from_.log(), to_.log(), options_));
    story_ += options_.delete_after_copy ? "spool; " : "mirror; ";
    absl::Status status = mirror->RunUntilIdle();
    if (ErrorOf(status) == Error::kInvalidState && !absl::StrContains(status.message(), "?")) {
      EXPECT_EQ(ValuesAt(from_), before) << "a refusal deletes nothing";
      story_ += "realign; ";
      ASSERT_OK(mirror->Realign("t"));
      status = mirror->RunUntilIdle();
      if (!options_.delete_after_copy) EXPECT_OK(status);
      ++realigned_;
    }
    is_over_ = !status.ok() || realigned_ == 4;
    const Values copied = ValuesAt(to_);
    EXPECT_EQ(std::ranges::adjacent_find(copied), copied.end()) << "doubled: " << to_.Has();
    const Values left = ValuesAt(from_);
    for (const std::string& value : before) {
      EXPECT_TRUE(copied.contains(value) || (!status.ok() && left.contains(value)))
          << "lost: " << value;
    }
  }

  harness::Dice dice_;
  Site from_;
  Site to_;
  MirrorOptions options_ = {.name = "m"};
  std::set<std::string> copies_;
  std::string story_;
  int values_ = 0;
  int realigned_ = 0;
  bool is_over_ = false;
};

TEST(MirrorModel, FollowingTheAdviceLosesNothingAndDoublesNothing) {
  const std::uint64_t first = Seed();
  int realigned = 0;
  for (std::uint64_t seed = first; seed < first + Scaled(200); ++seed) {
    MirrorHistory history(seed);
    history.Play();
    ASSERT_FALSE(HasFailure()) << "ONCELOG_SEED=" << seed << ": " << history.story();
    realigned += history.realigned();
  }
  EXPECT_GT(realigned, 0);
}

}  // namespace
}  // namespace oncelog::test
