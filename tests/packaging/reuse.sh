#!/bin/bash
# usage: reuse.sh BUILD COMPILER ARGUMENT... A launcher for CMake that compiles nothing, and takes
# each object from the same place in BUILD. Static and shared builds have the same objects.
set -euo pipefail
build=$1
while (($# > 1)); do
  case $1 in
    -o) cp "$build/$2" "$2" ;;
    -MF) : >"$2" ;;
  esac
  shift
done
