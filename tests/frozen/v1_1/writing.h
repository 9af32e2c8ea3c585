// What the programs that wrote the frozen logs share. It uses only the API of release 1.0.
#ifndef ONCELOG_TESTS_FROZEN_V1_1_WRITING_H_
#define ONCELOG_TESTS_FROZEN_V1_1_WRITING_H_

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string_view>

#include "oncelog/oncelog.h"

namespace oncelog::frozen {

inline void Ok(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::_Exit(1);
}

// Goes into the new directory that the command line names, if this is the given release.
inline bool Enter(int argc, char** argv, std::string_view release) {
  if (argc != 2 || release != ONCELOG_VERSION || !std::filesystem::create_directory(argv[1])) {
    std::cerr << "Build this with release " << release << ", and name a new directory.\n";
    return false;
  }
  std::filesystem::current_path(argv[1]);
  return true;
}

}  // namespace oncelog::frozen

#endif  // ONCELOG_TESTS_FROZEN_V1_1_WRITING_H_
