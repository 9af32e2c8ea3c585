// Real Kafka for the tests, through cluster.sh.
#ifndef ONCELOG_TESTS_KAFKA_LOCAL_CLUSTER_H_
#define ONCELOG_TESTS_KAFKA_LOCAL_CLUSTER_H_

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <string>

#include "absl/strings/str_format.h"
#include "kafka/relay.h"
#include "oncelog/kafka.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {

inline constexpr const char* kKafkaSecret = "correct-horse-battery";

inline std::string TextOf(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

struct ClusterOptions {
  bool secure = false;
  bool relayed = false;  // Node 1 is the only controller, and the others can be cut off from it.
  std::string extra_settings = {};  // Lines for server.properties, without a single quote.
};

class LocalCluster {
 public:
  // The one broker that ctest has started, or else one for this process. Never stop it.
  static const LocalCluster& Shared() {
    static const char* const directory = std::getenv("ONCELOG_SHARED_KAFKA");
    static const LocalCluster shared =
        directory != nullptr ? LocalCluster(directory) : LocalCluster(1, {.secure = true});
    return shared;
  }

  // A new cluster, which ends with this object or this process.
  explicit LocalCluster(int nodes, const ClusterOptions& options = {})
      : own_(std::in_place), directory_(*own_ / "kafka") {
    if (options.relayed) {
      relay_ = std::make_unique<Relay>([this] {
        const std::string controller = address("controller-address");
        return std::stoi(controller.substr(controller.find(':') + 1));
      });
    }
    Run(absl::StrFormat("up %d", nodes), options);
  }
  ~LocalCluster() {
    if (own_) Run("down");
  }

  // Nodes count from 1.
  void Kill(int node) const { Run(absl::StrFormat("kill %d", node)); }
  void Restart(int node) const { Run(absl::StrFormat("restart %d", node)); }
  void Pause(int node) const { Run(absl::StrFormat("pause %d", node)); }
  void Resume(int node) const { Run(absl::StrFormat("resume %d", node)); }
  // In a relayed cluster. Clients, and the other brokers, still reach the nodes that are cut off.
  void CutOffFromController(bool cut) const { relay_->Freeze(cut); }

  const std::filesystem::path& directory() const { return directory_; }
  std::string address(const char* file = "address") const {
    const std::string text = TextOf(directory_ / file);
    return text.substr(0, text.find('\n'));
  }

  std::unique_ptr<Backend> Connect(Properties properties = {}) const {
    properties.emplace("bootstrap.servers", address());
    return Must(kafka::Connect(properties));
  }

 private:
  explicit LocalCluster(const char* directory) : directory_(directory) {}

  void Run(const std::string& arguments, const ClusterOptions& options = {}) const {
    const std::string command = absl::StrFormat(
        "ONCELOG_KAFKA_DIR='%s' ONCELOG_KAFKA_OWNER=%d ONCELOG_KAFKA_SECRET=%s "
        "ONCELOG_KAFKA_RELAY=%s ONCELOG_KAFKA_EXTRA='%s' '%s/cluster.sh' %s >&2",
        directory_.string(), getpid(), options.secure ? kKafkaSecret : "",
        relay_ ? std::to_string(relay_->port()) : "", options.extra_settings, ONCELOG_KAFKA_TESTS,
        arguments);
    if (std::system(command.c_str()) == 0) return;
    std::cerr << "This test needs Java and Maven, and cannot go on after: " << command << '\n';
    std::abort();
  }

  std::optional<TempDir> own_;
  std::filesystem::path directory_;
  std::unique_ptr<Relay> relay_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_KAFKA_LOCAL_CLUSTER_H_
