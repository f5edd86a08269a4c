#!/bin/sh
# Which ids of users and jobs have been given out. /shared may hang, so of a cluster's members only the head looks there.
shared=/shared membership=''
[ ! -f /var/lib/inspan/journal ] || read -r membership </var/lib/inspan/journal
case $membership in '' | *'"node-0"'*) ;; *) shared='' ;; esac
# After one wait, /shared is left alone. Status 1 is for a folder that is not there.
briefly() {
    timeout -k 1 5 "$@" 2>/dev/null || [ $? = 1 ] || { shared='' && echo '@@ owners_unknown'; }
}

echo '@@ homes'
# Users choose these names, so only those that could be an account's are printed.
briefly env LC_ALL=C find -L /home ${shared:+$shared/home} -mindepth 1 -maxdepth 1 -uid +999 ! -name '*[!a-z0-9_.-]*' -printf '%p=%U\n'
echo '@@ user_ids'
[ ! -f /var/lib/inspan-ids/users ] || cat /var/lib/inspan-ids/users
echo '@@ shared_user_ids'
[ -z "$shared" ] || briefly sh -c 'grep -sxE "[a-z0-9_-]+=[0-9]+" /shared/.inspan-user-ids || true'
echo '@@ taken_ids'
awk -F: '$3 >= 2000 { print $3 }' /etc/group
[ -z "$shared" ] || briefly sh -c 'find -H /shared -maxdepth 1 -uid +1999 -printf "%U\n" | sort -u'

echo '@@ job_ids'
if [ -f /var/spool/inspan-slurm/controller/job_state ] && [ -f /etc/slurm/slurm.conf ]; then
    awk -F= 'tolower($1) == "firstjobid" { first = $2 } END { print "first=" (first ? first : 1) }' /etc/slurm/slurm.conf
else
    [ ! -f /var/lib/inspan-ids/last-job ] || cat /var/lib/inspan-ids/last-job
    # shellcheck disable=SC2016
    [ -z "$shared" ] || briefly setpriv --reuid="$1" --regid="$(id -g "$1")" --init-groups --reset-env sh -c \
        'find /shared/inspan-*/*/jobs "$HOME"/inspan/*/jobs -maxdepth 1 -type l ! -name "*[!0-9]*" -printf "%f\n" | sort -n | tail -n 1'
fi
