// Topics as strings of words, which are short to write and cheap to compare.
#ifndef ONCELOG_TESTS_SUPPORT_WORDS_H_
#define ONCELOG_TESTS_SUPPORT_WORDS_H_

#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "oncelog/harness.h"
#include "support/scale.h"
#include "support/status.h"

namespace oncelog::test {

// One message for each word, which is its key and its value.
inline std::vector<harness::Message> Words(const std::string& text) {
  std::vector<harness::Message> messages;
  std::istringstream words(text);
  for (std::string word; words >> word;) messages.emplace_back(word, word);
  return messages;
}

// The committed values, partition by partition, with "-" for a tombstone.
inline std::string WordsIn(Backend& backend, const std::string& topic) {
  std::string text;
  for (const harness::Message& message : Must(harness::ReadAll(backend, topic))) {
    text += (text.empty() ? "" : " ") + message.value.value_or("-");
  }
  return text;
}

// For CheckOptions::max_runs of a check that is to pass. Outside a release build, a sample will do.
inline constexpr std::optional<int> kRunsOfLongCheck =
    kSlowBuild ? std::optional(80) : std::nullopt;

// Whether the report has this finding, and `text` in its explanation.
inline testing::AssertionResult Found(const harness::Report& report, harness::Finding finding,
                                      const std::string& text = "") {
  if (report.finding == finding && report.explanation.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "wanted " << finding << " '" << text << "', got " << report;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_WORDS_H_
