#include "suite/shell.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "suite/measure.h"

namespace oncelog::bench {

std::string Shell(const std::filesystem::path& directory, const std::string& command,
                  const std::function<void(std::string_view)>& on_line) {
  setenv("SOURCE", ONCELOG_SOURCE_DIR, 1);
  setenv("DIRECTORY", directory.c_str(), 1);
  FILE* pipe = popen(command.c_str(), "r");
  Require(pipe != nullptr, "cannot start a shell");
  std::string output;
  for (std::array<char, 256> line = {}; std::fgets(line.data(), line.size(), pipe) != nullptr;) {
    output += line.data();
    if (on_line) on_line(line.data());
  }
  Require(pclose(pipe) == 0, "failed: " + command);
  return output;
}

std::string JavaCommand(const std::string& program, const std::string& pom,
                        const std::string& flags) {
  return absl::StrFormat(R"(jars=$("$SOURCE/tests/jars.sh" "$SOURCE/%s") && )"
                         "java -Xms1g -Xmx1g -Dorg.slf4j.simpleLogger.defaultLogLevel=warn "
                         R"(%s -cp "$jars" "$SOURCE/%s")",
                         pom, flags, program);
}

}  // namespace oncelog::bench
