#!/bin/bash
# Runs Apache Kafka, at the version in pom.xml, on loopback. Needs Java 17 and Maven.
set -euo pipefail

usage() {
  cat >&2 <<'END'
usage: cluster.sh up [NODES]       start a new cluster of 1 to 9 nodes; print its address last
       cluster.sh down             stop it and delete its data
       cluster.sh kill NODE...     end nodes with SIGKILL; they count from 1
       cluster.sh restart NODE...  start them again, on their data and ports
       cluster.sh pause NODE...    freeze nodes, with their connections open
       cluster.sh resume NODE...   let them go on
       cluster.sh classpath        print the Java class path of the broker and its client

ONCELOG_KAFKA_DIR     the cluster's directory, one for each cluster (default: build/kafka)
ONCELOG_KAFKA_JVM     flags for the JVM, in place of those for a quick start and little load
ONCELOG_KAFKA_OWNER   a process id: the cluster goes down when that process ends
ONCELOG_KAFKA_SECRET  adds a SASL_SSL listener, where user "oncelog" has this password by PLAIN and
                      SCRAM-SHA-256; its address and certificate are secure-address and ca.pem in
                      the directory, and it takes clients' certificates that lead to that one
ONCELOG_KAFKA_RELAY   a port on loopback: node 1 is the only controller, and the others reach it
                      through that port; its own address is controller-address in the directory
ONCELOG_KAFKA_EXTRA   lines to add to each node's server.properties
END
  exit 2
}

here=$(dirname "$(realpath "$0")")
dir=$(realpath -m "${ONCELOG_KAFKA_DIR:-$here/../../build/kafka}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/oncelog
read -ra jvm <<<"${ONCELOG_KAFKA_JVM:--Xms128m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"

die() {
  echo "cluster.sh: $*" >&2
  exit 1
}

classpath() { "$here/../jars.sh" "$here/pom.xml"; }

# Prints the first of 27 unused ports, below those that the kernel hands out. A link to the cluster's
# address keeps other clusters off them, also while its nodes are dead.
claim_ports() {
  local base port used
  mkdir -p "$cache/ports"
  used=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '{ sub(/.*:/, "", $2); print $2 }') || :
  while :; do
    base=$((20000 + RANDOM % 400 * 30))
    [[ -e $cache/ports/$base ]] && continue
    for ((port = base; port < base + 27; ++port)); do
      [[ $used == *$(printf %04X "$port")* ]] && continue 2
    done
    ln -sf "$dir/address" "$cache/ports/$base"
    echo "$base"
    return
  done
}

# addresses FIRST_PORT NODES
addresses() { seq -s, -f '127.0.0.1:%.0f' "$1" $(($1 + $2 - 1)); }

# configure NODE NODES FIRST_PORT
configure() {
  local node=$1 nodes=$2 port=$(($3 + $1 - 1)) voters='' i
  local replicas=$((nodes < 3 ? nodes : 3)) in_sync=$((nodes < 3 ? 1 : 2))
  local listeners=PLAINTEXT://127.0.0.1:$port
  local roles=broker,controller for_controller=,CONTROLLER://127.0.0.1:$((port + 9))
  for ((i = 1; i <= nodes; ++i)); do voters+=${voters:+,}$i@127.0.0.1:$(($3 + 8 + i)); done
  if [[ -n ${ONCELOG_KAFKA_RELAY:-} ]]; then
    voters=${voters%%,*}
    ((node == 1)) || voters=1@127.0.0.1:$ONCELOG_KAFKA_RELAY roles=broker for_controller=''
  fi
  if [[ -n ${ONCELOG_KAFKA_SECRET:-} ]]; then
    listeners+=,SASL_SSL://127.0.0.1:$((port + 18))
    cat <<END
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required \
user_oncelog="$ONCELOG_KAFKA_SECRET";
ssl.keystore.type=PKCS12
ssl.keystore.location=$dir/broker.p12
ssl.keystore.password=$ONCELOG_KAFKA_SECRET
listener.name.sasl_ssl.ssl.client.auth=requested
ssl.truststore.type=PEM
ssl.truststore.location=$dir/ca.pem
END
  fi
  cat <<END
process.roles=$roles
node.id=$node
log.dirs=$dir/$node/data
listeners=$listeners$for_controller
advertised.listeners=$listeners
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
controller.quorum.voters=$voters
default.replication.factor=$replicas
min.insync.replicas=$in_sync
offsets.topic.replication.factor=$replicas
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=$in_sync
# Few partitions, threads and buffers.
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
num.network.threads=1
num.io.threads=2
background.threads=2
group.coordinator.threads=1
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
# Short waits, so that failures and timeouts are noticed in seconds.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
group.initial.rebalance.delay.ms=0
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
${ONCELOG_KAFKA_EXTRA:-}
END
}

make_certificate() {
  local store=(-keystore "$dir/broker.p12" -storepass:env ONCELOG_KAFKA_SECRET -alias broker)
  keytool -genkeypair "${store[@]}" -keyalg EC -dname CN=127.0.0.1 -ext san=ip:127.0.0.1 -ext bc:c
  keytool -exportcert "${store[@]}" -rfc -file "$dir/ca.pem"
}

