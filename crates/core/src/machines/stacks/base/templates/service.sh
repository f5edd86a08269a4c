#!/bin/sh
# Written by inspan: a service on a machine with no systemd.
# shellcheck disable=SC1083
user={user} line={line}
exec setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups --reset-env sh -c "cd 2>/dev/null; PATH=\$PATH:/usr/sbin; $line"
