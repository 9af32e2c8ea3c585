#!/bin/bash
# Builds and runs programs outside the checkout, by each route of docs/install.md.
#
# usage: check.sh BUILD [CHECK...], where BUILD is a finished static g++ build with every part.
# A current Abseil comes from Debian's testing suite, unless ONCELOG_ABSEIL_SOURCE names one.
# shellcheck disable=SC2317 # The checks are called by name.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
static_build=$(realpath "$1")
abi=$(sed -n -E 's/.*_VERSION_(MAJOR|MINOR) ([0-9]+)$/\2/p' "$root/include/oncelog/version.h" |
  paste -s -d .)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$root/tests/packaging" "$scratch/user"
cp "$root/tests/frozen/whole_api.cc" "$scratch/user"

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

every_program='whole_api;on_disk;with_broker' # Together they use each component.
every_component='harness;broker;kafka;disk_state'

# run_programs BUILD PROGRAMS, which are those of programs.cmake.
run_programs() {
  run_core "$1/core"
  local program
  for program in ${2//;/ }; do run "$PWD/$1/$program"; done
}

# install_and_move BUILD PREFIX
install_and_move() {
  cmake --install "$1" --prefix "$2.first"
  mv "$2.first" "$2"
  # A checkout in /oncelog is no part of include/oncelog.
  if grep -rIP "(?<![a-z}])(\Q$2.first\E|\Q$1\E|\Q$root\E)" "$2"; then
    fail "these name an absolute path"
  fi
}

# by_find_package PREFIX COMPILER PROGRAMS [COMPONENTS]
by_find_package() {
  build "$scratch/user/installed" user -DCMAKE_PREFIX_PATH="$1" -DCMAKE_CXX_COMPILER="$2" \
    -DPROGRAMS="$3" -DCOMPONENTS="${4:-}"
  run_programs user "$3"
}

# by_pkg_config PREFIX COMPILER. It links again the object that by_find_package() compiled.
by_pkg_config() {
  local -x PKG_CONFIG_PATH=$1/lib/pkgconfig LD_LIBRARY_PATH=$1/lib
  local flags
  read -ra flags < <(pkg-config --cflags --libs oncelog)
  "$2" -std=c++20 "$scratch/user/core.cc" -o core "${flags[@]}"
  run_core core
  local program modules
  while read -r program modules; do
    read -ra flags < <(pkg-config --libs "$modules")
    "$2" "$(find user -name "$program.cc.o")" -o "$program" "${flags[@]}"
    run "$PWD/$program" </dev/null
  done <<'END'
whole_api oncelog-harness oncelog-kafka gmock_main
on_disk oncelog-disk-state
with_broker oncelog-broker
END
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
  by_find_package "$PWD/unpacked/usr" "$2" 'on_disk;with_broker'
  by_tool "$PWD/unpacked/usr"
}

# by_fetch_content COMPILER PROGRAMS [OPTION...], static and then shared.
by_fetch_content() {
  mkdir repository
  cp -r "$root"/{CMakeLists.txt,cmake,include,src,tests,examples,benchmarks} repository
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@localhost commit -qm "The working tree"
  local shared
  for shared in OFF ON; do
    build "$scratch/user/parent" parent -DURL="file://$PWD/repository" -DCMAKE_CXX_COMPILER="$1" \
      -DBUILD_SHARED_LIBS=$shared -DCMAKE_INSTALL_PREFIX="$PWD/prefix" -DPROGRAMS="$2" "${@:3}"
    run_programs parent "$2"
  done
  [[ $(ctest --test-dir parent -N) == *'Total Tests: 0'* ]] || fail "tests came along"
  cmake --install parent
  [[ ! -e prefix ]] || fail "oncelog joined its parent's installation"
}

# Unpacks it into ./abseil.
fetch_abseil() {
  "$root/tests/from_testing.sh" source --download-only abseil ||
    fail "name Abseil's source in ONCELOG_ABSEIL_SOURCE instead"
  mkdir abseil
  tar -xf abseil_*.orig.tar.?z -C abseil --strip-components=1
}

check_static() {
  install_and_move "$static_build" "$PWD/prefix"
  by_find_package "$PWD/prefix" clang++-19 "$every_program" "$every_component"
  by_pkg_config "$PWD/prefix" g++
  by_tool "$PWD/prefix"
  g++ -shared -o plugin.so -Wl,--whole-archive prefix/lib/liboncelog.a -Wl,--no-whole-archive

  cmake user -DCOMPONENTS=sink 2>refusal && fail "a component that does not exist was found"
  grep "no component 'sink'" refusal
  cmake user -DCOMPONENTS=

  mkdir other
  touch other/abslConfig.cmake
  echo 'set(PACKAGE_VERSION 20990101)' >other/abslConfigVersion.cmake
  cmake user -Dabsl_DIR="$PWD/other" 2>refusal && fail "two Abseils were mixed"
  grep 'was built with Abseil' refusal
}

check_static_deb() { by_deb "$static_build" g++ liboncelog-dev oncelog; }

check_shared() {
  build "$root" build -DCMAKE_CXX_COMPILER=g++ -DBUILD_SHARED_LIBS=ON -DCMAKE_UNITY_BUILD=ON \
    -DONCELOG_BUILD_BENCHMARKS=OFF -DONCELOG_BUILD_EXAMPLES=OFF \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$root/tests/packaging/reuse.sh;$static_build"
  install_and_move "$PWD/build" "$PWD/prefix"
  [[ $(readelf -d prefix/lib/liboncelog.so) == *"soname: [liboncelog.so.$abi]"* ]] || fail "bad soname"
  if nm -DC --defined-only prefix/lib/liboncelog.so | grep -E ' T oncelog::(format|state|storage)::'
  then fail "these internals are exported"; fi
  by_find_package "$PWD/prefix" g++ "$every_program" "$every_component"
  by_pkg_config "$PWD/prefix" clang++-19
  by_tool "$PWD/prefix"
}

check_shared_deb() {
  by_deb "$scratch/shared/build" clang++-19 "liboncelog$abi" liboncelog-dev oncelog
}

# The parent has no exceptions, and can find no library but Abseil and xxHash.
check_core_alone() {
  by_fetch_content g++ '' -DCMAKE_CXX_FLAGS=-fno-exceptions -DCMAKE_FIND_ROOT_PATH="$PWD/nothing" \
    -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY
  [[ $(find parent/_deps/oncelog-build -name '*.o' | grep -v /oncelog.dir/) == '' ]] ||
    fail "more than the core was built"
  if ldd parent/core | grep -E 'lz4|zstd|libz[.]|snappy|kafka|rocksdb'; then fail "these libraries came along"; fi
}

# The parent builds its own Abseil, and uses every part of oncelog.
check_current_abseil() {
  [[ -n ${ONCELOG_ABSEIL_SOURCE:-} ]] || fetch_abseil
  by_fetch_content clang++-19 "$every_program" -DABSEIL="${ONCELOG_ABSEIL_SOURCE:-$PWD/abseil}"
  if ldd parent/whole_api | grep '/usr/.*absl\|=> /lib.*absl'; then fail "this is another Abseil"; fi
}

# Both compilers use one standard library, so one of them is enough to show a missing include.
check_headers() {
  local header flags=(-std=c++20 -Wall -Wextra -Wconversion -Wpedantic -Werror -fno-exceptions
    -I "$root/include")
  # Most of the time would go to parsing this one again for each header that includes it.
  local status_or=absl/status/statusor.h precompiled
  echo "#include <$status_or>" >common.h
  clang++-19 "${flags[@]}" -fpch-instantiate-templates -x c++-header common.h -o common.pch
  for header in "$root"/include/oncelog/*.h; do
    precompiled=()
    if grep -q "^#include .$status_or" "$header"; then precompiled=(-include-pch common.pch); fi
    echo "#include <oncelog/${header##*/}>" | tee -a all.h |
      clang++-19 "${flags[@]}" "${precompiled[@]}" -fsyntax-only -x c++ -
  done
  g++ "${flags[@]}" -fsyntax-only -x c++ all.h
}

