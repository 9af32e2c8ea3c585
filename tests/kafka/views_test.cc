// The rules for believing brokers, on views that are written out here.
#include "kafka/views.h"

#include <map>
#include <string>
#include <vector>

#include "support/status.h"

namespace oncelog::test {
namespace {

using kafka::Addresses;
using kafka::View;

// The topic has one partition, on brokers 1 to 3. A broker's address is its id.
View Seeing(int leader, const std::vector<int>& in_service) {
  View view = {.partitions = {{0, {leader, {1, 2, 3}}}}};
  for (const int id : in_service) view.brokers[id] = std::to_string(id);
  return view;
}

View WithoutTheTopic(const std::vector<int>& in_service) {
  return {.brokers = Seeing(0, in_service).brokers};
}

class Views : public testing::Test {
 protected:
  absl::StatusOr<std::string> LeaderByHearsayOf(const char* address) {
    const auto leader = kafka::ConfirmLeader({"t", 0}, views_[address], ask_);
    if (!leader.ok()) return leader.status();
    return leader->address;
  }

  std::map<std::string, View> views_;  // Of those that answer.
  const kafka::AskBroker ask_ = [this](const std::string& address) -> absl::StatusOr<const View*> {
    if (!views_.contains(address)) return MakeError(Error::kUnavailable, address + " is silent");
    return &views_[address];
  };
};

TEST_F(Views, DeposedLeaderIsFoundOutByAnyReplica) {
  views_ = {{"1", Seeing(1, {1, 2, 3})}, {"2", Seeing(1, {1, 2, 3})}, {"3", Seeing(3, {3})}};
  for (const char* first : {"1", "2", "3"}) EXPECT_EQ(Must(LeaderByHearsayOf(first)), "3");
}

TEST_F(Views, SilentReplicaMayBeTheLeaderUntilItIsOutOfService) {
  views_ = {{"1", Seeing(1, {1, 2, 3})}, {"2", Seeing(1, {1, 2})}};
  EXPECT_ERROR(LeaderByHearsayOf("2"), kUnavailable, "3 is silent");
  views_["1"] = Seeing(1, {1, 2});
  EXPECT_EQ(Must(LeaderByHearsayOf("2")), "1");
}

TEST_F(Views, NoLeaderIsConfirmedWhileReplicasInServiceDisagree) {
  views_ = {{"1", Seeing(1, {1, 2})}, {"2", Seeing(2, {1, 2})}};
  EXPECT_ERROR(LeaderByHearsayOf("1"), kUnavailable, "agree");
  views_["2"] = Seeing(-1, {1, 2});
  EXPECT_ERROR(LeaderByHearsayOf("1"), kUnavailable, "agree");
  views_["1"] = WithoutTheTopic({1, 2});
  views_["2"] = Seeing(1, {1, 2});
  EXPECT_ERROR(LeaderByHearsayOf("2"), kUnavailable, "agree");
}

TEST_F(Views, LackOfATopicOrPartitionNeedsEveryBrokersWord) {
  const View hearsay = WithoutTheTopic({1, 2});
  views_ = {{"1", hearsay}};
  EXPECT_ERROR(kafka::ConfirmLack({"t", 0}, hearsay, ask_), kUnavailable, "2 is silent");
  views_["2"] = Seeing(2, {2});
  EXPECT_ERROR(kafka::ConfirmLack({"t", 0}, hearsay, ask_), kUnavailable, "the broker at 2");
  EXPECT_OK(kafka::ConfirmLack({"t", 1}, hearsay, ask_));
}

TEST_F(Views, OnlyBrokerIsAskedAgainAboutALack) {
  views_ = {{"1", Seeing(1, {1})}};
  EXPECT_ERROR(kafka::ConfirmLack({"t", 0}, WithoutTheTopic({1}), ask_), kUnavailable);
}

TEST_F(Views, BrokerThatAnotherLeavesOutHasNoSayInWhoIsInService) {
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
