// Describes the machine that the figures come from.
#ifndef ONCELOG_BENCHMARKS_HARDWARE_H_
#define ONCELOG_BENCHMARKS_HARDWARE_H_

#include <filesystem>
#include <string>

namespace oncelog::bench {

// The machine, the file system under `directory`, and the versions of everything measured.
std::string Hardware(const std::filesystem::path& directory);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_HARDWARE_H_
