#!/usr/bin/env bash
# Turns fresh namespaces into a private test host, then runs a command on it. main.ts starts this as their PID 1, so
# when it ends, the kernel ends every process on the host and drops its mounts and its network.
#
# Usage: host.sh SCRATCH SECONDS VISIBLE_FOLDER... -- COMMAND...
set -euo pipefail

if [ $$ != 1 ]; then
  echo "host.sh changes mounts, so it runs only in namespaces of its own. Use npm run test:cluster." >&2
  exit 1
fi
trap 'echo "This machine refused a step of setting up the test host: $BASH_COMMAND" >&2' ERR

scratch=$1 seconds=$2
shift 2
checkout=$PWD

# Without "bind", this would make the file system itself read-only, for the whole machine.
read_only() { mount -o remount,bind,ro "$1"; }

# Files. Only the scratch folder can be written, through private copies of the folders that a node writes to.
mount --bind "$scratch" "$scratch"
private=(/run /opt /var/lib /var/log /dev/shm /tmp)
for folder in "${private[@]}"; do mkdir -p "$scratch/root$folder"; done
chmod 1777 "$scratch/root/tmp" "$scratch/root/dev/shm"

# The checkout and the cache may lie under one of those, so they are mounted into the copies too.
while [ "$1" != -- ]; do
  mount --bind "$1" "$1"
  read_only "$1"
  mkdir -p "$scratch/root$1"
  mount --bind "$1" "$scratch/root$1"
  shift
done
shift

mkdir "$scratch/etc" "$scratch/etc-work"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$scratch/etc,workdir=$scratch/etc-work" /etc
rm -f /etc/hosts /etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
touch /etc/resolv.conf

# Kernel settings. The kubelet insists on these six, so it is shown plain files and the real ones stay as they are.
mount -t proc proc /proc
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
read_only /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p "$scratch")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --bind /dev/null /dev/kmsg

# Cgroups. Mounted again in this cgroup namespace, each hierarchy shows the host's own cgroup as its root.
hierarchies=$(findmnt --raw --noheadings --types cgroup --output TARGET,FS-OPTIONS)
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r target options; do
  mkdir "$target"
  mount -t cgroup -o "$options" cgroup "$target"
done <<<"$hierarchies"

# The scratch folder may itself be hidden on the way, so it is reached as the working directory.
cd "$scratch/root"
for folder in "${private[@]}"; do mount --no-canonicalize --rbind ".$folder" "$folder"; done
cd "$checkout"
read_only /
mount --make-rshared /

# Network. Both ends of the pair stay inside, and there is no default route, so no packet can leave.
hostname node
ip link set lo up
ip link add node0 type veth peer name node1
ip address add "$NODE_ADDRESS/32" dev node0
ip link set node0 up
ip link set node1 up
ip route add "$SERVICE_RANGE" dev node0

trap - ERR
status=0
timeout --signal=KILL "$seconds" "$@" || status=$?
if [ $status = 137 ]; then echo "The test host was stopped: it ran out of memory, or of its $seconds seconds." >&2; fi
exit $status