# Runs the checks in turn, and leaves CHECK.passed for each that passes.
run_checks() {
  local check status
  for check; do
    mkdir "$scratch/$check"
    TIMEFORMAT="packaging: $check took %0R s, and %0U + %0S s of processor time"
    set +e # Inside `if` or `||`, the check's own failures would not stop it.
    time { (set -e && cd "$scratch/$check" && "check_$check") >"$scratch/$check.log" 2>&1; }
    status=$?
    set -e
    ((status != 0)) || touch "$scratch/$check.passed"
  done
}

# Most checks keep only one processor busy, so these lists run side by side.
lists=(current_abseil 'shared shared_deb' core_alone 'static static_deb' headers)
(($# == 1)) || lists=("${*:2}")
for list in "${lists[@]}"; do
  read -ra checks <<<"$list"
  (trap - INT && run_checks "${checks[@]}") & # Without the trap it would outlive a Ctrl-C.
done
wait

passed=0 failed=0
read -ra checks <<<"${lists[*]}"
for check in "${checks[@]}"; do
  if [[ -e $scratch/$check.passed ]]; then
    ((++passed))
  else
    tail -n 60 "$scratch/$check.log"
    echo "packaging: $check FAILED"
    ((++failed))
  fi
done
echo "packaging: $passed passed, $failed failed"
((failed == 0))
