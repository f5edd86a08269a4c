#!/bin/sh
# Installs requirements.txt with UV, from WHEELS or else the index. CONDA, if set, holds the interpreter.
# Arguments: STAMP USER INTERPRETER INDEX.
set -e
prefix=/opt/inspan/ray
release() { basename "$(echo $prefix/lib/python*/site-packages/ray-[0-9]*.dist-info)"; }
case $ACTION in
    check) [ "$(cat $prefix/.inspan)" = "$1 $2" ] && [ -x $prefix/bin/ray ] && [ -x $prefix/bin/python ] ;;
    apply)
        export UV_NO_CONFIG=1 UV_NO_CACHE=1 UV_NO_PROGRESS=1 UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=hardlink
        earlier=$(release)
        mkdir -p /opt/inspan
        # On the environment's own file system, so that files are linked and not copied.
        TMPDIR=$(mktemp -d /opt/inspan/.draft-XXXXXX)
        export TMPDIR
        trap 'rm -rf "$TMPDIR"' EXIT
        if [ -n "${CONDA:-}" ] && [ ! -x "$3" ]; then
            mkdir "$TMPDIR/python"
            tar -x --no-same-owner -f "$CONDA" -C "$TMPDIR/python"
            rm -rf /opt/inspan/python
            mv "$TMPDIR/python" /opt/inspan/python
        fi
        install "$UV" "$TMPDIR/uv"
        # An environment that can stay does, with whatever the user has added to it.
        if [ ! -x $prefix/bin/python ] || [ "$(readlink -f $prefix/bin/python)" != "$(readlink -f "$3")" ]; then
            "$TMPDIR/uv" venv -q --clear --no-project --python "$3" $prefix
        fi
        if [ -n "${WHEELS:-}" ]; then from="--no-index --find-links=$WHEELS"; else from="--system-certs --default-index=$4"; fi
        # shellcheck disable=SC2086
        "$TMPDIR/uv" pip install -q --python $prefix/bin/python $from -r /etc/inspan/ray/requirements.txt
        mv "$TMPDIR/uv" $prefix/bin/uv
        # A raylet of the release that was replaced would crash the new head.
        if [ "$(release)" != "$earlier" ] && systemctl -q is-active inspan-ray.service; then systemctl stop inspan-ray.service; fi
        for folder in "$prefix"/lib/python*/site-packages; do
            # Outside a login shell too, this Python finds the cluster and its token.
            echo 'import os; os.access("/etc/inspan/ray/token", os.R_OK) and' \
                '[__import__("os").environ.setdefault(*line.split("=", 1))' \
                'for line in __import__("pathlib").Path("/etc/inspan/ray/client.env").read_text().split()]' >"$folder/inspan.pth"
        done
        echo "$1 $2" >$prefix/.inspan
        install -d -m 700 -o "$2" /var/lib/inspan-ray
        chown -hR "$2:" $prefix
        ;;
    undo) rm -rf $prefix /opt/inspan/python /var/lib/inspan-ray && { rmdir /opt/inspan 2>/dev/null || true; } ;;
esac
