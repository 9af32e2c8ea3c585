// A source that loses its newest records and stays the same topic, as after an unclean election.
#include "stream/mirror_sites.h"

namespace oncelog::test {
namespace {

// As Kafka's, its tokens hold for as long as the partition is long enough.
class LikeKafka final : public Remote {
 public:
  using Remote::Remote;

  absl::StatusOr<std::string> HistoryAt(const TopicPartition& /*partition*/,
                                        Offset /*offset*/) override {
    return "id";
  }
  absl::StatusOr<Continuity> CheckHistory(const TopicPartition& partition, Offset offset,
                                          std::string_view /*token*/) override {
    return Must(WatermarksOf(partition)).end >= offset ? Continuity::kSame : Continuity::kDiffers;
  }
  absl::StatusOr<std::optional<Offset>> DivergedAt(const TopicPartition& partition, Offset offset,
                                                   std::string_view /*token*/) override {
    return Must(WatermarksOf(partition)).end >= offset ? std::optional(offset) : std::nullopt;
  }
  absl::Status DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                  std::string_view token) override {
    return Backend::DeleteBeforeIfSame(partition, offset, token);  // NOLINT(*-parent-virtual-call)
  }
};

class MirrorLostTail : public MirrorEnds {
 protected:
  // Leaves "a b c" at the destination, and "a" at the source, in two topics.
  void SetUp() override {
    for (const char* topic : {"t", "u"}) from_.Give("a", topic);
    from_.Copy();
    for (const char* topic : {"t", "u"}) from_.Give("b c", topic);
    ASSERT_OK(Run());
    from_.PutBack();
  }

  absl::Status Run() {
    LikeKafka cluster(from_.log());
    return Must(Mirror::Create(cluster, to_.log(), options_))->RunUntilIdle();
  }
  absl::Status Realign(const std::string& topic, const std::vector<Offset>& offsets = {}) {
    LikeKafka cluster(from_.log());
    return Must(Mirror::Create(cluster, to_.log(), options_))->Realign(topic, offsets);
  }
};

TEST_F(MirrorLostTail, RefusalOutlastsThePartitionsGrowingBack) {
  EXPECT_ERROR(Run(), kInvalidState, "--realign=t=?");
  for (const std::string topic : {"t", "u"}) from_.Give("x y z", topic);
  for (const std::string topic : {"t", "u"}) {
    EXPECT_ERROR(Run(), kInvalidState, "--realign=" + topic + "=?");
    EXPECT_ERROR(Realign(topic), kInvalidState);
    EXPECT_EQ(from_.Has(topic), "a x y z");
    ASSERT_OK(Realign(topic, {1}));
  }
  ASSERT_OK(Run());
  for (const char* topic : {"t", "u"}) EXPECT_EQ(to_.Has(topic), "a b c x y z");
}

TEST_F(MirrorLostTail, RefusalByRealignAloneLastsToo) {
  ASSERT_OK(Realign("u", {1}));
  EXPECT_ERROR(Realign("t"), kInvalidState, "--realign=t=?");
  from_.Give("x y z");
  EXPECT_ERROR(Run(), kInvalidState, "--realign=t=?");
}

TEST_F(MirrorLostTail, IsNotedThoughAnEarlierTopicStopsTheRun) {
  ASSERT_OK(Realign("t", {1}));
  from_.Give("x y");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 2));
  EXPECT_ERROR(Run(), kOffsetOutOfRange);
  from_.Give("x y z", "u");
  options_.skip_gaps = true;
  EXPECT_ERROR(Run(), kInvalidState, "--realign=u=?");
}

TEST_F(MirrorLostTail, GrowingBackAfterRealignIsNotTakenForTheOldPast) {
  for (const char* topic : {"t", "u"}) ASSERT_OK(Realign(topic, {1}));
  from_.Give("x y z");
  ASSERT_OK(Run());
  EXPECT_EQ(to_.Has(), "a b c x y z");
}

// As when a power cut hides the last sync from a read-only opener, until the writer is back.
TEST_F(MirrorEnds, ALogThatIsShortForAWhileNeedsNoRealign) {
  options_.delete_after_copy = false;
  from_.Give("a");
  from_.Copy("short");
  from_.Give("b");
  ASSERT_OK(Copy());
  from_.Copy("whole");
  from_.PutBack("short");
  EXPECT_ERROR(Copy(), kInvalidState);
  from_.PutBack("whole");
  from_.Give("c");
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a b c");
}

}  // namespace
}  // namespace oncelog::test
