#!/bin/sh
# Written by inspan. While the scheduler or a job's folder does not answer, the last figures stand.
metrics=/run/inspan-monitoring/jobs.prom
install -d -m 750 -g prometheus ${metrics%/*}
if timeout -s KILL 50 /usr/bin/python3 -BEsS /etc/inspan/monitoring/collector/collect_jobs.py >$metrics.new; then
    echo 'inspan_scheduler_up 1' >>$metrics.new
else
    { grep -sv '^inspan_scheduler_up ' $metrics; echo 'inspan_scheduler_up 0'; } >$metrics.new
fi
mv $metrics.new $metrics
