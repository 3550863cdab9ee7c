#!/usr/bin/env bash
# Runs an update through a throwaway one-node Slurm, with workers as jobs, over TLS.
# For a disposable machine: it needs root, Debian's slurm-wlm and munge, and dcolbm[hpc] on the PATH.
set -euo pipefail
# Slurm listens on every interface, so all of this happens in a network of its own.
if [[ ${1:-} != inside ]]; then exec unshare --net --uts "$0" inside; fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # With 127.0.0.1 alone, the resolver offers Slurm no address.
hostname localhost

here=$(cd "$(dirname "$0")" && pwd)
folder=$(mktemp -d)
chmod 755 "$folder"
cd "$folder"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$folder"' EXIT

export SLURM_CONF=$folder/slurm.conf
cat > slurm.conf <<CONF
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$folder/munge.socket
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=all Nodes=localhost Default=YES
CONF
mkdir state spool
mungekey --create --keyfile munge.key
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" 2> munge.log &
daemons+=($!)
sleep 1
slurmctld -D 2> slurmctld.log &
daemons+=($!)
slurmd -D 2> slurmd.log &
daemons+=($!)
timeout 60 bash -c 'until sinfo -h -o %t | grep -q idle; do sleep 1; done' || { tail ./*.log; exit 1; }

dcolbm simulate -o table.tsv
mkdir inbox
mv table.tsv inbox/
cat > project.toml <<TOML
store = "store"
inbox = "inbox"
results = "results"
settle_seconds = 0

[cluster]
kind = "slurm"
workers = 2
memory_limit = "2GB"
jobs = { walltime = "00:10:00", scheduler_options = { host = "127.0.0.1" }, worker_extra_args = ["--host", "127.0.0.1"] }
TOML
timeout 600 sbatch --wait --output update.log "$here/update.sbatch" project.toml || true
cat update.log
grep -h 'Registered to: *tls://' results/.work/logs/*
test -s results/latest/samples.tsv
