#!/bin/busybox sh
# shellcheck shell=dash
# The guest's only program. run.sh names its step on the kernel's command line, and reads the lines
# that start with PASSED, FAILED and DURABLE_ from the console.
/bin/busybox --install -s /bin
export PATH=/bin GTEST_BRIEF=1 GTEST_COLOR=no CI=true
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
echo

give_up() {
  echo "FAILED $*"
  poweroff -f
}

while read -r module; do
  # Those for other processors do not load, and a mount fails if one that it needs is lacking.
  insmod "/modules/$module" 2>/dev/null
done </modules/order

# Mounts a volume of the table, and describes it in the environment.
enter() {
  local disk
  disk=$(grep -lx "$1" /sys/block/vd*/serial | cut -d/ -f4)
  export VOLUME="$1" VOLUME_CLONES="$3" TMPDIR="/mnt/$1"
  attach="mount -t $2 /dev/$disk $TMPDIR"
  detach="umount $TMPDIR"
  case $1 in overlay_*)
    attach="$attach && cd $TMPDIR && mkdir -p lower upper work &&
      mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay $TMPDIR"
    detach="$detach && $detach"
    ;;
  esac
  export VOLUME_REMOUNT="$detach && $attach"
  mkdir -p "$TMPDIR"
  sh -c "$attach" || give_up "to mount $1"
}

# run PROGRAM FILTER. It shows the output only of a failure. A filter that selects nothing is one.
run() {
  local output="/tmp/$VOLUME.$1" started passed
  started=$(date +%s)
  if "/tests/$1" --gtest_filter="$2" >"$output" 2>&1 </dev/null &&
    passed=$(grep -o '\[  PASSED  \] [1-9][^.]*' "$output"); then
    echo "PASSED $VOLUME: $2 (${passed#*] }, $(($(date +%s) - started)) s)"
  else
    cat "$output"
    echo "FAILED $VOLUME: $2"
  fi
}

while read -r name type clones _; do
  enter "$name" "$type" "$clones"
  case ${STEP:?} in
    test)
      run vm_test 'VolumeTest.*'
      run os_test 'PosixTest.*:*/Posix'
      # These are slow, so variants of a volume go without. The one left out brings its own tmpfs.
      case $name in ext4_?k | xfs | btrfs) run crash_test '*RealDiskTest.*-*FullFileSystem*' ;; esac
      sh -c "$detach" || give_up "to unmount $name"
      ;;
    audit | work)
      if env | grep -q '^DURABLE_'; then run vm_test 'KilledGuest.Lost*'; fi
      [ "$STEP" = work ] || continue
      for mode in kPowerLoss kProcessKill; do
        (
          until [ -e /tmp/go ]; do sleep 1; done
          /tests/vm_test --gtest_filter="KilledGuest.Works/$mode"
          give_up "$name: the workers under $mode stopped"
        ) &
      done
      ;;
  esac
done </volumes

touch /tmp/go
wait
echo "FINISHED"
poweroff -f
