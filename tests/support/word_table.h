// The smallest database that a Sink can fill.
#ifndef ONCELOG_TESTS_SUPPORT_WORD_TABLE_H_
#define ONCELOG_TESTS_SUPPORT_WORD_TABLE_H_

#include <functional>
#include <string>
#include <utility>

#include "oncelog/sink.h"

namespace oncelog::test {

struct WordTable {
  // The values, in the order written, with "-" for a tombstone.
  std::string words = {};
  std::string progress = {};

  absl::Status Write(const Records& records, Sink::Advance advance) {
    absl::StatusOr<std::string> next = advance(progress);
    if (!next.ok()) return next.status();
    for (const StoredRecord& record : records) {
      words.append(words.empty() ? "" : " ").append(record.value.value_or("-"));
    }
    progress = *std::move(next);
    return absl::OkStatus();
  }

  Sink::Write Writer() { return std::bind_front(&WordTable::Write, this); }
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_WORD_TABLE_H_
