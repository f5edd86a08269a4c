#!/bin/sh
# Builds the sources in ENROOT and PYXIS. An enroot that the machine has already is used as it is.
# Argument: a stamp, which changes with either source and with Slurm's release.
set -e
ours=/opt/inspan/pyxis

remove_enroot() {
    if [ -f $ours/links ]; then xargs -r rm -f <$ours/links; fi
    rm -rf /opt/inspan/enroot $ours/links
}

build_enroot() {
    tar -x -f "$ENROOT" -C "$work/enroot"
    # Against the system's C library, since the bundled one is in submodules.
    make -s -C "$work/enroot" -o deps FORCE_GLIBC=1 DEPS= prefix=/opt/inspan/enroot install setcap
    # The defaults are under /run/user, which a job does not have.
    # shellcheck disable=SC2016
    printf '%s\n' 'ENROOT_RUNTIME_PATH /tmp/enroot-$(id -u)' 'ENROOT_DATA_PATH /var/tmp/enroot-$(id -u)/data' \
        'ENROOT_CACHE_PATH /var/tmp/enroot-$(id -u)/cache' >>/opt/inspan/enroot/etc/enroot/enroot.conf
    for program in /opt/inspan/enroot/bin/*; do
        echo "/usr/local/bin/${program##*/}" >>$ours/links
        ln -s "$program" /usr/local/bin/
    done
}

case $ACTION in
    check) [ "$(cat $ours/.inspan)" = "$1" ] ;;
    apply)
        work=$(mktemp -d)
        trap 'rm -rf "$work"' EXIT
        mkdir -p $ours "$work/enroot" "$work/pyxis"
        remove_enroot
        command -v enroot || build_enroot
        tar -x -f "$PYXIS" -C "$work/pyxis"
        make -s -C "$work/pyxis"
        install -m 644 "$work/pyxis/spank_pyxis.so" $ours/
        echo "$1" >$ours/.inspan
        ;;
    undo)
        remove_enroot
        rm -rf $ours
        rmdir /opt/inspan 2>/dev/null || true
        ;;
esac
