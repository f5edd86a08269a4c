#!/bin/sh
# Reports what a machine is, and changes nothing. Only `status` runs it without root.
# Arguments: the login user, and $SSH_CONNECTION.
# Starting programs is most of what `plan` costs, so the shell's own commands are preferred.
login=$1
state=/var/lib/inspan

yes_if() {
    key=$1
    shift
    if "$@" >/dev/null 2>&1; then echo "$key=yes"; fi
}

has() { command -v "$1" >/dev/null; }

file_systems=$(tr '\t\n' '  ' </proc/filesystems)
has_module() { [ "${file_systems#* "$1" }" != "$file_systems" ] || { has modinfo && modinfo "$1"; }; }

is_container() { [ -f /.dockerenv ] || [ -f /run/.containerenv ] || systemd-detect-virt --container; }

# shellcheck disable=SC3045 # Debian's sh has it.
may_lock_memory() (ulimit -l unlimited)

cgroups_writable() {
    # A user namespace is not allowed to restrict devices.
    read -r _ _ users </proc/self/uid_map && [ "$users" = 4294967295 ] || return 1
    if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
        [ -w /sys/fs/cgroup/cgroup.procs ] &&
            grep -w cpuset /sys/fs/cgroup/cgroup.controllers | grep -qw memory
    else
        for controller in cpuset devices freezer memory; do
            [ -w "/sys/fs/cgroup/$controller/tasks" ] || return 1
        done
    fi
}

has_firewall() {
    if has ufw && ufw status | grep -q '^Status: active' || firewall-cmd --state; then return 0; fi
    if has iptables && iptables -S INPUT | grep -qE '^-P INPUT DROP|^-A INPUT -j (DROP|REJECT)'; then return 0; fi
    has nft && nft list ruleset | awk '/hook input/ { input = 1 } /^\t}/ { input = 0 }
        input && (/policy drop/ || /^\t\t(counter [a-z0-9 ]* )?(drop|reject)/) { found = 1 } END { exit !found }'
}

has_wireguard() { [ -d /sys/module/wireguard ] || modinfo wireguard; }

