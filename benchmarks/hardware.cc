#include "hardware.h"

#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "absl/strings/str_format.h"
#include "stores/peer.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

#ifdef __clang__
constexpr const char* kCompiler = __VERSION__;
#else
constexpr const char* kCompiler = "g++ " __VERSION__;
#endif

std::string ProcessorModel() {
  std::ifstream in("/proc/cpuinfo");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown processor";
}

std::string FileSystemOf(const std::filesystem::path& directory) {
  struct stat wanted = {};
  stat(directory.c_str(), &wanted);
  std::ifstream in("/proc/self/mounts");
  for (std::string device, place, type, rest; std::getline(in >> device >> place >> type, rest);) {
    struct stat mount = {};
    if (stat(place.c_str(), &mount) == 0 && mount.st_dev == wanted.st_dev) return type;
  }
  return "unknown file system";
}

}  // namespace

std::string Hardware(const std::filesystem::path& directory) {
  std::string text = absl::StrFormat("%d CPUs (%s), %.0f GB of memory, Linux, %s; %s",
                                     std::thread::hardware_concurrency(), ProcessorModel(),
                                     Ratio(ProcNumber("/proc/meminfo", "MemTotal:"), 1 << 20),
                                     FileSystemOf(directory), kCompiler);
  for (const PeerKind& kind : Databases()) {
    absl::StrAppendFormat(&text, ", %s %s", kind.label, kind.open ? kind.version : "not built in");
  }
  return text + ".\n";
}

}  // namespace oncelog::bench
