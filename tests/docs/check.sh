#!/bin/bash
# usage: check.sh ROOT. Checks that in ROOT's README.md and docs/, each block of C++ is an excerpt of
# a file that the tests compile, each relative link leads to a file and heading, and titles,
# headings, fences and tables will render.
set -euo pipefail
shopt -s nullglob
cd "$1"

# Reads the sources, then the pages. Lines are compared without their indentation.
check_code() {
  local sources
  mapfile -t sources < <(find examples tests -name '*.cc' -o -name '*.h')
  awk '
    { sub(/^[ \t]+/, "") }
    FILENAME !~ /\.md$/ { source[FILENAME] = source[FILENAME] "\n" $0; next }
    /^```(cpp|c\+\+|cc)$/ { start = FNR; block = ""; next }
    start && /^```$/ {
      found = 0
      for (file in source) if (index(source[file] "\n", block "\n")) found = 1
      if (!found) print FILENAME ":" start ": this code is in no file under examples/ or tests/"
      start = 0
    }
    start { block = block "\n" $0 }
  ' "${sources[@]}" "$@"
}

check_layout() {
  awk '
    function fault(what) { print FILENAME ":" FNR ": " what }
    FNR == 1 && !/^# [^ ]/ { fault("the page does not start with \"# Title\"") }
    /^ *```/ {
      if (!/^ *```[a-z+]*$/) fault("text follows this fence")
      code = !code
    }
    code { next }
    FNR > 1 && /^#+[^# ]/ { fault("this heading lacks a space") }
    !/^ *\||\| *$/ { rows = 0; next }
    !/^ *\|.*\|$/ { fault("this row of a table is not whole"); rows = 0; next }
    {
      gsub(/\\\|/, "")
      cells = gsub(/\|/, "|") - 1
      if (++rows == 1) columns = cells
      if (rows == 2 && !/^ *\|( ?:?-+:? ?\|)+$/) fault("a table needs a rule under its first row")
      if (cells != columns) fault("this row has " cells " cells, not " columns)
    }
    END { if (code) fault("a fence is not closed") }
  ' "$1"
}

prose() { awk '/^ *```/ { code = !code; next } !code' "$1"; }

anchors() {
  prose "$1" | sed -n 's/^#\+ //p' | tr '[:upper:]' '[:lower:]' | tr -cd 'a-z0-9 _\n-' | tr ' ' -
}

check_links() {
  local link file
  prose "$1" | { grep -oP '\]\(\K(?![a-z]+:)[^) ]+(?=\))' || :; } | while read -r link; do
    file=$(dirname "$1")/${link%%#*}
    [[ $link != '#'* ]] || file=$1
    if [[ ! -e $file ]]; then
      echo "$1: the link $link leads to no file"
    elif [[ $link == *'#'* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); then
      echo "$1: the link $link leads to no heading"
    fi
  done
}

faults=$(
  check_code README.md docs/*.md
  for page in README.md docs/*.md; do
    check_layout "$page"
    check_links "$page"
  done
  for page in docs/*.md; do
    grep -qF "($page" README.md || echo "README.md: no link leads to $page"
  done
)
[[ -z $faults ]] || echo "$faults"
[[ -z $faults ]]
