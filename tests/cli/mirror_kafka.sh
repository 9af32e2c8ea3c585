#!/bin/bash
# usage: mirror_kafka.sh ONCELOG CLUSTER_DIR. Mirrors a log to a real broker and back, twice, and
# once with a .properties file as a Windows editor saves it.
set -euo pipefail
oncelog=$1
address=$(<"$2/address")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

topic=cli-mirror-$$
records() { "$oncelog" consume "$1" "$topic" --json | sed 's/"offset":[0-9]*,//'; }
printf '\xef\xbb\xbf# Production\r\nbootstrap.servers = %s\r\n\r\nacks: all' "$address" >client.properties

for round in 1 2; do
  seq 1000 | sed "s/.*/&=$round/" |
    "$oncelog" produce log "$topic" --partitions 3 --key-separator =
  "$oncelog" mirror log "kafka://$address" --name "$topic"
  "$oncelog" mirror kafka:// back --topic "$topic" --config client.properties
  [[ $(records back | wc -l) == $((round * 1000)) ]]
  cmp <(records log) <(records back)
done

echo 'lingre.ms=5' >>typo.properties
code=0
"$oncelog" mirror log "kafka://$address" --config typo.properties 2>message || code=$?
[[ $code == 2 ]]
grep lingre.ms message
