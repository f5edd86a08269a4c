#!/bin/bash
# promtool.sh APT_SCRIPT: Prometheus's tool for rules, from Debian 12.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
SUITE=bookworm
# shellcheck source=apt.sh
. "$1"
unpack root prometheus
mv root/usr/bin/promtool .
rm -rf apt root
