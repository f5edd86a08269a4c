#!/bin/bash
# Unpacks sets of Debian 12's packages into trees, which become image layers and the node's programs. No package script
# runs, and apt keeps its state here, so this machine's own packages play no part.
set -euo pipefail
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
mkdir -p apt/{lists,archives}/partial apt/none
: >apt/status
echo "deb [signed-by=$keyring] http://deb.debian.org/debian bookworm main" >apt/sources.list
apt=(apt-get -qq -o "Dir::State=$PWD/apt" -o "Dir::State::status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt"
    -o Dir::Cache::pkgcache=index.bin -o "Dir::Etc::sourcelist=$PWD/apt/sources.list" -o "Dir::Etc::sourceparts=$PWD/apt/none"
    -o "Dir::Etc::preferencesparts=$PWD/apt/none" -o Acquire::Languages=none -o Acquire::Retries=3 -o Acquire::GzipIndexes=false
    -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false -o APT::Sandbox::User=root -o APT::Install-Recommends=false)
"${apt[@]}" update --error-on=any

# closure PACKAGE...: these and what they depend on, less what only their scripts need.
closure() {
    "${apt[@]}" --simulate install "$@" |
        awk '$1 == "Inst" && $2 !~ /^(dpkg|debconf|ucf|adduser|passwd|usrmerge|perl$|perl-mod|libperl|libpam-mod)|-perl$/ { print $2 }' | sort
}

# unpack TREE PACKAGE...: exactly these, with /usr merged.
unpack() {
    local tree=$1 folder package
    for folder in bin sbin lib lib64; do
        mkdir -p "$tree/usr/$folder" && ln -s usr/$folder "$tree/$folder"
    done
    mkdir "apt/$tree" && (cd "apt/$tree" && "${apt[@]}" download "${@:2}")
    for package in "apt/$tree"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$tree" \
            --exclude=./usr/share/{doc,man,info,locale,lintian} --exclude='./usr/lib/*/gconv'
    done
}

# layer TREE 'BELOW' 'WANTED': both are lists from `closure`.
layer() {
    local added
    mapfile -t added < <(comm -13 <(echo "$2") <(echo "$3"))
    unpack "$1" "${added[@]}"
}

shell=(base-files base-passwd bash dash coreutils tar gzip grep sed mawk findutils diffutils debianutils hostname util-linux
    procps iproute2 libc-bin netbase perl-base socat)
# Side by side, since much of the time is spent waiting for one small download after another.
jobs=()
base=$(closure "${shell[@]}")
layer base '' "$base" & jobs+=($!)
layer slurm "$base" "$(closure "${shell[@]}" slurmctld slurmd slurm-client munge)" & jobs+=($!)
python=$(closure "${shell[@]}" python3 libstdc++6)
layer python "$base" "$python" & jobs+=($!)
layer grpc "$python" "$(closure "${shell[@]}" python3 libstdc++6 python3-grpcio)" & jobs+=($!)
layer tokenless "$python" "$(closure "${shell[@]}" python3 libstdc++6 openssl wget)" & jobs+=($!)
unpack node mount openssl libseccomp2 & jobs+=($!)
# The rest of what these need is on every Debian 12 machine.
unpack runtime containerd runc containernetworking-plugins catatonit zstd socat libwrap0 jq libjq1 libonig5 \
    iptables libxtables12 libnftnl11 libmnl0 libnetfilter-conntrack3 libnfnetlink0 & jobs+=($!)
for job in "${jobs[@]}"; do wait "$job"; done
rm -rf apt

# What the packages' own scripts would have done.
cp base/usr/share/base-passwd/passwd.master base/etc/passwd
cp base/usr/share/base-passwd/group.master base/etc/group
cp base/usr/share/base-files/profile base/etc/
cp base/usr/share/libc-bin/nsswitch.conf base/etc/
ln -s mawk base/usr/bin/awk
ln -s which.debianutils base/usr/bin/which
rm -rf base/var/run && ln -s /run base/var/run
ln -s python3 python/usr/bin/python
for daemon in slurmctld slurmd slurmstepd; do
    ln -s $daemon-wlm slurm/usr/sbin/$daemon
done
# Their library is not here, so they would only log errors.
rm slurm/usr/lib/*/slurm-wlm/mpi_pmix*.so
