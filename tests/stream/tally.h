// The handler that the Inbox's tests run.
#ifndef ONCELOG_TESTS_STREAM_TALLY_H_
#define ONCELOG_TESTS_STREAM_TALLY_H_

#include <string>

#include "base/status.h"
#include "oncelog/inbox.h"
#include "support/words.h"

namespace oncelog::test {

// Adds one to the key "tally", and sends and answers the sum.
inline absl::StatusOr<std::string> Tally(Context& context) {
  std::string sum = std::to_string(std::stoi(context.Get("tally").value_or("0")) + 1);
  RETURN_IF_ERROR(context.Put("tally", sum));
  RETURN_IF_ERROR(context.Send("out", {.value = sum}));
  return sum;
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_STREAM_TALLY_H_
