#!/bin/sh
# Puts USER in the account `team`, unless they are in another. Their jobs stay in the history. Arguments: CLUSTER USER.
manage() { timeout 60 sacctmgr --immediate --noheader --parsable2 "$@"; }
has() { manage list associations cluster="$cluster" "$@" format=account | grep -q .; }
cluster=$1
case $ACTION in
    check) systemctl -q is-active slurmdbd.service && has user="$2" ;;
    apply)
        set -e
        has account=root || manage add cluster "$cluster"
        has account=team || manage add account team cluster="$cluster"
        manage add user name="$2" account=team cluster="$cluster"
        ;;
    # Refused while a job of theirs runs. The association then stays with the database.
    undo) manage delete user where name="$2" account=team cluster="$cluster" || true ;;
esac
