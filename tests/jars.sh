#!/bin/bash
# usage: jars.sh POM. Prints a Java class path of the dependencies that a pom.xml lists. The first
# call has Maven fetch them into the user's cache, under the name of the pom's folder.
set -euo pipefail

die() {
  echo "jars.sh: $*" >&2
  exit 1
}

pom=$(realpath "$1")
name=$(basename "$(dirname "$pom")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/oncelog
jars=$cache/$name-$(sha256sum <"$pom" | cut -c1-12)

if [[ ! -d $jars ]]; then
  command -v mvn >/dev/null || die "Maven is missing; './dev setup' installs it"
  echo "Fetching $name into $jars" >&2
  mkdir -p "$cache"
  partial=$(mktemp -d "$jars.XXXXXX")
  if ! mvn -B -q -f "$pom" dependency:copy-dependencies -DoutputDirectory="$partial" >&2; then
    rm -rf "$partial"
    die "Maven could not fetch $name"
  fi
  mv -T "$partial" "$jars" 2>/dev/null || rm -rf "$partial" # Another run was quicker.
fi
echo "$jars/*"
