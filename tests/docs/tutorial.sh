#!/bin/bash
# usage: tutorial.sh PAGE PROGRAMS. Runs the commands of the page's `console` blocks, in a new
# directory that has links to the programs, and fails unless they print what the page shows.
set -euo pipefail
page=$(realpath "$1")
programs=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
find "$programs" -maxdepth 1 -type f -executable -exec ln -s {} . \;

awk '/^```/ { is_shown = $0 == "```console"; next } is_shown' "$page" >shown
grep -q '^\$ ' shown
sed -n 's/^\$ //p' shown | while read -r command; do
  echo "\$ $command"
  bash -c "$command" </dev/null 2>&1 || :
done | diff -u shown -
