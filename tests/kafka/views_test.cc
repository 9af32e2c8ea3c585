// The rules for believing brokers, on views that are written out here.
#include "kafka/cluster/views.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using kafka::Addresses;
using kafka::ConfirmedView;
using kafka::View;

// The topic has one partition, with three replicas. A broker's address is its id.
View Seeing(int leader, const std::vector<int>& in_service) {
  View view = {.partitions = {{0, {leader, 3}}}};
  for (const int id : in_service) view.brokers[id] = std::to_string(id);
  return view;
}

View WithoutTheTopic(const std::vector<int>& in_service) {
  return {.brokers = Seeing(0, in_service).brokers};
}

absl::StatusOr<int> LeaderBy(const kafka::Views& views) {
  const auto confirmed = ConfirmedView::Of(views);
  if (!confirmed.ok()) return confirmed.status();
  return confirmed->LeaderOf({"t", 0});
}

TEST(Views, OneWitnessExposesAllThatAreCutOff) {
  const View old = Seeing(1, {1, 2, 3});
  EXPECT_EQ(Must(LeaderBy({{"1", old}, {"2", old}, {"3", Seeing(3, {3})}})), 3);
}

TEST(Views, SilentBrokerIsDoneWithoutIfTwoOthersConfirmEachOther) {
  const View all = Seeing(1, {1, 2, 3});
  EXPECT_EQ(Must(LeaderBy({{"1", all}, {"2", all}})), 1);
  EXPECT_ERROR(LeaderBy({{"1", all}}), kUnavailable, "no two brokers");
  EXPECT_ERROR(LeaderBy({}), kUnavailable, "no two brokers");
  // A broker that is out of service confirms nobody, even by its own word.
  EXPECT_ERROR(LeaderBy({{"1", all}, {"2", Seeing(2, {2, 3})}}), kUnavailable, "no two brokers");
  EXPECT_ERROR(LeaderBy({{"1", Seeing(2, {2})}}), kUnavailable, "no two brokers");
  EXPECT_EQ(Must(LeaderBy({{"1", Seeing(1, {1})}})), 1);
}

TEST(Views, NoLeaderIsConfirmedWhileWitnessesInServiceDisagree) {
  for (const View& other : {Seeing(2, {1, 2}), Seeing(-1, {1, 2}), WithoutTheTopic({1, 2})}) {
    EXPECT_ERROR(LeaderBy({{"1", Seeing(1, {1, 2})}, {"2", other}}), kUnavailable, "agree");
    EXPECT_ERROR(LeaderBy({{"2", Seeing(1, {1, 2})}, {"1", other}}), kUnavailable, "agree");
  }
}

// Broker 1 was cut off while 2 was down. Then 2 came back and took over.
TEST(Views, BrokerThatIsCutOffDoesNotChooseWhoIsAsked) {
  kafka::Views views = {{"1", Seeing(1, {1, 3})}, {"3", Seeing(2, {2, 3})}};
  EXPECT_ERROR(LeaderBy(views), kUnavailable);
  views["2"] = views["3"];
  EXPECT_EQ(Must(LeaderBy(views)), 2);
  const ConfirmedView confirmed = Must(ConfirmedView::Of(views));
  EXPECT_THAT(confirmed.broker_ids(), testing::ElementsAre(2, 3));
  EXPECT_FALSE(confirmed.VouchesFor(1));
  EXPECT_TRUE(confirmed.VouchesFor(2));
}

TEST(Views, BrokerThatOneWitnessLeavesOutIsAskedButNotBelieved) {
  const kafka::Views views = {{"2", Seeing(1, {1, 2, 3})}, {"3", Seeing(1, {2, 3})}};
  EXPECT_THAT(Must(ConfirmedView::Of(views)).broker_ids(), testing::ElementsAre(1, 2, 3));
  EXPECT_FALSE(Must(ConfirmedView::Of(views)).VouchesFor(1));
  EXPECT_ERROR(LeaderBy(views), kUnavailable, "agree");
}

TEST(Views, OffsetsAreBelievedOnlyIfTheRequestsWentToTheLeaders) {
  const View view = Seeing(2, {2, 3});
  const ConfirmedView confirmed = Must(ConfirmedView::Of({{"2", view}, {"3", view}}));
  EXPECT_TRUE(confirmed.Approves({2}, {2}));
  EXPECT_TRUE(confirmed.Approves({2, 3}, {2}));
  EXPECT_FALSE(confirmed.Approves({3}, {2}));
  EXPECT_FALSE(confirmed.Approves({1, 2}, {2}));
}

TEST(Views, LackOfATopicOrPartitionNeedsEveryWitnessesWord) {
  const View unconfirmed = WithoutTheTopic({1, 2});
  const ConfirmedView confirmed =
      Must(ConfirmedView::Of({{"1", unconfirmed}, {"2", Seeing(2, {1, 2})}}));
  EXPECT_ERROR(confirmed.ConfirmLack({"t", 0}, unconfirmed), kUnavailable, "the broker at 2");
  EXPECT_OK(confirmed.ConfirmLack({"t", 1}, unconfirmed));
}

TEST(Views, BrokerThatAnotherLeavesOutHasNoSayInWhoIsInService) {
  const Addresses all = {"a", "b", "c"};
  EXPECT_EQ(kafka::InService({{"a", all}, {"b", all}, {"c", {"c"}}}), Addresses{"c"});
  // b came back after a was cut off.
  EXPECT_EQ(kafka::InService({{"a", {"a", "c"}}, {"b", {"b", "c"}}, {"c", {"b", "c"}}}),
            (Addresses{"b", "c"}));
  EXPECT_EQ(kafka::InService({{"a", {"a"}}, {"b", {"b"}}}), std::nullopt);
  // b has just come back, and a has yet to hear of it.
  EXPECT_EQ(kafka::InService({{"a", {"a", "c"}}, {"b", all}, {"c", all}}), all);
}

}  // namespace
}  // namespace oncelog::test