# Prints the node's process id if it is running. The id alone could be another program's by now.
pid_of() {
  local pid
  pid=$(cat "$dir/$1/pid" 2>/dev/null) &&
    grep -qzxF "$dir/$1/server.properties" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

kill_nodes() {
  local node pid
  for node; do
    pid=$(pid_of "$node") || continue
    kill -KILL "$pid" 2>/dev/null || :
    # Its ports and locks are free only once its last thread is gone.
    while compgen -G "/proc/$pid/task/*/fd/*" >/dev/null; do sleep 0.05; done
  done
}

# signal_nodes SIGNAL NODE...
signal_nodes() {
  local node
  for node in "${@:2}"; do kill "-$1" "$(pid_of "$node")"; done
}

# Returns once all the nodes serve clients, or fails as soon as one has died.
start_nodes() {
  local node deadline=$((SECONDS + 300))
  for node; do
    pid_of "$node" >/dev/null && continue
    : >"$dir/$node/log"
    setsid java "${jvm[@]}" -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -cp "$(classpath)" \
      -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
      -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
      kafka.Kafka "$dir/$node/server.properties" </dev/null >>"$dir/$node/log" 2>&1 &
    echo $! >"$dir/$node/pid"
    disown
  done
  until [[ -z $(for node; do grep -L 'Kafka Server started' "$dir/$node/log"; done) ]]; do
    sleep 0.3
    for node; do
      # Not pid_of: a process that has had no processor time yet has not become Java.
      kill -0 "$(<"$dir/$node/pid")" 2>/dev/null && ((SECONDS < deadline)) && continue
      echo "cluster.sh: node $node did not start:" >&2
      grep -v '^\s' "$dir/$node/log" | tail -n 10 >&2
      return 1
    done
  done
}

down() {
  [[ -f $dir/address ]] || return 0
  kill_nodes {1..9}
  rm -f "$cache/ports/$(sed 's/,.*//; s/.*://' "$dir/address")" 2>/dev/null || :
  rm -rf "${dir:?}"/{[1-9],address,controller-address,secure-address,broker.p12,ca.pem}
  rmdir "$dir" 2>/dev/null || :
}

create() {
  local nodes=$1 base id node users=()
  id=A$(tr -d - </proc/sys/kernel/random/uuid | cut -c1-20)A
  mkdir -p "$dir"
  [[ -z $(ls -A "$dir") ]] || die "$dir is not empty; set ONCELOG_KAFKA_DIR to a new directory"
  base=$(claim_ports)
  addresses "$base" "$nodes" >"$dir/address"
  addresses $((base + 9)) 1 >"$dir/controller-address"
  if [[ -n ${ONCELOG_KAFKA_SECRET:-} ]]; then
    addresses $((base + 18)) "$nodes" >"$dir/secure-address"
    make_certificate 2>/dev/null || die "keytool could not make a certificate"
    users=(--add-scram "SCRAM-SHA-256=[name=oncelog,password=$ONCELOG_KAFKA_SECRET]")
  fi
  for ((node = 1; node <= nodes; ++node)); do
    mkdir "$dir/$node"
    configure "$node" "$nodes" "$base" >"$dir/$node/server.properties"
    java "${jvm[@]}" -cp "$(classpath)" kafka.tools.StorageTool format -t "$id" "${users[@]}" \
      -c "$dir/$node/server.properties" >"$dir/$node/format.log" 2>&1 ||
      die "could not format node $node: $(head -n 5 "$dir/$node/format.log")"
  done
}

up() {
  local nodes=${1:-1} attempt all
  [[ $nodes == [1-9] ]] || usage
  command -v java >/dev/null || die "Java is missing; './dev kafka up' installs it"
  mapfile -t all < <(seq "$nodes")
  if pid_of 1 >/dev/null; then
    [[ -d $dir/$nodes && ! -d $dir/$((nodes + 1)) ]] ||
      die "a cluster of another size runs in $dir; take it down first"
    start_nodes "${all[@]}"
    cat "$dir/address"
    return
  fi
  classpath >/dev/null # It fails here if the jars cannot be fetched.
  trap down EXIT
  if [[ -n ${ONCELOG_KAFKA_OWNER:-} ]]; then
    # shellcheck disable=SC2016
    setsid -f bash -c 'tail --pid="$1" -f /dev/null; "$2" down' - "$ONCELOG_KAFKA_OWNER" \
      "$here/cluster.sh" </dev/null >/dev/null 2>&1
  fi
  # A port can be taken between the choice and the start.
  for attempt in 1 2 3; do
    down
    create "$nodes"
    start_nodes "${all[@]}" && break
    ((attempt < 3)) || die "the cluster did not start"
  done
  trap - EXIT
  cat "$dir/address"
}

check_nodes() {
  local node
  (($# > 0)) || usage
  for node; do [[ $node == [1-9] && -d $dir/$node ]] || die "there is no node $node in $dir"; done
}

command=${1:-}
shift || usage
case $command in
  up) up "$@" ;;
  down) down ;;
  kill) check_nodes "$@" && kill_nodes "$@" ;;
  restart) check_nodes "$@" && start_nodes "$@" ;;
  pause) check_nodes "$@" && signal_nodes STOP "$@" ;;
  resume) check_nodes "$@" && signal_nodes CONT "$@" ;;
  classpath) classpath ;;
  *) usage ;;
esac
