#include "engine/group_coordinator.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "engine/read_access.h"
#include "gmock/gmock.h"
#include "harness/sim_clock.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::engine {
namespace {

using testing::ElementsAre;
using testing::IsSubsetOf;
using testing::UnorderedElementsAre;

// A log of nothing but topics.
class TopicsOnly final : public ReadAccess {
 public:
  explicit TopicsOnly(Context& context) : ReadAccess(context, /*awaits_sync=*/false) {
    state_ = std::make_unique<state::State>();
  }
  Position end() const override { return 0; }
  Position acknowledged() const override { return 0; }
  storage::View Snapshot(Position /*up_to*/) override { return {}; }

  void Put(const std::string& name, int partitions) {
    ASSERT_TRUE(state_->Apply(test::Must(topics().DecidePut(name, {.partitions = partitions}))));
    ChangeLayout();
  }
};

class GroupCoordinatorTest : public testing::Test {
 protected:
  void PutTopic(const std::string& name, int partitions) { log_.Put(name, partitions); }

  Member& Join(std::vector<std::string> topics, const std::string& instance_id = "") {
    members_.push_back({"g", instance_id, Duration(100), std::move(topics)});
    coordinator_.Join(members_.back());
    return members_.back();
  }

  // How many partitions each member holds, in the order of their joining.
  std::vector<std::size_t> Loads() const {
    std::vector<std::size_t> loads;
    for (const Member& member : members_) loads.push_back(member.leases.size());
    return loads;
  }

