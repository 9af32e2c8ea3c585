#!/bin/bash
# usage: check.sh ROOT. Checks the rules of ROOT's sources that no compiler knows: which folder may
# include which, how large a folder may be, who may use threads, and which builds assert invariants.
set -euo pipefail
export LC_ALL=C
cd "$1"

# The C++ files in and under the given folders.
sources() { find "$@" -name '*.h' -o -name '*.cc' | sort; }

# Reads src/layers.txt, and then the files.
check_includes() {
  # shellcheck disable=SC2016 # They are awk's fields.
  sources src include | xargs awk '
    function folder_of(path) { return sub(/\/[^\/]*$/, "", path) ? path : "." }
    function allow(row, name, above, tree, found) {
      tree = sub(/\/\*$/, "", name)
      for (above in listed) {
        if (above == name || (tree && index(above, name "/") == 1)) found = allowed[row, above] = 1
      }
      if (!found) print FILENAME ":" FNR ": " name " is not a row above this one"
    }
    NR == FNR {
      if (/^#/ || NF == 0) next
      for (i = 2; i <= NF; ++i) allow($1, $i)
      listed[$1] = allowed[$1, $1] = allowed[$1, "base"] = 1
      next
    }
    FNR == 1 {
      public = FILENAME ~ /^include\//
      folder = folder_of(substr(FILENAME, length("src/") + 1))
      known = public || folder in listed
      if (!known && !told[folder]++) print "src/" folder ": give this folder a row in src/layers.txt"
    }
    known && /^ *# *include *["<]/ {
      split($0, parts, /["<>]/)
      from = folder_of(parts[2])
      if (from ~ /^(absl|oncelog)(\/|$)/ || (/</ && !(from in listed))) next
      if (public ? from ~ /^g(mock|test)$/ : (folder, from) in allowed) next
      print FILENAME ":" FNR ": " (public ? "a public header" : folder) " may not include " parts[2]
    }
  ' src/layers.txt
}

check_folders() {
  local folder files most=30
  for folder in src/*/; do
    [[ -d tests/${folder#src/} ]] || echo "${folder%/}: there is no tests/${folder#src/} for it"
  done
  find src -type f -printf '%h\n' | sort | uniq -c | while read -r files folder; do
    ((files <= most)) || echo "$folder: $files files are more than $most; make subfolders by job"
  done
}

# forbid PATTERN ADVICE reports each match in the files that standard input names, except in
# comments and string literals.
forbid() {
  local skipped='(//.*|"(\\.|[^"\\])*"|\x27\\?.\x27)(*SKIP)(*FAIL)'
  { xargs grep -HnoP "$skipped|$1" || (($? == 123)); } | sed "s|^[^:]*:[0-9]*:|& |; s|$|: $2|"
}

# What goes round os/sync.h is hidden from the simulation's scheduler. The standard guards do not,
# but they hide from clang which locks are held.
check_threading() {
  local standard='\w*mutex|condition_variable\w*|j?thread|this_thread|call_once|once_flag|async'
  standard+='|\w*future|promise|packaged_task|latch|barrier|\w+_semaphore|atomic_\w*(wait|notify)\w*'
  standard+='|lock_guard|(unique|scoped|shared|try)_lock|lock'
  local patterns=(
    "\bstd::($standard)\b"
    '<(thread|condition_variable|future|shared_mutex|semaphore|latch|barrier|threads\.h)>'
    '(\.|->)(wait(_for|_until)?|notify_(one|all))(?=\()'
    '\babsl::(\w*Mutex\w*|CondVar|Notification|Barrier|BlockingCounter|SleepFor|call_once)\b'
    '\b(pthread_(?!atfork)\w+|sem_\w*(wait|post)|(u|nano|clock_nano)?sleep|sched_yield)(?=\()'
    # A requeue of no threads only asks whether a page can be read.
    '\b(SYS|__NR)_futex\w*\b(?!.*FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr)'
  )
  local IFS='|'
  sources src | grep -vE '^src/(kafka/|cli/|harness/threads/|os/sync\.(h|cc)$)' |
    forbid "${patterns[*]}" 'use os/sync.h'
}

check_allocation() {
  sources src | grep -vE '^src/(harness/|base/hash_map\.h$)' |
    forbid 'absl::(Str(Append)?Format|(flat|node)_hash_map(?=<))' \
      'it ends the process when memory runs out; use base/formatted.h or base/hash_map.h'
}

# A broken invariant ends the process, so only this project's own presets may ask for the checks.
check_invariants() {
  local macro=ONCELOG_CHECK_INVARIANTS checking=' dev asan tsan fuzz ' preset
  for preset in $(cmake --list-presets | grep -oP '^ +"\K[^"]+'); do
    if [[ $(cmake --preset "$preset" -N) == *"-D$macro"* ]]; then
      [[ $checking == *" $preset "* ]] || echo "CMakePresets.json: $preset must not define $macro"
    else
      [[ $checking != *" $preset "* ]] || echo "CMakePresets.json: $preset must define $macro"
    fi
  done
  {
    grep -rl "$macro" CMakeLists.txt cmake include || :
    grep -rlE "(# *define +|-D|definitions.*)$macro" src || :
  } | sort | sed "s/$/: only a preset may define $macro, or a host's build would get it/"
}

faults=$(
  set -e
  check_includes
  check_folders
  check_threading
  check_allocation
  check_invariants
)
[[ -z $faults ]] || echo "$faults"
[[ -z $faults ]]
