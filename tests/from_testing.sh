#!/bin/bash
# usage: from_testing.sh ARGUMENT... Runs apt-get on Debian's testing suite, to download a package
# or its source into the current directory. The system's package lists stay as they are.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial"
apt=(apt-get -qq -o Acquire::Retries=3 -o Dir::Etc::SourceParts=/dev/null -o Dir::Cache="$scratch"
  -o Dir::Etc::SourceList="$scratch/sources" -o Dir::State::Lists="$scratch/lists"
  -o APT::Sandbox::User="$(id -un)")

# shellcheck disable=SC2016 # It is apt's variable.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "from_testing.sh: apt knows no mirror of Debian; run apt-get update" >&2
  exit 1
fi
kind=deb
[[ $1 != source ]] || kind=deb-src
echo "$kind $mirror testing main" >"$scratch/sources"
"${apt[@]}" update
"${apt[@]}" "$@"
