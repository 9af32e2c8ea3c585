#!/bin/bash
# usage: apps.sh TOOL BUDGET. The trials of `oncelog check` that take too long for every change:
# each classic bug is caught within a minute, the correct app passes ten times in a row, and a Kafka
# Streams app passes only with exactly_once_v2. BUDGET is for that last check.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
auction=$here/../../examples/auction
tool=$1
budget=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect CODE TITLE ARGUMENT... leaves the time that the check took in SECONDS.
expect() {
  local code=0
  SECONDS=0
  "$tool" check "${@:3}" >"$scratch/out" 2>"$scratch/err" || code=$?
  echo "$2: exit code $code after $SECONDS s. $(head -n 1 "$scratch/out")"
  ((code == $1)) && return
  cat "$scratch/err" "$scratch/out"
  echo "It should have exited with $1."
  exit 1
}

python=(--input bids="$auction/bids.txt" -- /usr/bin/python3 "$auction/auctioneer.py")
for bug in offsets-first offsets-last no-rewind state-in-memory; do
  expect 7 "$bug" "${python[@]}" "$bug"
  ((SECONDS < 60)) || { echo "That is more than a minute." && exit 1; }
done
for round in {1..10}; do expect 0 "correct, round $round" "${python[@]}"; done

jars=$("$here/../jars.sh" "$here/../clients/pom.xml")
javac -cp "$jars" -d "$scratch" "$here/Balances.java"
printf '%s\n' 'ada 10' 'bob 20' 'ada 5' 'cy 7' 'bob 1' 'ada 100' >"$scratch/payments"
streams=(--input payments="$scratch/payments" -- java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$jars:$scratch" Balances '{bootstrap}' '{state}')
expect 7 'Streams, at_least_once' "${streams[@]}" at_least_once
expect 0 'Streams, exactly_once_v2' --budget "$budget" "${streams[@]}" exactly_once_v2
