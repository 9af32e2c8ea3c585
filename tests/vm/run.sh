#!/bin/bash
# usage: run.sh BUILD [VOLUME...]. Runs BUILD's tests of real disks in QEMU, on Debian 12's kernel.
# `./dev vm` installs what this needs. The guest has no network, and sees none of the host's files.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# Its name, its type, whether a copy can share a file's blocks, and how to make it. The guest puts
# an overlay on those that are so named.
all_volumes='
ext4_1k       ext4   no   -b 1024
ext4_4k       ext4   no   -b 4096
xfs           xfs    yes  -m reflink=1
xfs_noreflink xfs    no   -m reflink=0
btrfs         btrfs  yes
overlay_ext4  ext4   no   -b 1024
overlay_xfs   xfs    yes  -m reflink=1'
kills=${ONCELOG_VM_KILLS:-2}
patience=${ONCELOG_VM_SECONDS:-1800} # For one boot.
# KVM is faster, but inside another virtual machine it may be offered and then hang.
accelerator=${ONCELOG_VM_ACCEL:-tcg}

here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
shift
debian=$build/vm/debian # The kernel and BusyBox, kept for the next run.
work=$build/vm/run      # Kept until then, for its consoles and disks.

say() { echo "vm: $*" >&2; }

die() {
  say "$@"
  exit 1
}

# Asks the host's Debian mirror for Debian 12's packages, with lists of its own, and installs none.
fetch_debian() {
  local mirror package apt=$work/apt
  # shellcheck disable=SC2016 # These are apt's variables.
  mirror=$(apt-get indextargets --no-release-info --format '$(COMPONENT) $(RELEASE) $(REPO_URI)' |
    awk '$1 == "main" && $2 ~ /^(bookworm|trixie|(old)*stable)$/ && /debian(\.list)?\/?$/ &&
      !found++ { print $3 }')
  mirror=${ONCELOG_VM_MIRROR:-$mirror}
  [[ $mirror ]] || die "apt knows no Debian mirror; set ONCELOG_VM_MIRROR to the address of one"
  mkdir -p "$apt"/{lists/partial,empty}
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" \
    >"$apt/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/empty"
    -o "Dir::State::Lists=$apt/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt"
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" --error-on=any update || die "could not list Debian 12's packages"
  package=$(apt-cache "${options[@]}" show linux-image-cloud-amd64 |
    sed -n 's/^Depends: \(linux-image-[^ ,]*\).*/\1/p')
  say "downloading $package"
  (cd "$apt" && apt-get "${options[@]}" download "$package" busybox-static) ||
    die "could not download $package and busybox-static"
  for package in "$apt"/*.deb; do dpkg-deb -x "$package" "$apt/unpacked"; done
  depmod -b "$apt/unpacked" "$(ls "$apt/unpacked/lib/modules")"
  mv "$apt/unpacked" "$debian"
}

make_initrd() {
  local root=$work/root program module
  mkdir -p "$root"/{bin,dev,proc,sys,tmp,modules,tests}
  cp "$debian/bin/busybox" "$root/bin"
  cp "$here/guest.sh" "$root/init"
  cp "$work/volumes" "$root"
  for program in "$build"/tests/{vm/vm,os/os,crash/crash}_test; do
    strip -o "$root/tests/${program##*/}" "$program"
    ldd "$program" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$root"
  done
  modprobe -d "$debian" -S "$release" -C /dev/null --show-depends -a \
    virtio_pci virtio_blk ext4 xfs btrfs overlay |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$root/modules"
    echo "${module##*/}"
  done >"$root/modules/order"
  (cd "$root" && find . | cpio -o -H newc -R 0:0 --quiet) >"$work/initrd"
}

make_disks() {
  local name type options
  while read -r name type _ options; do
    truncate -s 320M "$work/$name.img" # XFS takes no less than 300 MB.
    # shellcheck disable=SC2086 # It is a list of words.
    "mkfs.$type" -q $options "$work/$name.img" >/dev/null
    disks+=(-drive "file=${work//,/,,}/$name.img,format=raw,if=none,id=$name"
      -device "virtio-blk-pci,drive=$name,serial=$name")
  done <"$work/volumes"
}

kill_guest() {
  [[ $guest ]] || return 0
  kill -KILL "$guest" 2>/dev/null || :
  wait "$guest" 2>/dev/null || :
  guest=
}

# The newest whole line from each log that has said what is durable.
durable() {
  { grep -aoP 'DURABLE_\w+=[0-9,]+(?=;)' "$console" || :; } |
    awk -F= '{ last[$1] = $0 } END { for (name in last) print last[name] }'
}

# boot STEP [VARIABLE=VALUE...]. It kills a guest that works once all its logs have made progress.
boot() {
  local started=$SECONDS ending=FINISHED
  console=$work/console.$((++boots))
  : >"$console"
  qemu-system-x86_64 -nodefaults -machine "accel=$accelerator" -cpu max -smp 2 -m 1G -nic none \
    -display none -no-reboot -serial "file:$console" -kernel "$debian/boot/vmlinuz-$release" \
    -initrd "$work/initrd" -append "console=ttyS0 quiet panic=-1 no_timer_check STEP=$*" \
    "${disks[@]}" </dev/null &
  guest=$!
  while kill -0 "$guest" 2>/dev/null && ((SECONDS - started < patience)); do
    if [[ $1 == work ]] && (($(durable | wc -l) == 2 * $(wc -l <"$work/volumes"))); then
      ending=DURABLE_
      break
    fi
    sleep 0.5
  done
  kill_guest
  tr -d '\r' <"$console" | grep -av DURABLE_ | grep -avE '^(FINISHED|Running main.*|)$' || :
  ! grep -aq 'FAILED' "$console" || die "failed; the guest's console is in $console"
  grep -aq "$ending" "$console" || die "the guest died, or hung for $patience s; see $console"
  say "boot $boots ($1) took $((SECONDS - started)) s"
}

[[ $(uname -m) == x86_64 ]] || die "the guest runs this host's programs, so it needs x86-64"
[[ $kills =~ ^[1-9]$ ]] || die "ONCELOG_VM_KILLS must be from 1 to 9; more would fill the volumes"
rm -rf "$work"
mkdir -p "$work"
for name in "$@"; do
  grep -q "^$name " <<<"$all_volumes" ||
    die "there is no volume '$name'; choose from$(cut -d' ' -f1 <<<"$all_volumes" | tr '\n' ' ')"
done
grep -E "^($(IFS='|' && echo "${*:-\\w+}")) " <<<"$all_volumes" >"$work/volumes"

[[ -d $debian ]] || fetch_debian
release=$(ls "$debian/lib/modules")
say "Linux $release"

disks=() reported=() guest='' boots=0
trap kill_guest EXIT
make_initrd
make_disks
boot test
for ((round = 0; round < kills; ++round)); do
  boot work "${reported[@]}"
  mapfile -t reported < <(durable)
done
boot audit "${reported[@]}"
say "all passed in $SECONDS s"
