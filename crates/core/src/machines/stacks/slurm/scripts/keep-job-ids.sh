#!/bin/sh
# When Slurm is taken away, notes how far its job ids had come, so that the next one goes on from there.
set -e
spool=/var/spool/inspan-slurm ledger=/var/lib/inspan-ids/last-job
case $ACTION in
    check) [ -e $spool/keeps-job-ids ] ;;
    apply) touch $spool/keeps-job-ids ;;
    undo)
        # The controller may be stopped. Its state begins with a word, a version, a time and the counter.
        state=$spool/controller/job_state
        [ "$(head -c 20 $state 2>/dev/null | tail -c 16)" = PROTOCOL_VERSION ] || exit 0
        install -d -m 755 ${ledger%/*}
        { cat $ledger 2>/dev/null || true; od -An -j31 -N4 -tu4 --endian=big $state | tr -d ' '; } | sort -n | tail -n 1 >$ledger.new
        sync $ledger.new
        mv $ledger.new $ledger
        ;;
esac
