// Restoring a processor's state into memory. It uses only what release 1.0 has, so that
// on_release_1_0.sh can build it against that too.
#ifndef ONCELOG_BENCHMARKS_STATE_RESTORE_JOB_H_
#define ONCELOG_BENCHMARKS_STATE_RESTORE_JOB_H_

#include <oncelog/oncelog.h>

#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>

namespace oncelog::bench::restore {

inline constexpr std::string_view kValue = "12345678";

// Twelve bytes, in no order. The key and the value both fit in a std::string without an allocation.
inline std::string KeyOf(std::int64_t number) {
  return "k" + std::to_string(10'000'000'000 + number * 1'000'003 % 10'000'000'019);
}

inline absl::Status RunWith(Log& log, Processor::Handler handler) {
  const auto processor = Processor::Create(
      log, {.group = "g", .transactional_id = "p", .inputs = {"in"}, .state_topic = "state"},
      std::move(handler));
  return processor.ok() ? (*processor)->RunUntilIdle() : processor.status();
}

inline bool Fill(const std::string& directory, std::int64_t keys) {
  const auto log = Log::Open(directory, {.durability = Durability::kProcessKill}).value();
  absl::Status status = log->CreateTopic("in");
  const std::vector<Record> batch(100);
  for (std::int64_t i = 0; i < keys; i += 100)
    status.Update(log->Append({"in", 0}, batch).status());
  status.Update(RunWith(*log, [](const StoredRecord& record, Context& context) {
    return context.Put(KeyOf(record.offset), kValue);
  }));
  status.Update(log->Append({"in", 0}, {{.value = "one more"}}).status());
  return status.ok();
}

inline double HeapBytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "RssAnon:";) continue;
  double kilobytes = 0;
  status >> kilobytes;
  return 1024 * kilobytes;
}

// In a process of its own, after Fill(). Returns lines of a name and a number, or none on an error.
inline std::string Measure(const std::string& directory, std::int64_t keys) {
  const auto log = Log::Open(directory).value();
  const double heap = HeapBytes();
  const auto start = std::chrono::steady_clock::now();
  std::string figures;
  const absl::Status status = RunWith(*log, [&](const StoredRecord& /*record*/, Context& context) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    const auto count = static_cast<double>(keys);
    const auto own = static_cast<double>(KeyOf(0).size() + kValue.size());
    figures = "rate " + std::to_string(count / time.count()) + "\noverhead " +
              std::to_string((HeapBytes() - heap) / count - own) + "\n";
    for (std::int64_t i = 0; i < keys; i += 97) {
      if (context.Get(KeyOf(i)) != kValue) return absl::DataLossError("a key is missing");
    }
    return absl::OkStatus();
  });
  return status.ok() ? figures : "";
}

}  // namespace oncelog::bench::restore

#endif  // ONCELOG_BENCHMARKS_STATE_RESTORE_JOB_H_
