#!/bin/bash
# check.sh passes a sound tree, and reports each fault that is planted in it.
set -euo pipefail
check=$(dirname "$(realpath "$0")")/check.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# plant FILE LINE... appends the lines to the file.
plant() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >>"$1"
}

# presets NAME... makes presets, of which those that are named check invariants.
presets() {
  local name flags list=
  for name in dev release tsan; do
    flags=-O1
    [[ " $* " != *" $name "* ]] || flags+=' -DONCELOG_CHECK_INVARIANTS'
    list+="{\"name\": \"$name\", \"cacheVariables\": {\"CMAKE_CXX_FLAGS\": \"$flags\"}},"
  done
  echo "{\"version\": 6, \"configurePresets\": [${list%,}]}" >CMakePresets.json
}

mkdir -p cmake tests/{base,os,engine,kafka,harness}
touch CMakeLists.txt
presets dev tsan
plant src/layers.txt '# A comment.' base os 'engine os' 'engine/read engine' \
  'engine/write engine/*' kafka harness/threads
plant include/oncelog/log.h '#include "absl/status/status.h"' '#include "gmock/gmock.h"'
plant src/base/hash_map.h 'absl::flat_hash_map<K, V> map;'
plant src/os/sync.h 'std::mutex mutex;' '#ifdef ONCELOG_CHECK_INVARIANTS'
plant src/os/fork.cc 'pthread_atfork(a, b, c);  // Not a std::mutex.' 'Log("no sleep() here");' \
  'syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr, &other, 0);'
plant src/engine/store.h '#include <sys/mman.h>' '#include "os/sync.h"' '#include "oncelog/log.h"'
plant src/engine/read/reader.h '#include "base/hash_map.h"' '#include "engine/store.h"'
plant src/engine/write/writer.h '#include "engine/read/reader.h"' '#include "engine/store.h"'
plant src/harness/threads/baton.h 'std::thread thread;'
plant src/kafka/client.h 'std::mutex mutex;'
touch src/kafka/{1..29}.cc
"$check" .

plant src/layers.txt 'stream cli' cli
plant include/oncelog/log.h '#include "base/hash_map.h"'
plant src/engine/store.h '#include "engine/read/reader.h"' '#include <kafka/client.h>'
plant src/engine/read/reader.h '#include "engine/write/writer.h"' '#include "../store.h"' \
  '#include "os/sync.h"'
plant src/engine/unlisted/part.h '#include "engine/store.h"'
plant src/stream/untested.h 'absl::StrFormat("%d", 1);'
touch src/kafka/30.cc
plant src/os/threads.cc '#include <thread>' 'std::mutex mutex;' 'std::condition_variable_any woken;' \
  "Put('\"'); std::this_thread::yield(); Put('\"');" 'const std::lock_guard guard(mutex);' \
  'std::unique_lock lock(mutex);' 'std::call_once(flag, work);' 'word.wait(0);' \
  'word->notify_all();' 'absl::MutexLock lock(&mutex);' 'pthread_create(&thread);' 'usleep(1);' \
  'syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, nullptr);'
presets dev release
plant cmake/Targets.cmake 'add_compile_definitions(ONCELOG_CHECK_INVARIANTS)'
plant src/os/sync.h '#define ONCELOG_CHECK_INVARIANTS'

"$check" . >found && exit 1
diff found - <<'END'
src/layers.txt:9: cli is not a row above this one
include/oncelog/log.h:3: a public header may not include base/hash_map.h
src/engine/read/reader.h:3: engine/read may not include engine/write/writer.h
src/engine/read/reader.h:4: engine/read may not include ../store.h
src/engine/read/reader.h:5: engine/read may not include os/sync.h
src/engine/store.h:4: engine may not include engine/read/reader.h
src/engine/store.h:5: engine may not include kafka/client.h
src/engine/unlisted: give this folder a row in src/layers.txt
src/stream: there is no tests/stream/ for it
src/kafka: 31 files are more than 30; make subfolders by job
src/os/threads.cc:1: <thread>: use os/sync.h
src/os/threads.cc:2: std::mutex: use os/sync.h
src/os/threads.cc:3: std::condition_variable_any: use os/sync.h
src/os/threads.cc:4: std::this_thread: use os/sync.h
src/os/threads.cc:5: std::lock_guard: use os/sync.h
src/os/threads.cc:6: std::unique_lock: use os/sync.h
src/os/threads.cc:7: std::call_once: use os/sync.h
src/os/threads.cc:8: .wait: use os/sync.h
src/os/threads.cc:9: ->notify_all: use os/sync.h
src/os/threads.cc:10: absl::MutexLock: use os/sync.h
src/os/threads.cc:11: pthread_create: use os/sync.h
src/os/threads.cc:12: usleep: use os/sync.h
src/os/threads.cc:13: SYS_futex: use os/sync.h
src/stream/untested.h:1: absl::StrFormat: it ends the process when memory runs out; use base/formatted.h or base/hash_map.h
CMakePresets.json: release must not define ONCELOG_CHECK_INVARIANTS
CMakePresets.json: tsan must define ONCELOG_CHECK_INVARIANTS
cmake/Targets.cmake: only a preset may define ONCELOG_CHECK_INVARIANTS, or a host's build would get it
src/os/sync.h: only a preset may define ONCELOG_CHECK_INVARIANTS, or a host's build would get it
END
