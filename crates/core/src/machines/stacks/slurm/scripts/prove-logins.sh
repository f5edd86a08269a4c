#!/bin/sh
# Succeeds if logins go into their users' slices, and that of the user ID can open no GPU beyond those of their jobs.
fail() { echo "$1 Correct that, or write \`confine_logins: false\` under \`slurm\`." && exit 1; }
granted() { cat "/run/inspan-login-gpus/$1"/* 2>/dev/null; }

grep -qs '^[^#]*pam_systemd\.so' /etc/pam.d/sshd /etc/pam.d/common-session || fail "sshd's PAM settings lack pam_systemd."
before=$(granted "$1")
# shellcheck disable=SC2016
seen=$(timeout 60 systemd-run --quiet --scope --slice="user-$1.slice" \
    sh -c 'for device in /dev/nvidia[0-9]*; do [ ! -r "$device" ] || echo "$device"; done' 2>&1) || fail "$seen."
for device in $seen; do
    { echo "$before" && granted "$1"; } | grep -qxF "$device" || fail "systemd does not keep a login from $device."
done
