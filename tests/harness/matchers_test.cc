#include "oncelog/matchers.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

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
  EXPECT_THAT(ReadTable(*log, "t"), SucceedsWith(Table{{"j", "2"}}));
  EXPECT_THAT(ReadAll(*log, "t"), SucceedsWith(testing::Contains(placed)));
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

  const std::string failed = Complaint(ReadTable(simulation.log(), "none"), SucceedsWith(Table()));
  EXPECT_THAT(failed, HasSubstr("there is no topic 'none'"));
  EXPECT_THAT(failed, HasSubstr("which is kUnknownTopic"));
  EXPECT_THAT(Complaint(absl::OkStatus(), FailsWith(Error::kFenced)), HasSubstr("with kFenced"));
  EXPECT_THAT(CheckExactlyOnce({}), Finds(Finding::kBadScenario));
  EXPECT_THAT(Complaint(CheckExactlyOnce({}), IsExactlyOnce()), HasSubstr("has no app"));
}

TEST(Matchers, NeverShowTheBytesOfAResult) {
  Simulation simulation;
  Log& log = simulation.log();
  ASSERT_THAT(Feed(log, "t", {{"k", "v"}}), Succeeds());
  const std::pair<std::string, std::string> complaints[] = {
      {Complaint(ReadTable(log, "t"), SucceedsWith(Table())), R"(("k", "v"))"},
      {Complaint(ReadAll(log, "t"), ValuesAre()), "{key 'k', value 'v'}"},
      {Complaint(log.OffsetForTime({"t", 0}, Timestamp()), SucceedsWith(7)), "0"},
      {Complaint(log.InitProducer(""), Succeeds()), "name is empty"},
      {Complaint(log.Stats(), Not(Succeeds())), "OK"}};
  for (const auto& [complaint, shown] : complaints) {
    EXPECT_THAT(complaint.substr(complaint.find("Actual:")), HasSubstr(shown));
    EXPECT_THAT(complaint, Not(HasSubstr("byte object")));
  }
  // A recent Abseil prints such a result itself, as the pointer that it holds.
  EXPECT_THAT(
      Complaint(log.NewProducer(), FailsWith(Error::kFenced)),
      testing::AllOf(testing::ContainsRegex("Actual: *(OK|0x)"), Not(HasSubstr("byte object"))));
}

}  // namespace
}  // namespace oncelog::harness
