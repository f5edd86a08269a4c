#!/bin/sh
# Reports the Slurm that a machine has and, on our head, what the controller says.
any_exists() {
    for path; do
        if [ -e "$path" ]; then return 0; fi
    done
    return 1
}

echo '@@ slurm'
# With no configuration, newer releases would look for one in DNS.
if command -v slurmd >/dev/null; then echo "version=$(SLURM_CONF=/dev/null timeout 10 slurmd -V 2>/dev/null)"; fi
grep -hxE 'slurmd|slurmctld' /proc/[0-9]*/comm 2>/dev/null | sed 's/^/running=/'
for folder in /etc/slurm /etc/slurm-llnl /usr/local/etc /opt/slurm/etc; do
    if [ -f $folder/slurm.conf ]; then echo "configured=$folder/slurm.conf"; fi
done
id -u slurm 2>/dev/null | sed 's/^/uid=/'
if any_exists /usr/lib/*/slurm*/mpi_pmix.so /usr/local/lib/slurm/mpi_pmix.so; then echo pmix_plugin=yes; fi
if any_exists /usr/lib/*/libpmix.so.2; then echo pmix_library=yes; fi
[ ! -L /opt/inspan/slurm ] || readlink /opt/inspan/slurm | sed 's/^slurm-/built=/'
if [ -d /var/lib/mysql/inspan_slurm ]; then
    echo database=yes
    sed 's/^/database_of=/' /var/lib/inspan-ids/accounting-release
fi
# Azure's image forbids the distribution's packages, in favour of its own.
if any_exists /etc/apt/preferences.d/*; then
    grep -qsE '^Package: *slurm\*' /etc/apt/preferences.d/* && echo pinned=yes
fi
if [ -S /run/dbus/system_bus_socket ]; then echo dbus=yes; fi

if [ -f /etc/systemd/system/slurmctld.service.d/inspan.conf ]; then
    echo '@@ slurm_nodes'
    if ! systemctl -q is-active slurmctld.service; then
        echo 'it is not running'
    elif timeout 20 sinfo --noheader --Node --format='%N|%T|%E' 2>&1; then
        echo '@@ slurm_gpus'
        gpus_in_use
        echo '@@ slurm_jobs'
        timeout 20 squeue --noheader --noconvert --all --format='%i|%T|%N|%u|%P|%D|%n' || echo '@@ slurm_jobs_failed'
    fi
fi
# Jobs outlive their controller, so each node also tells of its steps, of the batch jobs that are saved there (until
# some minutes after their end), and of clients that wait for an allocation.
spool=/var/spool/inspan-slurm
echo '@@ slurm_traces'
for path in "$spool"/node/node-*_*.* "$spool"/controller/hash.*/job.*; do
    name=${path##*[/_]}
    if [ -S "$path" ]; then echo "${name%%.*}"; elif [ -d "$path" ]; then echo "${name#job.}"; fi
done | sort -nru
if [ -d $spool ]; then grep -hxE 'srun|salloc' /proc/[0-9]*/comm 2>/dev/null || true; fi
