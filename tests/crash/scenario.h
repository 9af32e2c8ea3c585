// Short words for the steps of a hand-written crash test.
#ifndef ONCELOG_TESTS_CRASH_SCENARIO_H_
#define ONCELOG_TESTS_CRASH_SCENARIO_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "crash/rig.h"
#include "gmock/gmock.h"
#include "support/files.h"
#include "support/status.h"

namespace oncelog::crash {

using Strings = std::vector<std::string>;
using test::Must;
using testing::ElementsAre;

inline const TopicPartition kPlain = {"plain", 0};
inline const TopicPartition kTable = {"table", 0};  // Compacted.

// Each record from the start on, as "value" or "key=value"; a tombstone is "key=".
inline absl::StatusOr<Strings> ValuesOf(Log& log, const TopicPartition& partition = kPlain,
                                        Isolation isolation = Isolation::kReadCommitted) {
  ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(partition));
  Strings values;
  Records records;
  Offset next = marks.start;
  do {
    ASSIGN_OR_RETURN(next, log.Read(partition, next, records, {.isolation = isolation}));
    for (const StoredRecord& record : records) {
      values.push_back(record.key ? std::string(*record.key) + "=" : "");
      values.back() += record.value.value_or("");
    }
  } while (!records.empty());
  return values;
}

// The inverse of ValuesOf(), for one record.
inline Record RecordFrom(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {.value = text};
  Record record = {.key = text.substr(0, equals), .value = text.substr(equals + 1)};
  if (equals + 1 == text.size()) record.value = std::nullopt;
  return record;
}

// A value that starts with its number.
inline std::string Numbered(std::int64_t number, std::size_t size = 1000) {
  std::string value = "<" + std::to_string(number) + ">";
  value.resize(size, '.');
  return value;
}

// An open log with the two topics.
struct Scenario : Rig {
  explicit Scenario(std::uint64_t seed = 1, Durability durability = Durability::kPowerLoss)
      : Rig(seed) {
    options.durability = durability;
    EXPECT_OK(Open());
    EXPECT_OK(log->CreateTopic(kPlain.topic));
    EXPECT_OK(log->CreateTopic(kTable.topic, {.compact = true}));
  }

  absl::Status Put(std::string_view text, const TopicPartition& partition = kPlain) const {
    return log->Append(partition, {RecordFrom(text)}).status();
  }

  // A new transaction with these records in it.
  TransactionId Begin(const Strings& texts, const TopicPartition& partition = kPlain,
                      std::string_view owner = "owner") const {
    const TransactionId id = Must(manager().Begin(Must(manager().Init(owner))));
    Sequence sequence = 0;
    for (const std::string& text : texts) {
      EXPECT_OK(manager().Append(id, partition, sequence++, {RecordFrom(text)}));
    }
    return id;
  }

  Strings Values(const TopicPartition& partition = kPlain,
                 Isolation isolation = Isolation::kReadCommitted) const {
    return Must(ValuesOf(*log, partition, isolation));
  }

  // Lets time pass in steps, with the upkeep that a host would give.
  void Pass(Duration time, int steps = 1) const {
    for (int step = 0; step < steps; ++step) {
      clock->Advance(time / steps);
      EXPECT_OK(log->Maintain());
    }
  }

  TransactionManager& manager() const { return log->transactions(); }
  test::Snapshot Files() const { return test::ReadDirectory(*disk, kDirectory); }

  // A new disk that holds just these files.
  void Restore(const test::Snapshot& files) {
    Kill();
    disk = std::make_shared<harness::SimDisk>();
    test::WriteDirectory(*disk, kDirectory, files);
  }
};

struct Place {
  std::string file;
  std::size_t position = 0;
};

// Where `text` is first stored.
inline Place Locate(const test::Snapshot& files, std::string_view text) {
  for (const auto& [name, bytes] : files) {
    if (bytes.find(text) != std::string::npos) return {name, bytes.find(text)};
  }
  ADD_FAILURE() << "no file holds " << text;
  return {};
}

// Runs `attempt` with 0, 1, 2 and so on, for as long as it says that its fault struck.
template <typename Attempt>
void AtEachOperation(Attempt attempt) {
  int count = 0;
  for (bool struck = true; struck && !testing::Test::HasFailure(); ++count) {
    SCOPED_TRACE("a fault after " + std::to_string(count) + " operations");
    struck = attempt(count);
  }
  EXPECT_GT(count, 1) << "the fault never struck";
}

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_SCENARIO_H_
