// How long a test waits for the harness.
#include "oncelog/harness.h"

#include <cstdint>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// From nothing to a log with a topic, and its end.
void SimulationReady(benchmark::State& state) {
  state.counters["target_ms"] = 1;
  std::uint64_t seed = 0;
  for ([[maybe_unused]] auto iteration : state) {
    harness::Simulation simulation(++seed);
    Must(simulation.log().CreateTopic("in"));
  }
}
BENCHMARK(SimulationReady);

// A Processor that copies ten records in each transaction.
void CheckPipeline(benchmark::State& state, int transactions,
                   const harness::CheckOptions& options) {
  std::vector<harness::Message> input;
  for (int i = 0; i < 10 * transactions; ++i)
    input.emplace_back("key", "record " + std::to_string(i));
  harness::Scenario scenario;
  scenario.setup = [&](Log& log) {
    Must(log.CreateTopic("out"));
    return harness::Feed(log, "in", input);
  };
  scenario.app = [](Log& log) {
    const auto processor = Processor::Create(
        log,
        {.group = "g",
         .transactional_id = "id",
         .inputs = {"in"},
         .max_records_per_transaction = 10},
        [](const StoredRecord& record, Context& context) { return context.Send("out", record); });
    return processor.ok() ? (*processor)->RunUntilIdle() : processor.status();
  };
  for ([[maybe_unused]] auto iteration : state) {
    const harness::Report report = harness::CheckExactlyOnce(scenario, options);
    Require(report.finding == harness::Finding::kNone, report.explanation);
    state.counters["runs"] = report.runs;
  }
}

void CheckPipelineOf100Records(benchmark::State& state) {
  state.counters["target_ms"] = 1000;
  CheckPipeline(state, 10, {});
}
BENCHMARK(CheckPipelineOf100Records);

void Check10000RecordsIn50Runs(benchmark::State& state) {
  CheckPipeline(state, 1000, {.max_runs = 50});
}
BENCHMARK(Check10000RecordsIn50Runs);

void Check10000RecordsIn200Runs(benchmark::State& state) {
  CheckPipeline(state, 1000, {.max_runs = 200});
}
BENCHMARK(Check10000RecordsIn200Runs);

}  // namespace
}  // namespace oncelog::bench