has_rdma() { set -- /sys/class/infiniband/* && [ -e "$1" ]; }

# CAP_NET_ADMIN
may_filter() { [ $((0x$(sed -n 's/^CapEff:\t//p' /proc/self/status) >> 12 & 1)) = 1 ]; }

# What `ip` would say of the addresses or routes, for an image that lacks it. Only those on a link are found.
without_ip() {
    awk -v what="$1" -v own="$(hostname -I)" '
        function number(hex, place, total) {
            for (place = 7; place > 0; place -= 2)
                total = total * 256 + index(digits, substr(hex, place, 1)) * 16 + index(digits, substr(hex, place + 1, 1))
            return total
        }
        BEGIN { digits = "123456789ABCDEF"; count = split(own, addresses, " ") }
        NR > 1 && what == "routes" && $8 == "00000000" { print "default dev " $1 }
        NR > 1 && what == "addresses" && $3 == "00000000" && $8 != "00000000" {
            size = 2 ^ 32 - number($8)
            for (i = 1; i <= count; i++) if (split(addresses[i], part, ".") == 4) {
                offset = ((part[1] * 256 + part[2]) * 256 + part[3]) * 256 + part[4] - number($2)
                if (offset >= 0 && offset < size) printf "0: %s inet %s/%d\n", $1, addresses[i], 32.5 - log(size) / log(2)
            }
        }' /proc/net/route
}

show() {
    echo "@@ $1"
    if [ -f "$2" ]; then cat "$2"; fi
    echo
}

echo '@@ system'
# shellcheck source=/dev/null
(. /etc/os-release && echo "os=$ID-$VERSION_ID")
echo "arch=$(uname -m)"
echo "hostname=$(uname -n)"
read -r boot </proc/sys/kernel/random/boot_id
echo "identity=$boot $(readlink /proc/self/ns/net)"
echo "time=$(date +%s)"
getent passwd "$login" | { IFS=: read -r name _ uid _ _ home _ && echo "login=$name:$uid:$home"; }
echo "ssh_port=${2##* }"
sshd -T 2>/dev/null | sed -n 's/^permitrootlogin /root_login=/p; s/^usepam /use_pam=/p'
sed -n 's/^MemTotal: *\([0-9]*\).*/memory_kib=\1/p' /proc/meminfo
# A Grace Blackwell shows its GPUs' memory as NUMA nodes that have no CPU.
for node in /sys/devices/system/node/node[0-9]*; do
    { [ -f "$node/cpulist" ] && read -r list <"$node/cpulist"; } || continue
    if [ -n "$list" ]; then beside_cpus="${beside_cpus:-} $node/meminfo"; else has_others=yes; fi
done
# shellcheck disable=SC2086
[ -z "${has_others:-}" ] || awk '$3 == "MemTotal:" { sum += $4 } END { printf "cpu_memory_kib=%.0f\n", sum }' $beside_cpus
lscpu -p=CORE,SOCKET | awk -F, '!/^#/ { cpus++; if (!core[$0]++) cores++; if (!socket[$2]++) sockets++ }
    END { print "cpus=" cpus; print "cores=" cores; print "sockets=" sockets }'
if [ -d $state ] && [ ! -x $state ]; then
    state=/var/lib/inspan-public
    echo unprivileged=yes
    if [ -f $state/journal ]; then cat $state/notes; else echo record_closed=yes; fi
fi
yes_if pam_systemd grep -qs '^[^#]*pam_systemd\.so' /etc/pam.d/sshd /etc/pam.d/common-session
yes_if login_confined is_login_confined
yes_if systemd test -d /run/systemd/system
yes_if rebooting test -e /run/inspan-rebooting
yes_if container is_container
yes_if firewall has_firewall
yes_if wireguard has_wireguard
yes_if net_admin may_filter
yes_if rdma has_rdma
echo "kernel=$(uname -r)"
yes_if cgroup_v2 test -f /sys/fs/cgroup/cgroup.controllers
yes_if cgroups_writable cgroups_writable
yes_if memlock_unlimited may_lock_memory
yes_if userns_restricted grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns
yes_if nfs_client has_module nfs
yes_if nfs_server has_module nfsd
if [ -f /etc/cloud/templates/hosts.debian.tmpl ]; then
    yes_if cloud_init_hosts grep -q manage_etc_hosts /etc/hosts
fi
if [ -e /run/inspan.lock ] && ! flock -n -s /run/inspan.lock true; then
    echo "locked_by=$(sed 1q /run/inspan.lock)"
fi

echo '@@ programs'
for program in pdsh exportfs mount.nfs rpcbind munged slurmd slurmctld srun nft wg nvidia-smi slurmdbd mariadbd python3 sudo \
    prometheus prometheus-alertmanager prometheus-node-exporter rsync; do
    if has "$program"; then echo "$program"; fi
done

echo '@@ addresses'
ip -o -4 address show up || without_ip addresses
echo '@@ routes'
ip -4 route show || without_ip routes
echo '@@ interfaces'
for interface in /sys/class/net/*; do echo "${interface##*/}"; done
echo '@@ host_keys'
for key in /etc/ssh/ssh_host_ed25519_key.pub /etc/ssh/ssh_host_ecdsa_key.pub /etc/ssh/ssh_host_rsa_key.pub; do
    if [ -s "$key" ]; then read -r type public _ <"$key"; echo "$type $public"; fi
done

echo '@@ accounts'
awk -F: '{ print $1 "=" $3 }' /etc/passwd
echo '@@ shared'
awk '$2 == "/shared" { type = $3 } END { if (!type) exit 1; print "mount=" type }' /proc/mounts ||
    yes_if has_files test -n "$(ls -A /shared 2>/dev/null)"

show journal $state/journal
show outcome $state/outcome
show roster $state/roster.json
echo '@@ units'
if [ -f $state/journal ]; then
    units=$(awk -F'"' '$8 ~ /^unit:/ && $4 != "applied" { last[substr($8, 6)] = $4 }
        END { for (unit in last) if (last[unit] == "claim") print unit }' $state/journal | sort)
    # shellcheck disable=SC2086
    [ -z "$units" ] || systemctl is-active $units | for unit in $units; do
        read -r activity
        echo "$unit=$activity"
    done
fi
