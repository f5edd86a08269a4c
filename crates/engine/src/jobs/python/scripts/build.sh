#!/bin/bash
# Builds an environment with uv. It follows store.sh.
# shellcheck disable=SC2154 # The parts share their variables.

# Standard input is the line of variables, then an archive, and stays open for as long as the build is wanted.
# The status is 3 if uv refuses. Arguments: those of `identify`, NAME, uv's version, the archive's size, the folder in it
# to start in, and "locked", "unlocked" or a file of requirements.
build() {
    local path=$root/$3 worker watcher status
    # The mirrors of a site are reached directly.
    direct=$({ env | grep ^UV_; cat /etc/uv/uv.toml "${XDG_CONFIG_HOME:-$HOME/.config}/uv/uv.toml"; } 2>/dev/null |
        sed -nE 's|.*https?://([^/@]*@)?([A-Za-z0-9._-]+).*|\2|p' | paste -sd,)
    own_root
    identify "$1" "$2"
    # Every build shares this lock, so whoever has it alone sees only the drafts of builds that were killed.
    exec 8>>"$root/.lock"
    if flock -n 8 2>/dev/null; then discard_drafts; fi
    flock -s 8 2>/dev/null
    draft=$(mktemp -d "$root/.draft-XXXXXX") || exit 1
    trap 'discard "$draft"' EXIT
    trap 'exit 1' HUP INT TERM PIPE
    head -c "$5" | tar -x -m --no-same-owner -C "$draft" || exit 1
    [[ -f $draft/whole ]] || die 'its files did not arrive whole'
    choose_uv "$4"
    if [[ ! -x $uv ]]; then
        gzip -d "$draft/uv.gz" && chmod 755 "$draft/uv" && mv "$draft/uv" "$uv" || exit 1
    fi
    # Each in a process group of its own, which can be ended whole.
    set -m
    build_once "${@:6}" </dev/null &
    worker=$!
    { cat && kill -KILL -- "-$worker"; } >/dev/null 2>&1 8>&- &
    watcher=$!
    set +m
    wait $worker
    status=$?
    disown -a
    kill -KILL -- "-$watcher" 2>/dev/null
    return $status
}

# Where the file system has no locks, each builds and the first to end wins.
build_once() {
    exec 9>>"$root/.lock-${path##*/}"
    flock -n -E 75 9 2>/dev/null
    if (($? == 75)); then echo 'Waiting for another job, which builds the same' >&2 && flock 9; fi
    [[ ! -x $path/bin/python ]] || return 0
    # One whose Python has gone.
    discard "$path"
    (install_packages "$@") 8>&- 9>&- || return 3
    [[ -z ${ray[*]} ]] || add_ray || return 1
    [[ $uv != "$root"/* ]] || ln "$uv" "$draft/built/bin/uv" 2>/dev/null
    touch "$draft/built/pyvenv.cfg"
    mv -T "$draft/built" "$path" 2>/dev/null || [[ -x $path/bin/python ]] || die "$path could not be made"
}

install_packages() {
    local python=() ours=()
    cd "$draft/source/$1" || return
    # On the environments' own file system, so that they share their files.
    export UV_CACHE_DIR=$root/.cache UV_PYTHON_INSTALL_DIR=$root/.python UV_PYTHON_PREFERENCE=system
    # A small image has none, and uv then needs its own.
    if [[ -s /etc/ssl/certs/ca-certificates.crt || -s /etc/pki/tls/certs/ca-bundle.crt ]]; then export UV_SYSTEM_CERTS=1; fi
    [[ -z ${ray[*]} ]] || python=(--python "${ray[1]}")
    eval "$exports"
    unset CONDA_PREFIX UV_NO_SYNC UV_FROZEN UV_LOCKED UV_SYSTEM_PYTHON
    export UV_PROJECT_ENVIRONMENT=$draft/built VIRTUAL_ENV=$draft/built UV_NO_WRAP=1 NO_COLOR=1
    if [[ -n ${INSPAN_RELAY:-} ]]; then
        export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}="$INSPAN_RELAY" {no_proxy,NO_PROXY}="$INSPAN_DIRECT,$direct"
        cat /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "${SSL_CERT_FILE:-}" >>"$draft/trust.pem" 2>/dev/null
        [[ ! -s $draft/trust.pem ]] || export {SSL_CERT_FILE,GIT_SSL_CAINFO}="$draft/trust.pem"
    fi
    case $2 in
        locked | unlocked)
            [[ $2 != locked ]] || ours+=(--locked)
            [[ -z ${ray[*]} ]] || ours+=(--no-install-package ray)
            make_empty && "$uv" sync --no-editable "${python[@]}" "${ours[@]}"
            ;;
        *)
            [[ -z ${ray[*]} ]] || { echo "ray==${ray[0]}" >cluster.txt && ours+=(--constraints cluster.txt); }
            make_empty --no-project && "$uv" pip install --python "$VIRTUAL_ENV" "${ours[@]}" --requirements "$2"
            ;;
    esac
}

# uv chooses the Python, perhaps by a link that only the head has. So it is made once more, on the file itself.
make_empty() {
    "$uv" venv --relocatable "${python[@]}" "$@" "$VIRTUAL_ENV" || return
    python=(--python "$(readlink -f "$VIRTUAL_ENV/bin/python")")
    "$uv" venv --quiet --clear --relocatable "${python[@]}" "$@" "$VIRTUAL_ENV"
}

# The packages of Ray's own Python come after the environment's.
add_ray() {
    local folder
    for folder in "$draft"/built/lib/python*/site-packages; do echo "${ray[3]}" >"$folder/zz-inspan-ray.pth" || return; done
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'exec "$(dirname "$0")/python" -m ray.scripts.scripts "$@"' >"$draft/ray" &&
        chmod 755 "$draft/ray" && mv "$draft/ray" "$draft/built/bin/ray"
}
