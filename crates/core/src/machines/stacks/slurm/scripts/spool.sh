#!/bin/sh
# Folders of our own, so that no state of an earlier Slurm is read or removed.
set -e
spool=/var/spool/inspan-slurm
case $ACTION in
    check) [ -d $spool/node ] && [ "$(stat -c %U $spool/controller 2>/dev/null)" = slurm ] ;;
    apply)
        # SchedMD's own packages make no user. This is the id that Debian gives it.
        id slurm >/dev/null 2>&1 || useradd --system --uid 64030 --user-group --home-dir /nonexistent --shell /usr/sbin/nologin slurm
        install -d -m 755 $spool $spool/node
        install -d -m 700 -o slurm -g slurm $spool/controller
        ;;
    undo) rm -rf $spool ;;
esac
