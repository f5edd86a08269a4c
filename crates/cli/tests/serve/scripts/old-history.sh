#!/bin/sh
# PASSWORD HASH: on a node that has the packages, serves /tmp/history.txt where and as `monitoring` would.
set -eu
mkdir -p /etc/inspan/monitoring /srv/history
cd /srv/history
printf '%s\n' "$1" >/etc/inspan/monitoring/login-token
printf 'basic_auth_users: {inspan: "%s"}\n' "$2" >web.yml
echo '{}' >prometheus.yml
echo '{route: {receiver: nobody}, receivers: [{name: nobody}]}' >alertmanager.yml
promtool tsdb create-blocks-from openmetrics --quiet --max-block-duration=500h /tmp/history.txt data
systemd-run --quiet --same-dir --unit history prometheus --config.file prometheus.yml --storage.tsdb.path data \
    --web.config.file web.yml --web.listen-address 127.0.0.1:6390
systemd-run --quiet --same-dir --unit alerts prometheus-alertmanager --config.file alertmanager.yml --storage.path alerts \
    --web.config.file web.yml --web.listen-address 127.0.0.1:6391 --cluster.listen-address=
