#!/bin/sh
# Reports the Ray that a machine runs and, on our head, what its dashboard says.
echo '@@ ray'
grep -hxE 'raylet|gcs_server' /proc/[0-9]*/comm 2>/dev/null | sed 's/^/running=/'
for found in /opt/inspan/ray/lib/python*/site-packages/ray-[0-9]*.dist-info; do
    if [ -d "$found" ]; then echo "version=${found##*/ray-}" | sed 's/\.dist-info$//'; fi
done
path=/etc/inspan/ray/token
if ! grep -qsx '    --head' /etc/inspan/ray/node.sh; then
    :
elif ! token=$(cat $path || [ -r $path ] || [ ! -e $path ] || sudo -n -u "$(stat -c %U $path)" cat $path); then
    printf '@@ system\nscheduler_closed=yes\n'
else
    ask() { echo "@@ $1" && echo "$token" | ray_http 127.0.0.1:8265 /dev/stdin GET "$2"; }
    # A dashboard that hangs is waited for only once.
    ask ray_nodes '/api/v0/nodes?limit=10000&detail=true' && ask ray_jobs /api/jobs/ &&
        ask ray_actors '/api/v0/actors?limit=10000&filter_keys=state&filter_predicates=%21%3D&filter_values=DEAD' &&
        ask ray_usage '/api/cluster_status?format=1'
fi
# Work outlives the dashboard, so each node also tells of its submitted jobs, busy workers and other drivers.
printf '\n@@ ray_traces\n'
if [ -f /etc/inspan/ray/node.sh ] && grep -qsx raylet /proc/[0-9]*/comm; then
    grep -shzoE '^RAY_JOB_CONFIG_JSON_ENV_VAR=.*"job_submission_id": "[^"]+' /proc/[0-9]*/environ | tr '\0' '\n' | sed 's/.*"//'
    grep -shz '^ray::' /proc/[0-9]*/cmdline | tr '\0' '\n' | cut -d' ' -f1 | grep -vE '^ray::(IDLE|DashboardAgent|RuntimeEnvAgent)'
    rays_own='^ray(::|-dashboard)|/site-packages/ray/|^ray\.util\.client|/bin/ray$|import start_api_server'
    grep -slF /_raylet.so /proc/[0-9]*/maps | cut -d/ -f3 | while read -r pid; do
        grep -qszE "$rays_own" "/proc/$pid/cmdline" || echo "process $pid"
    done
fi
