#include "conformance/fixture.h"

#include "oncelog/log.h"

#ifdef ONCELOG_KAFKA_TESTS
#include "kafka/local_cluster.h"
#include "oncelog/broker.h"
#endif

namespace oncelog::test {

std::unique_ptr<Backend> OpenBackend(const std::string& kind, const TempDir& directory) {
#ifdef ONCELOG_KAFKA_TESTS
  if (kind == "Kafka" || kind == "Broker") {
    static const auto log = Must(Log::OpenInMemory());
    static const auto broker = Must(harness::Broker::Start(*log));
    const std::string address =
        kind == "Broker" ? broker->address() : LocalCluster::Shared().address();
    // Members learn of rebalances and deleted topics at these intervals.
    return Must(kafka::Connect({{"bootstrap.servers", address},
                                {"heartbeat.interval.ms", "100"},
                                {"metadata.max.age.ms", "2000"}}));
  }
#endif
  return Must(kind == "Memory" ? Log::OpenInMemory() : Log::Open(directory / "log"));
}

std::vector<std::string> BackendKinds() {
#ifdef ONCELOG_KAFKA_TESTS
  return {"Memory", "Disk", "Kafka", "Broker"};
#else
  return {"Memory", "Disk"};
#endif
}

namespace {

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(BackendKinds()),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace oncelog::test
