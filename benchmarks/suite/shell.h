// Runs the programs of peers that are not written in C++.
#ifndef ONCELOG_BENCHMARKS_SUITE_SHELL_H_
#define ONCELOG_BENCHMARKS_SUITE_SHELL_H_

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace oncelog::bench {

// Returns the command's output, and shows `on_line` each line as it comes. The trial fails if the
// command does. Paths reach it through the environment, so they need no escaping: $SOURCE is the
// root of the project, and $DIRECTORY is `directory`.
std::string Shell(const std::filesystem::path& directory, const std::string& command,
                  const std::function<void(std::string_view)>& on_line = {});

// The start of a command that runs a Java source file with the jars that a pom.xml lists. Both
// paths are relative to $SOURCE.
std::string JavaCommand(const std::string& program, const std::string& pom,
                        const std::string& flags = "");

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SUITE_SHELL_H_
