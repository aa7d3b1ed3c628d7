#!/usr/bin/env bash
# Runs a command beside a one-node SLURM with four pretend GPUs, then stops the cluster.
# It lives in private network and mount namespaces, so it cannot meet a real one. Needs root and
# Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
export PATH="$PATH:/usr/sbin:/sbin"

if [ -z "${HORSESHOE_TEST_CLUSTER:-}" ]; then
  for tool in slurmctld slurmd sbatch munged ip; do
    if ! command -v "$tool" >/dev/null || [ "$(id -u)" != 0 ]; then
      echo "The test cluster needs root, and: apt-get install slurmctld slurmd slurm-client munge iproute2" >&2
      exit 1
    fi
  done
  HORSESHOE_TEST_CLUSTER=$(mktemp -d) exec unshare --net --mount "$0" "$@"
fi

dir=$HORSESHOE_TEST_CLUSTER
host=$(hostname -s)
stop() {
  scancel --user=root 2>/dev/null || true
  for pid in "$dir"/*.pid; do kill "$(cat "$pid")" 2>/dev/null || true; done
  sleep 1
  umount /etc/slurm /run 2>/dev/null || true
  rm -rf "$dir"
}
trap stop EXIT

ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, name look-up fails
mkdir "$dir"/{etc,state,spool,run,run/munge}
for n in 0 1 2 3; do mknod "$dir/gpu$n" c 1 3; done
echo "Name=gpu Type=fake-80gb File=$dir/gpu[0-3]" >"$dir/etc/gres.conf"
cat >"$dir/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
KillWait=3
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000 Gres=gpu:fake-80gb:4
PartitionName=cpu Nodes=$host Default=YES MaxTime=600 State=UP
PartitionName=gpu Nodes=$host MaxTime=600 State=UP
CONF
# A job step drops SLURM_CONF, so the config has to sit in the usual place.
mount --bind "$dir/etc" /etc/slurm
mount --bind "$dir/run" /run
head -c 128 /dev/urandom >"$dir/munge.key"
chmod 600 "$dir/munge.key"
munged --force --key-file="$dir/munge.key" --pid-file="$dir/munged.pid" \
  --log-file="$dir/munged.log" --seed-file="$dir/munged.seed" 2>/dev/null
slurmctld
slurmd
for _ in $(seq 60); do
  [ "$(sinfo --noheader --partition=cpu --format=%t)" = idle ] && break
  sleep 0.5
done
"$@"
