#!/bin/bash
# usage: tool.sh ONCELOG. A script written against release 1.1, which uses all that it added to the
# tool: commands, flags, JSON fields, exit codes and variables.
#
# NEVER EDIT THIS FILE. If it stops passing, a change has broken users' scripts.
# shellcheck disable=all # No later check may ask for an edit.
set -Eeuo pipefail
trap 'echo "line $LINENO failed" >&2' ERR
oncelog=$(realpath "$1")
frozen=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || :; rm -rf "$scratch"' EXIT
cd "$scratch"

# exits CODE ARGUMENT... runs the tool, and leaves its output in `out`.
exits() {
  local code=0
  "$oncelog" "${@:2}" >out || code=$?
  ((code == $1)) || { cat out && echo "${*:2}: exit code $code, not $1" && false; }
}

# holds EXPRESSION is Python, over the JSON in `out` as j.
holds() {
  /usr/bin/python3 -c "import json; j = json.load(open('out')); assert ($1), j"
}

# ---- Lists.
cp -r --no-preserve=mode "$frozen/from_1_0/log" "$frozen/from_1_0/far" .
exits 0 producers log --json
holds "{'producer', 'epoch', 'name', 'transactional_id', 'transaction', 'last_used'} <= set(j[0])"
holds "[(s['topic'], s['partition'], s['sequence']) for p in j if p['name'] == 'till'
        for s in p['next_sequences']] == [('payments', 0, 1000), ('payments', 1, 1000)]"
exits 0 bookmarks far mirror/ --json
holds "[(b['name'], b['bytes'] == len(b['value'])) for b in j] == [('mirror/spool/sums', True)]"
exits 0 stats log --json
holds "{'appends', 'records_appended', 'duplicates_dropped', 'commits', 'aborts', 'syncs',
        'all_syncs_us', 'longest_sync_us', 'written_bytes', 'rewritten_bytes',
        'recovery_dropped_bytes', 'background_errors', 'last_background_error'} <= set(j)"
exits 3 transactions abort log 999999999 --if-open

# ---- The mirror.
exits 0 topics create strict t --compact
echo first | exits 0 produce loose t
exits 2 mirror loose strict
exits 0 mirror loose strict --set-aside refused
grep -q '"value":"first"' refused
exits 0 topics delete loose t
echo k:second | exits 0 produce loose t --key-separator :
exits 1 mirror loose strict
exits 0 mirror loose strict --realign=t
exits 0 mirror loose strict --realign=t=0
exits 0 mirror log far --topic payments
exits 0 mirror log far --topic payments --realign=payments=1000,1000
exits 0 consume strict t
[[ $(<out) == second ]]

# ---- The broker.
mkfifo ready
"$oncelog" broker --topic orders:2 --topic plain --topic table:compact --topic wide:2:compact >ready &
broker=$!
read -r address <ready
[[ $(kcat -b "$address" -L -t orders) == *'"orders" with 2 partitions'* ]]
echo k:v | kcat -b "$address" -P -t table -K :
if echo 'no key' | kcat -b "$address" -P -t table 2>/dev/null; then false; fi
exits 4 broker --port "${address#127.0.0.1:}"
kill $broker
wait $broker

# ---- The check. This app sends first and commits then, so a kill in between doubles a record. Its
# first argument names a finding, which it earns after a restart.
cat >app.py <<'PYTHON'
import os, pathlib, sys
from confluent_kafka import Consumer, Producer
finding, address, state, run = sys.argv[1:]
names = ["KAFKA_BOOTSTRAP_SERVERS", "ONCELOG_STATE_DIR", "ONCELOG_RUN_DIR"]
assert [address, state, run] == [os.environ[name] for name in names]
mark = pathlib.Path(state, "started")
flaw = finding if mark.exists() else None
mark.touch()
assert flaw != "stuck"
if flaw == "verify_failed":
    pathlib.Path(run, "wrong").touch()
link = {"bootstrap.servers": address}
consumer = Consumer(link | {"group.id": "g", "auto.offset.reset": "earliest",
                            "enable.auto.commit": False})
producer = Producer(link)
consumer.subscribe(["in"])
while True:
    record = consumer.poll()
    if record and not record.error():
        if flaw != "lost":
            value = b"other" if flaw == "differs" else record.value()
            producer.produce("out", value, headers={"trace": os.urandom(8)})
        producer.produce("noise", os.urandom(8), key="k")
        producer.flush()
        consumer.commit(record, asynchronous=False)
PYTHON
echo k:a >input

# finds FINDING CODE REPLAY
finds() {
  mkdir "$1" && cd "$1"
  exits "$2" check --input in=../input --key-separator : --topic out:1 --topic noise:compact \
    --ignore-topic noise --ignore-header trace --jobs 3 --patience 10s --replay "$3" --json \
    --reset 'test -n "$KAFKA_BOOTSTRAP_SERVERS" -a -d "$ONCELOG_STATE_DIR"' \
    --verify 'test ! -e "$ONCELOG_RUN_DIR/wrong"' \
    -- /usr/bin/python3 ../app.py "$1" '{bootstrap}' '{state}' '{run}'
  holds "j['finding'] == '$1' and j['replay'] == ('$3' if $2 else None) and j['runs'] > 1
         and j['points'] == j['tried'] == 1 and j['not_reached'] == [] and j['explanation']"
}
checks=()
finds none 0 kill@Produce:out:1 &
checks+=($!)
finds duplicate 7 kill@OffsetCommit:1 &
checks+=($!)
for finding in lost differs stuck verify_failed; do
  finds $finding 7 kill@Produce:out:1 &
  checks+=($!)
done
for check in "${checks[@]}"; do wait "$check"; done

# Here only the flags matter: a JSON result shows that they were taken.
echo '{"value":"a"}' >input
for fault in kill kill-after abort lose-request lose-reply timeout fence rebalance zombie; do
  exits 2 check --input in=input --json-input --skip $fault --budget 1s --json -- false 2>/dev/null
  holds "j['finding'] == 'bad_clean_run'"
done
exits 2 check --input in=input other=input --replay lose-reply@Produce:out:2 --json -- false 2>/dev/null
holds "j['finding'] == 'bad_clean_run'"
