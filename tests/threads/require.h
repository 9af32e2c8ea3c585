// How the threaded model reports a wrong answer.
#ifndef ONCELOG_TESTS_THREADS_REQUIRE_H_
#define ONCELOG_TESTS_THREADS_REQUIRE_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "oncelog/types.h"
#include "support/scheduled.h"

namespace oncelog::threads {

// Unless `holds`, ends the history here and now, with every thread where it stands.
template <typename... Args>
void Require(bool holds, const absl::FormatSpec<Args...>& complaint, const Args&... args) {
  if (!holds) test::Scheduler().Fail(absl::StrFormat(complaint, args...));
}

inline std::string NameOf(const TopicPartition& partition) {
  return absl::StrCat(partition.topic, "/", partition.partition);
}

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_REQUIRE_H_
