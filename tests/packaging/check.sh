#!/bin/bash
# Builds and runs programs outside the checkout, by each route of docs/install.md.
#
# usage: check.sh BUILD [CHECK...], where BUILD is a finished static g++ build with every part.
# ONCELOG_ABSEIL_PREFIX names a current Abseil, for a machine without micromamba.
# shellcheck disable=SC2317 # The checks are called by name.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
static_build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$root/tests/packaging" "$scratch/user"
cp "$root/tests/frozen/whole_api.cc" "$scratch/user"
skipped_status=77

fail() {
  echo "$*"
  exit 1
}

# build SOURCE BUILD [OPTION...]. Unoptimised: these builds are about linking.
build() {
  cmake -S "$1" -B "$2" -G Ninja -DCMAKE_BUILD_TYPE=None "${@:3}"
  cmake --build "$2"
}

# Each program runs in a new directory, as it writes a log there.
run() { (cd "$(mktemp -d -p "$scratch")" && "$@"); }
run_core() { [[ $(run "$PWD/$1") == 'paid, kLocked' ]] || fail "$1 printed the wrong result"; }

# install_and_move BUILD PREFIX
install_and_move() {
  cmake --install "$1" --prefix "$2.first"
  mv "$2.first" "$2"
  if grep -rIF -e "$2.first" -e "$1" -e "$root" "$2"; then fail "these name an absolute path"; fi
}

# by_find_package PREFIXES COMPILER COMPONENTS [OPTION...]
by_find_package() {
  build "$scratch/user/installed" user -DCMAKE_PREFIX_PATH="$1" -DCMAKE_CXX_COMPILER="$2" \
    -DCOMPONENTS="$3" "${@:4}"
  run_core user/core
  [[ -z $3 ]] || run "$PWD/user/whole_api"
}

# by_pkg_config PREFIX COMPILER. It links again the object that by_find_package() compiled.
by_pkg_config() {
  local -x PKG_CONFIG_PATH=$1/lib/pkgconfig LD_LIBRARY_PATH=$1/lib
  local flags
  read -ra flags < <(pkg-config --cflags --libs oncelog)
  "$2" -std=c++20 "$scratch/user/core.cc" -o core "${flags[@]}"
  run_core core
  read -ra flags < <(pkg-config --libs oncelog-harness oncelog-kafka gmock_main)
  "$2" "$(find user -name whole_api.cc.o)" -o whole_api "${flags[@]}"
  run "$PWD/whole_api"
}

by_tool() {
  echo paid | "$1/bin/oncelog" produce log payments
  [[ $("$1/bin/oncelog" consume log payments) == paid ]] || fail "the tool lost its record"
}

