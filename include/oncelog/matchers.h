// GoogleMock matchers for oncelog's results. Header-only, and the only part that needs GoogleTest.
//
//   EXPECT_THAT(ReadAll(log, "out"), ValuesAre("A", "B"));
//   EXPECT_THAT(ReadAll(log, "out"), SucceedsWith(Contains(HasHeader("trace", "1"))));
//   EXPECT_THAT(producer.CommitTransaction(), FailsWith(Error::kFenced));
//   EXPECT_THAT(CheckExactlyOnce(scenario), IsExactlyOnce());
#ifndef ONCELOG_MATCHERS_H_
#define ONCELOG_MATCHERS_H_

#include <optional>
#include <ostream>
#include <string>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "oncelog/error.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

// Not part of the API.
namespace matching {

using Text = testing::Matcher<const std::string&>;

inline absl::Status StatusIn(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusIn(const absl::StatusOr<T>& result) {
  return result.status();
}

template <typename Bytes>
bool BytesMatch(const Text& text, const std::optional<Bytes>& bytes) {
  return bytes && text.Matches(std::string(*bytes));
}

inline std::string Phrase(const std::string& what, const Text& text, bool negation) {
  return (negation ? "has no " : "has a ") + what + " that " +
         testing::DescribeMatcher<const std::string&>(text);
}

// NOLINTBEGIN: the bodies are GoogleMock's.
MATCHER_P(Key, text, Phrase("key", text, negation)) { return BytesMatch(text, arg.key); }
MATCHER_P(Value, text, Phrase("value", text, negation)) { return BytesMatch(text, arg.value); }
MATCHER_P2(HeaderNamed, name, text, Phrase("header '" + name + "'", text, negation)) {
  for (const auto& [its_name, value] : arg.headers) {
    if (its_name == name && BytesMatch(text, value)) return true;
  }
  return false;
}
// NOLINTEND

}  // namespace matching

// For a Message, a Record or a StoredRecord. Each takes a string or a matcher of one, which null
// never matches. HasHeader() is content with any one header of that name.
inline auto HasKey(const matching::Text& key) { return matching::Key(key); }
inline auto HasValue(const matching::Text& value) { return matching::Value(value); }
inline auto HasHeader(const std::string& name, const matching::Text& value) {
  return matching::HeaderNamed(name, value);
}

// NOLINTBEGIN: the bodies are GoogleMock's.
MATCHER(IsTombstone, "") { return !arg.value; }

// For an absl::Status or an absl::StatusOr.
MATCHER_P(FailsWith, error,
          (negation ? "does not fail with " : "fails with ") + testing::PrintToString(error)) {
  const absl::Status& status = matching::StatusIn(arg);
  if (!status.ok()) *result_listener << "which is " << ErrorOf(status);
  return ErrorOf(status) == error;
}
MATCHER(Succeeds, negation ? "fails" : "succeeds") {
  const absl::Status& status = matching::StatusIn(arg);
  if (!status.ok()) *result_listener << "which is " << ErrorOf(status);
  return status.ok();
}

// For an absl::StatusOr whose value matches.
MATCHER_P(SucceedsWith, value,
          (negation ? "fails, or its value " : "succeeds, and its value ") +
              testing::DescribeMatcher<const typename std::decay_t<arg_type>::value_type&>(
                  value, negation)) {
  if (!arg.ok()) return testing::ExplainMatchResult(Succeeds(), arg, result_listener);
  return testing::ExplainMatchResult(value, *arg, result_listener);
}

// For a Report.
MATCHER_P(Finds, finding, "") { return arg.finding == finding; }
MATCHER(IsExactlyOnce, "") { return arg.finding == Finding::kNone; }
// NOLINTEND

// For the result of ReadAll(): exactly these values, in this order or in any.
template <typename... Values>
auto ValuesAre(const Values&... values) {
  return SucceedsWith(testing::ElementsAre(HasValue(values)...));
}
template <typename... Values>
auto UnorderedValuesAre(const Values&... values) {
  return SucceedsWith(testing::UnorderedElementsAre(HasValue(values)...));
}

}  // namespace oncelog::harness

namespace absl {

// Where Abseil cannot print a StatusOr, GoogleTest would show its bytes. It looks for this function
// only in the namespace of the type.
template <typename T>
  requires(!requires(std::ostream& out, const StatusOr<T>& result) { out << result; })
void PrintTo(const StatusOr<T>& result, std::ostream* out) {
  *out << result.status();
  if (!result.ok()) return;
  const std::string value = testing::PrintToString(*result);
  if (value.find("-byte object <") == std::string::npos) *out << ": " << value;
}

}  // namespace absl

#endif  // ONCELOG_MATCHERS_H_
