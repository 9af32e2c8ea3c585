// Apache Kafka on loopback, as a peer.
#ifndef ONCELOG_BENCHMARKS_SUITE_LOCAL_KAFKA_H_
#define ONCELOG_BENCHMARKS_SUITE_LOCAL_KAFKA_H_

#include <filesystem>
#include <string>

#include "suite/section.h"

namespace oncelog::bench {

// Runs tests/kafka/cluster.sh on the cluster in `scratch / "broker"`, and returns its output.
std::string RunCluster(const std::filesystem::path& scratch, const std::string& command);

// The first round starts the broker, and later ones find it warm. The tests have one already.
std::string KafkaAddress(const Setting& setting);

// For Section::finish.
inline void StopKafka(const std::filesystem::path& scratch) { RunCluster(scratch, "down"); }

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_LOCAL_KAFKA_H_
