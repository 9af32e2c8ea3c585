#include "oncelog/matchers.h"

#include <map>
#include <string>

namespace oncelog::harness {
namespace {

using testing::HasSubstr;
using testing::Not;
using Table = std::map<std::string, std::string>;

// What a test would print.
template <typename Value, typename Matcher>
std::string Complaint(const Value& value, const Matcher& matcher) {
  return testing::internal::MakePredicateFormatterFromMatcher(matcher)("it", value).message();
}

TEST(Helpers, FeedATopicAndReadItBack) {
  const auto log = Log::OpenInMemory().value();
  Message placed = {"k", std::nullopt};
  placed.headers = {{"h", "1"}};
  placed.partition = PartitionFor("k", 3);
  ASSERT_THAT(Feed(*log, "t", {{"k", "old"}, {"j", "1"}, {"j", "2"}}, {.partitions = 3}),
              Succeeds());
  ASSERT_THAT(Feed(*log, "t", {placed, "keyless"}), Succeeds());
  EXPECT_THAT(ReadTable(*log, "t"), IsOkWith(Table{{"j", "2"}}));
  EXPECT_THAT(ReadAll(*log, "t"), IsOkWith(testing::Contains(placed)));
  EXPECT_EQ(ReadAll(*log, "t")->size(), 5U);
  EXPECT_THAT(ReadAll(*log, "none"), FailsWith(Error::kUnknownTopic));
}

TEST(Matchers, LookAtEachPartOfAnyRecord) {
  const std::vector<Header> headers = {{"h", "1"}, {"null"}};
  const Record record = {.key = "key", .value = std::nullopt, .headers = headers};
  EXPECT_THAT(record, HasKey(testing::StartsWith("k")));
  EXPECT_THAT(record, HasHeader("h", "1"));
  EXPECT_THAT(record, IsTombstone());
  EXPECT_THAT(record, Not(HasValue("")));
  EXPECT_THAT(record, Not(HasHeader("null", "")));
  EXPECT_THAT(StoredRecord{.value = "v"}, HasValue("v"));
  EXPECT_THAT(Message("v"), Not(HasKey("")));
}

TEST(Matchers, SayWhatTheyWantedAndWhatTheyGot) {
  Simulation simulation;
  ASSERT_THAT(Feed(simulation.log(), "t", {"a", "b\n"}), Succeeds());
  const auto read = ReadAll(simulation.log(), "t");
  EXPECT_THAT(read, ValuesAre("a", "b\n"));
  EXPECT_THAT(read, UnorderedValuesAre("b\n", "a"));
  const std::string wrong = Complaint(read, ValuesAre("a", "c"));
  EXPECT_THAT(wrong, HasSubstr("element #1 has a value that is equal to \"c\""));
  EXPECT_THAT(wrong, HasSubstr("{key null, value 'b\\n'}"));

  const std::string failed = Complaint(ReadTable(simulation.log(), "none"), IsOkWith(Table()));
  EXPECT_THAT(failed, HasSubstr("kUnknownTopic: there is no topic 'none'"));
  EXPECT_THAT(wrong, Not(HasSubstr("byte object")));
  EXPECT_THAT(Complaint(absl::OkStatus(), FailsWith(Error::kFenced)), HasSubstr("with kFenced"));
  EXPECT_THAT(CheckExactlyOnce({}), Finds(Finding::kBadScenario));
  EXPECT_THAT(Complaint(CheckExactlyOnce({}), IsExactlyOnce()), HasSubstr("has no app"));
}

}  // namespace
}  // namespace oncelog::harness
