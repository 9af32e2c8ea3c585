#include "suite/local_kafka.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "suite/shell.h"

namespace oncelog::bench {

std::string RunCluster(const std::filesystem::path& scratch, const std::string& command) {
  return Shell(scratch / "broker",
               R"(ONCELOG_KAFKA_DIR="$DIRECTORY" "$SOURCE/tests/kafka/cluster.sh" )" + command);
}

std::string KafkaAddress(const Setting& setting) {
  if (const char* shared = std::getenv("ONCELOG_SHARED_KAFKA")) {
    std::string address;
    std::ifstream(std::filesystem::path(shared) / "address") >> address;
    return address;
  }
  setenv("ONCELOG_KAFKA_OWNER", std::to_string(getppid()).c_str(), 1);
  if (!setting.smoke) setenv("ONCELOG_KAFKA_JVM", "-Xms1g -Xmx1g", 1);
  std::string address = RunCluster(setting.directory.parent_path(), "up");
  address.pop_back();
  return address.substr(address.rfind('\n') + 1);
}

}  // namespace oncelog::bench