# by_deb BUILD COMPILER PACKAGE... It unpacks them here, and leaves the system as it is.
by_deb() {
  cpack --config "$1/CPackConfig.cmake" -B debs
  local package
  for package in "${@:3}"; do dpkg-deb --extract debs/"$package"_*.deb unpacked; done
  apt-get install --simulate ./debs/*.deb # Their dependencies can be met.
  by_find_package "$PWD/unpacked/usr" "$2" ''
  by_tool "$PWD/unpacked/usr"
}

check_static() {
  install_and_move "$static_build" "$PWD/prefix"
  by_find_package "$PWD/prefix" clang++-19 'harness;kafka'
  by_pkg_config "$PWD/prefix" g++
  by_tool "$PWD/prefix"
  g++ -shared -o plugin.so -Wl,--whole-archive prefix/lib/liboncelog.a -Wl,--no-whole-archive
}

check_static_deb() { by_deb "$static_build" g++ liboncelog-dev oncelog; }

check_shared() {
  build "$root" build -DCMAKE_CXX_COMPILER=clang++-19 -DBUILD_SHARED_LIBS=ON \
    -DCMAKE_UNITY_BUILD=ON -DONCELOG_BUILD_BENCHMARKS=OFF -DONCELOG_BUILD_EXAMPLES=OFF
  install_and_move "$PWD/build" "$PWD/prefix"
  [[ $(readelf -d prefix/lib/liboncelog.so) == *'soname: [liboncelog.so.1]'* ]] || fail "bad soname"
  if nm -DC --defined-only prefix/lib/liboncelog.so | grep -E ' T oncelog::(format|state|storage)::'
  then fail "these internals are exported"; fi
  by_find_package "$PWD/prefix" g++ 'harness;kafka'
  by_pkg_config "$PWD/prefix" clang++-19
  by_tool "$PWD/prefix"
}

check_shared_deb() { by_deb "$scratch/shared/build" clang++-19 liboncelog1 liboncelog-dev oncelog; }

# The parent has no exceptions, and can find no library but Abseil and xxHash.
check_fetch_content() {
  mkdir repository
  cp -r "$root"/{CMakeLists.txt,cmake,include,src,tests,examples,benchmarks} repository
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@localhost commit -qm "The working tree"
  build "$scratch/user/parent" parent -DURL="file://$PWD/repository" -DCMAKE_CXX_COMPILER=g++ \
    -DCMAKE_CXX_FLAGS=-fno-exceptions -DCMAKE_FIND_ROOT_PATH="$PWD/nothing" \
    -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY -DCMAKE_INSTALL_PREFIX="$PWD/prefix"
  run_core parent/core
  [[ $(ctest --test-dir parent -N) == *'Total Tests: 0'* ]] || fail "tests came along"
  [[ $(find parent/_deps/oncelog-build -name '*.o' | grep -v /oncelog.dir/) == '' ]] ||
    fail "more than the core was built"
  cmake --install parent
  [[ ! -e prefix ]] || fail "oncelog joined its parent's installation"
}

check_current_abseil() {
  local abseil=${ONCELOG_ABSEIL_PREFIX:-$PWD/abseil}
  if [[ -z ${ONCELOG_ABSEIL_PREFIX:-} ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "NOT RUN: it needs micromamba, or a current Abseil's prefix in ONCELOG_ABSEIL_PREFIX"
      exit $skipped_status
    fi
    micromamba create -qy -p "$abseil" --override-channels -c conda-forge 'libabseil>=20250814'
  fi
  # It may have been built against a newer C++ runtime, which then lies beside it.
  local -x LDFLAGS=-L$abseil/lib
  build "$root" build -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_PREFIX_PATH="$abseil" \
    -DCMAKE_UNITY_BUILD=ON -DONCELOG_BUILD_{TESTS,BENCHMARKS,EXAMPLES,TOOL}=OFF
  grep "^absl_DIR:PATH=$abseil" build/CMakeCache.txt
  install_and_move "$PWD/build" "$PWD/prefix"
  by_find_package "$PWD/prefix;$abseil" clang++-19 'harness;kafka'
  cmake -S "$scratch/user/installed" -B mixed -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" \
    2>refusal >/dev/null && fail "two Abseils were mixed"
  grep 'was built with Abseil' refusal
}

check_headers() {
  local compiler header
  for compiler in g++ clang++-19; do
    for header in "$root"/include/oncelog/*.h; do
      "$compiler" -std=c++20 -Wall -Wextra -Wconversion -Wpedantic -Werror -fno-exceptions \
        -fsyntax-only -I "$root/include" -x c++ - <<<"#include <oncelog/${header##*/}>"
    done
  done
}

checks=("${@:2}")
((${#checks[@]} > 0)) ||
  checks=(static static_deb shared shared_deb fetch_content current_abseil headers)
passed=0 failed=0 skipped=0
for check in "${checks[@]}"; do
  mkdir "$scratch/$check"
  start=$SECONDS
  set +e # Inside `if` or `||`, the check's own failures would not stop it.
  (set -e && cd "$scratch/$check" && "check_$check") >"$scratch/log" 2>&1
  status=$?
  set -e
  case $status in
    0) echo "packaging: $check passed in $((SECONDS - start)) s" && ((++passed)) ;;
    "$skipped_status") echo "packaging: $check $(cat "$scratch/log")" && ((++skipped)) ;;
    *) tail -n 60 "$scratch/log" && echo "packaging: $check FAILED" && ((++failed)) ;;
  esac
done
echo "packaging: $passed passed, $failed failed, $skipped skipped"
((failed == 0))
