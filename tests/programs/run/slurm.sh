#!/bin/sh
# Runs a command beside a Slurm cluster of two nodes, n1 and n2, that both are this machine.
# Start it as root of new network, UTS, mount and pid namespaces, in a scratch folder: the cluster
# then has only loopback, and ends with this script.
set -eu
PATH=$PATH:/usr/sbin:/sbin
state=$PWD/slurm

hostname localhost
ip link set lo up
# With no other IPv4 address, the resolver refuses to give Slurm even 127.0.0.1.
ip address add 10.77.0.1/32 dev lo
mkdir -m 700 "$state"
head -c 128 /dev/urandom > "$state/munge.key"
chmod 600 "$state/munge.key"
munged --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --log-file "$state/munge.log" --seed-file "$state/munge.seed"

export SLURM_CONF="$state/slurm.conf"
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state
SlurmctldPidFile=$state/controller.pid
SlurmctldLogFile=$state/controller.log
SlurmdSpoolDir=$state/%n
SlurmdPidFile=$state/%n.pid
SlurmdLogFile=$state/%n.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
LaunchParameters=use_interactive_step
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7001-7002] CPUs=16
PartitionName=all Nodes=ALL Default=YES
END
slurmctld
for node in n1 n2; do
    mkdir "$state/$node"
    slurmd -N "$node"
done
until [ "$(sinfo --noheader --states idle --format %D)" = 2 ]; do sleep 0.1; done
"$@"
