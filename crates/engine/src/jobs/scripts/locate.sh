#!/bin/bash
# Chooses, of the folders in its arguments, the first that the nodes seem to share, or else the first that can be made.
nearest() {
    local path=$1
    while [[ ! -d $path ]]; do path=$(dirname "$path"); done
    realpath "$path"
}

# Prints why other nodes would not see FOLDER.
why_unshared() {
    local path type exported
    path=$(nearest "$1")
    type=$(findmnt -n -o FSTYPE --target "$path" 2>/dev/null | tail -n 1)
    type=${type:-$(stat -f -c %T "$path")}
    case $type in
        nfs* | lustre | gpfs | beegfs | ceph* | wekafs | panfs | fuse.* | virtiofs | 9p | cifs | smb* | glusterfs | afs | autofs | dvs | quobyte) return ;;
    esac
    # On a cluster of inspan's, every node has been proved to see this file.
    [[ $path/ != /shared/* || ! -f /shared/hostfile ]] || return 0
    while read -r exported _; do
        [[ $exported != /* || $path/ != "${exported%/}"/* ]] || return 0
    done < <(cat /var/lib/nfs/etab /etc/exports 2>/dev/null)
    echo "it is on a local file system ($type)"
}

# Anyone may make folders in /shared, and its owner could put scripts of his own in place of a job's.
# A new file shows whose this user's are, since a server may give them to nobody.
is_anothers() {
    local probe owner
    [[ -e $1 || -L $1 ]] && owner=$(stat -c %u "$1") && [[ $owner != 0 && $owner != "$EUID" ]] || return
    probe=$(mktemp "${1%/*}/.inspan-XXXXXX" 2>/dev/null) || return 0
    [[ $(stat -c %u "$probe" && rm "$probe") != "$owner" ]]
}

user=$(id -un) chosen='' why=''
for candidate; do
    if [[ $candidate == /shared/inspan-\$USER/* ]] && is_anothers "/shared/inspan-$user"; then
        echo "/shared/inspan-$user belongs to another user, who must rename it" >&2 && exit 1
    fi
    candidate=${candidate//\$USER/$user}
    candidate=$(cd && realpath -ms -- "${candidate/#\~/$HOME}")
    [[ -w $(nearest "$candidate") || $# == 1 ]] || continue
    reason=$(why_unshared "$candidate")
    if [[ -z $chosen || -z $reason ]]; then chosen=$candidate why=$reason; fi
    [[ -n $reason ]] || break
done
[[ -n $chosen ]] || { echo "$user cannot write to any of: $*" >&2 && exit 1; }
printf '%s\n' '@@ folder' "path=$chosen" "existing=$(nearest "$chosen")" "unshared=$why" "home=$HOME" "here=$PWD" "user=$user"
[[ -n $(why_unshared "$PWD") ]] || echo shares_here=yes
