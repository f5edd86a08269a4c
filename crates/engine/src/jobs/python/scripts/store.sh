#!/bin/bash
# Keeps a user's Python environments. Arguments: FOLDER FUNCTION ARGUMENT...
#
# An environment is the folder environments/NAME, which is renamed into place when it is whole. Its `pyvenv.cfg` is
# touched at each use. Beside them are uv's `.cache`, the Pythons that it fetched, uv itself, locks and drafts.
root=$1/environments
shift

die() {
    echo "$*" >&2
    exit 1
}

# Anyone may make folders in /shared, and could have left an environment under this user's name.
# The owners are compared, since a server may give root's files to nobody.
own_root() {
    local folder probe owner
    (umask 077 && mkdir -p "$root") || exit 1
    for folder in "${root%/*}" "$root"; do
        [[ ! -O $folder ]] || continue
        probe=$(mktemp "$folder/.draft-XXXXXX" 2>/dev/null) && owner=$(stat -c %u "$probe") && rm "$probe"
        [[ -n $probe && $owner == "$(stat -Lc %u "$folder")" ]] || die "$folder belongs to another user"
    done
    chmod 700 "$root"
}

# By way of another name, so that nobody finds a part of it.
discard() {
    local bin=$root/.draft-old-$$-$RANDOM
    if mv -T "$1" "$bin" 2>/dev/null; then chmod -R u+w "$bin" 2>/dev/null; rm -rf "$bin"; fi
}

discard_drafts() { for left in "$root"/.draft-*; do discard "$left"; done; }

# Reads the line with the job's variables. Sets `ray` to what describe_ray.py says, if there is a Ray.
# Arguments: the text of describe_ray.py, and Ray's Python, or "any" for that of the login, or nothing.
identify() {
    local candidates=("$2") python
    read -r exports
    exports=$(base64 -d <<<"$exports") ray=()
    if [[ $2 == any ]]; then
        set_up() { local root exports ray && eval "$1" && eval "${SETUP_COMMAND:-}"; }
        set_up "$exports" </dev/null >&2 || die "\`ray.setup\` ended with status $? on the login host"
        set +eu
        python=$(sed -n '1s|^#!\(/[^ ]*/python[0-9.]*\)$|\1|p' "$(command -v ray)" 2>/dev/null)
        candidates=("$python" python python3)
    fi
    for python in "${candidates[@]}"; do
        [[ -z $python || -n ${ray[*]} ]] || readarray -t ray < <(cd / && "$python" -c "$1" 2>/dev/null)
    done
}

# Sets `uv`, which may not be there yet. Argument: its version.
choose_uv() {
    uv=/opt/inspan/uv/uv
    [[ $("$uv" --version 2>/dev/null) == "uv $1"* ]] || uv=$root/.uv-$1-$(uname -m)
}

# Says whether the environment is there, and if not, what building it takes. It is built anew for another system or Ray.
# Arguments: those of `identify`, the digest of the content, uv's version, whether nodes need copies, and HOST/PORT...
look() {
    local name server
    own_root
    identify "$1" "$2"
    name=$({ echo "$3" "${ray[@]}" && uname -m && grep -E '^(VERSION_)?ID=' /etc/os-release; } | sha256sum | cut -c1-16)
    printf '%s\n' '' '@@ environment' "name=$name" "ray=${ray[0]:-}" "arch=$(uname -m)"
    if [[ -x $root/$name/bin/python ]] && touch -c "$root/$name/pyvenv.cfg"; then
        echo ready=yes
        [[ $5 != yes ]] || on_workers lacks "$name"
        return
    fi
    choose_uv "$4"
    [[ ! -x $uv ]] || echo has_uv=yes
    (eval "$exports" && [[ -z ${https_proxy:-}${HTTPS_PROXY:-}${all_proxy:-}${ALL_PROXY:-} ]]) || { echo has_proxy=yes && return; }
    echo '@@ unreachable'
    for server in "${@:6}"; do
        # shellcheck disable=SC2016
        { timeout 3 bash -c ': <>"/dev/tcp/$1"' inspan "$server" 2>/dev/null || echo "$server"; } &
    done
    wait
}

# Prints the names of the environments that it removes.
# Arguments: SECONDS, whether it only pretends, whether nodes have copies, and the paths to keep.
prune() {
    local path kept now removed=()
    [[ -d $root ]] || return 0
    own_root
    now=$(date +%s)
    for path in "$root"/*/pyvenv.cfg; do
        [[ -f $path && $((now - $(stat -c %Y "$path" 2>/dev/null || echo 0))) -ge $1 ]] || continue
        path=${path%/*}
        for kept in "${@:4}"; do [[ ! $kept -ef $path ]] || continue 2; done
        removed+=("${path##*/}")
        echo "${path##*/}"
        [[ $2 == yes ]] || discard "$path"
    done
    [[ $2 != yes ]] || return 0
    [[ $3 != yes || -z ${removed[*]} ]] || on_workers remove_copies "${removed[@]}" >/dev/null
    exec 8>>"$root/.lock"
    flock -n 8 2>/dev/null || return 0
    discard_drafts
    rm -f "$root"/.lock-*
    # The files of an environment are links into the cache, which would keep their room.
    if [[ -n ${removed[*]} ]] || ! compgen -G "$root/*/pyvenv.cfg" >/dev/null; then discard "$root/.cache"; fi
}