  Context context_{{os::NewMemoryFileSystem(), std::make_shared<harness::SimClock>()}, "log", {}};
  TopicsOnly log_{context_};
  GroupCoordinator& coordinator_ = log_.coordinator();
  std::deque<Member> members_;
};

TEST_F(GroupCoordinatorTest, NewMemberTakesItsShareAndNothingElseMoves) {
  PutTopic("t", 4);
  PutTopic("u", 3);
  const Member& first = Join({"t", "u"});
  const Member& second = Join({"t", "u"});
  EXPECT_THAT(Loads(), ElementsAre(4, 3));
  const Leases of_first = first.leases;
  const Leases of_second = second.leases;
  Join({"t", "u"});
  EXPECT_THAT(Loads(), UnorderedElementsAre(3, 2, 2));
  EXPECT_THAT(first.leases, IsSubsetOf(of_first));
  EXPECT_THAT(second.leases, IsSubsetOf(of_second));
}

TEST_F(GroupCoordinatorTest, MemberHoldsOnlyItsOwnTopics) {
  PutTopic("t", 1);
  PutTopic("u", 6);
  Join({"t", "u"});
  const Member& narrow = Join({"t", "missing"});
  EXPECT_THAT(Loads(), ElementsAre(6, 1));
  EXPECT_TRUE(narrow.leases.contains(log_.topics().Find("t", 0)->stream));
}

TEST_F(GroupCoordinatorTest, EquallyWideTopicsGoTogetherAndEachIsSharedEvenly) {
  std::mt19937_64 random(test::Seed());
  std::map<std::string, int> widths = {{"t", 1}, {"u", 2}, {"v", 2}, {"w", 3}};
  for (const auto& [name, width] : widths) PutTopic(name, width);
  std::vector<Member*> active = {&Join({"t", "u", "v", "w"})};
  for (int step = 0; step < 200; ++step) {
    if (random() % 4 == 0) {
      auto& [name, width] = *std::next(widths.begin(), static_cast<int>(random() % 4));
      PutTopic(name, ++width);
      coordinator_.Refresh(*active[0]);
    } else if (active.size() > 1 && random() % 2 == 0) {
      const auto leaver = active.begin() + static_cast<int>(random() % active.size());
      coordinator_.Leave(**leaver);
      active.erase(leaver);
    } else {
      active.push_back(&Join({"t", "u", "v", "w"}));
    }
    std::map<std::pair<int, int>, const Member*> holders;  // By width and number.
    for (const auto& [name, width] : widths) {
      int held = 0;
      for (const Member* member : active) {
        const int before = held;
        for (int number = 0; number < width; ++number) {
          if (!member->leases.contains(log_.topics().Find(name, number)->stream)) continue;
          ASSERT_EQ(holders.try_emplace({width, number}, member).first->second, member);
          ++held;
        }
        const int fair = width / static_cast<int>(active.size());
        ASSERT_THAT(held - before, testing::AnyOf(fair, fair + 1)) << name << " at step " << step;
      }
      ASSERT_EQ(held, width);
    }
  }
}

TEST_F(GroupCoordinatorTest, EachPartitionHasOneHolderAmongItsReadersWhateverTheyRead) {
  std::mt19937_64 random(test::Seed());
  const std::vector<std::string> lists[] = {{"t"}, {"t", "u"}, {"t", "u", "v"}, {"v", "w"}, {}};
  std::map<std::string, int> widths = {{"t", 4}, {"u", 4}, {"v", 3}, {"w", 4}};
  for (const auto& [name, width] : widths) PutTopic(name, width);
  for (int i = 0; i < 8; ++i) Join(lists[random() % 5]);
  for (int step = 0; step < 300; ++step) {
    Member& chosen = members_[random() % 8];
    if (random() % 2 == 0) {
      coordinator_.Leave(chosen);
    } else {
      if (random() % 20 == 0) PutTopic("u", ++widths["u"]);
      chosen.topics = lists[random() % 5];
      coordinator_.Join(chosen);
    }
    std::map<StreamId, int> holders;
    std::map<StreamId, int> wanted;
    for (const Member& member : members_) {
      for (const auto& [stream, lease] : member.leases) {
        ASSERT_THAT(member.topics, testing::Contains(*log_.topics().Find(stream).name));
        ++holders[stream];
      }
      if (member.standing != Member::Standing::kActive) continue;
      for (const std::string& name : member.topics) {
        for (const auto& partition : log_.topics().Find(name)->partitions) {
          wanted[partition.stream] = 1;
        }
      }
    }
    ASSERT_EQ(holders, wanted) << "at step " << step;
  }
}

TEST_F(GroupCoordinatorTest, JoinWakesOnlyTheMemberThatLosesAPartition) {
  PutTopic("t", 50);
  std::deque<Watcher> watchers;
  for (int i = 0; i < 30; ++i) Join({"t"});
  for (Member& member : members_) {
    member.watcher = &watchers.emplace_back();
    member.watcher->is_waiting = true;
  }
  Join({"t"});
  EXPECT_EQ(std::ranges::count(watchers, false, &Watcher::is_waiting), 1);
}

TEST_F(GroupCoordinatorTest, PartitionThatComesBackHasANewLease) {
  PutTopic("t", 2);
  const Member& stayer = Join({"t"});
  const Leases before = stayer.leases;
  Member& visitor = Join({"t"});
  const StreamId lent = visitor.leases.begin()->first;
  coordinator_.Leave(visitor);
  ASSERT_THAT(Loads(), ElementsAre(2, 0));
  for (const auto& [stream, lease] : stayer.leases) {
    EXPECT_EQ(lease != before.at(stream), stream == lent);
  }
}

TEST_F(GroupCoordinatorTest, VersionRisesOnlyWhenLeasesChange) {
  PutTopic("t", 1);
  Member& member = Join({"t"});
  const std::uint64_t version = member.version;
  PutTopic("unrelated", 1);
  coordinator_.Refresh(member);
  EXPECT_EQ(member.version, version);
  PutTopic("t", 3);
  coordinator_.Refresh(member);
  EXPECT_GT(member.version, version);
  EXPECT_THAT(Loads(), ElementsAre(3));
}

TEST_F(GroupCoordinatorTest, EvictsAtTheDeadlineAndForgetsAnEmptyGroup) {
  PutTopic("t", 2);
  const os::Instant start = context_.clock().Now();
  const Member& slow = Join({"t"});
  coordinator_.NotePoll(Join({"t"}), start + Duration(50));
  EXPECT_EQ(context_.alarm(Job::kTimers).due(), start + Duration(100));
  EXPECT_EQ(coordinator_.Evict(start + Duration(99)), start + Duration(100));
  EXPECT_EQ(coordinator_.Evict(start + Duration(100)), start + Duration(150));
  EXPECT_EQ(slow.standing, Member::Standing::kEvicted);
  EXPECT_THAT(Loads(), ElementsAre(0, 2));
  EXPECT_EQ(coordinator_.Evict(start + Duration(150)), os::kNever);
  EXPECT_FALSE(coordinator_.HasMembers("g"));
}

TEST_F(GroupCoordinatorTest, ReplacedInstanceStaysFencedWhenItLeaves) {
  PutTopic("t", 2);
  Member& zombie = Join({"t"}, "instance");
  Join({"t"}, "instance");
  coordinator_.Leave(zombie);
  EXPECT_EQ(zombie.standing, Member::Standing::kFenced);
  EXPECT_THAT(Loads(), ElementsAre(0, 2));
}

}  // namespace
}  // namespace oncelog::engine
