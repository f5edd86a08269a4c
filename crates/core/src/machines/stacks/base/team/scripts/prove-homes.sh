#!/bin/sh
# Succeeds if each USER owns their home and can write there. They look themselves, since root may be squashed.
status=0
for user; do
    home=$(getent passwd "$user" | cut -d: -f6)
    timeout -k 1 30 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups test -O "$home" -a -w "$home" && continue
    status=1
    if owner=$(timeout -k 1 5 stat -L -c '%U (%u)' "$home" 2>/dev/null); then
        echo "$user cannot use $home, which belongs to $owner. If its files are $user's: chown -R $user: $home"
    else
        echo "$user has no home at $home. Mount it, or make it: mkhomedir_helper $user 027"
    fi
done
exit $status
