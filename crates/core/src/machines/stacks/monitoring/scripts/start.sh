#!/bin/bash
# Written by inspan. Gives a daemon its secrets, and runs it as the user prometheus.
# Arguments: node-exporter, prometheus or alertmanager; its HOST:PORT; for prometheus, the GiB that its history may take.
set -euo pipefail
own=/etc/inspan/monitoring run=/run/inspan-monitoring/$1 kept=/var/lib/inspan-monitoring
umask 027
install -d -m 750 -g prometheus "${run%/*}" "$run"
# The password has 256 random bits, so the cheapest hash will do, and a scrape costs nothing.
admit() { perl -e 'print "  $ARGV[0]: \"", crypt(<STDIN>, q($2b$04$) . "inspan" x 4), "\"\n"' "$1" <"$own/$2"; }
{
    echo basic_auth_users:
    admit inspan token
    [[ $1 != prometheus || ! -f $own/reader-token ]] || admit reader reader-token
} >"$run/web.yml"
flags=("--web.config.file=$run/web.yml" "--web.listen-address=$2" --log.level=warn)
case $1 in
    node-exporter)
        program=prometheus-node-exporter
        # Before 1.5 it has a shorter name.
        [[ $(/usr/bin/$program --help 2>&1) == *web.config.file* ]] || flags[0]=--web.config=$run/web.yml
        flags+=(--web.disable-exporter-metrics --collector.disable-defaults "--collector.textfile.directory=${run%/*}"
            --collector.{textfile,filesystem,diskstats,infiniband,netdev,meminfo,cpu,loadavg}
            '--collector.netdev.device-exclude=^(lo|veth.*|cni.*|cali.*|flannel.*|docker.*|br-.*)$'
            '--collector.filesystem.fs-types-exclude=^(autofs|binfmt_misc|bpf|cgroup2?|configfs|debugfs|dev.*|efivarfs|fusectl|hugetlbfs|iso9660|mqueue|nsfs|nfsd|proc|pstore|ramfs|rpc_pipefs|securityfs|squashfs|sysfs|tracefs)$'
            '--collector.filesystem.mount-points-exclude=^/(dev|etc|proc|run|snap|sys|var/lib/(containerd|containers|docker|kubelet|rancher)/.+)($|/)')
        ;;
    prometheus)
        program=prometheus
        install -m 640 $own/token "$run/token"
        install -d -m 700 -o prometheus $kept/history
        # The account may have another number than when the history began.
        find $kept/history ! -user prometheus -exec chown -h prometheus {} +
        flags+=("--config.file=$own/prometheus.yml" "--storage.tsdb.path=$kept/history"
            --storage.tsdb.retention.time=31d "--storage.tsdb.retention.size=$3GB")
        ;;
    alertmanager)
        program=prometheus-alertmanager
        install -d -m 700 -o prometheus $kept/alerts
        # Before 0.26 it reads no address from a file.
        perl -pe 'BEGIN { $own = shift } s{\x27@(\w+)@\x27}{open my $file, "<", "$own/$1" or die; "\x27" . <$file> =~ s/\x27/\x27\x27/gr . "\x27"}e' \
            $own $own/alertmanager.yml >"$run/alertmanager.yml"
        flags+=("--config.file=$run/alertmanager.yml" "--storage.path=$kept/alerts" --data.retention=8760h --cluster.listen-address=)
        # It would log the address that it fails to reach.
        exec 2> >(exec sed -uE 's,(https?://)[^" ]*,\1***,g' >&2)
        ;;
esac
chgrp -R prometheus "$run"
exec setpriv --reuid=prometheus --regid=prometheus --clear-groups --no-new-privs "/usr/bin/$program" "${flags[@]}"
