#!/bin/bash
# usage: on_release_1_0.sh CACHE DIRECTORY KEYS. Runs restore_job.h on release 1.0, and prints its
# figures. The first call builds that release in CACHE, from the project's git history.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cache=$1

if [[ ! -x $cache/build/job || $here/restore_job.h -nt $cache/build/job ]]; then
  echo "Building release 1.0 in $cache" >&2
  mkdir -p "$cache/oncelog"
  git -C "$here/../.." archive c859b51 | tar -x -C "$cache/oncelog"
  cp "$here/restore_job.h" "$cache"
  cat >"$cache/job.cc" <<'END'
#include <cstdio>
#include "restore_job.h"
int main(int argc, char** argv) {
  using namespace oncelog::bench::restore;
  if (argc > 3) return Fill(argv[1], std::stoll(argv[2])) ? 0 : 1;
  std::fputs(Measure(argv[1], std::stoll(argv[2])).c_str(), stdout);
}
END
  cat >"$cache/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 3.25)
project(job LANGUAGES CXX)
add_subdirectory(oncelog)
add_executable(job job.cc)
target_link_libraries(job PRIVATE oncelog::oncelog)
END
  cmake -S "$cache" -B "$cache/build" -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >&2
  cmake --build "$cache/build" >&2
fi
"$cache/build/job" "$2" "$3" fill
"$cache/build/job" "$2" "$3"
