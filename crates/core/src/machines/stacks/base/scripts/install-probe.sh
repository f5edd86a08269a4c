#!/bin/sh
# Unpacks the environment in CONDA, or else installs PyTorch with UV from WHEELS or the index. Argument: INDEX.
set -e
prefix=/opt/inspan/probe
case $ACTION in
    check) [ -f $prefix/.inspan ] ;;
    apply)
        rm -rf $prefix
        mkdir -p $prefix
        if [ -n "${CONDA:-}" ]; then
            tar -x --no-same-owner -f "$CONDA" -C $prefix
        else
            export UV_NO_CONFIG=1 UV_NO_PROGRESS=1 UV_PYTHON_DOWNLOADS=never UV_CACHE_DIR=$prefix/cache
            install "$UV" $prefix/uv
            $prefix/uv venv -q --allow-existing --no-project --python /usr/bin/python3 $prefix
            if [ -n "${WHEELS:-}" ]; then from="--no-index --find-links=$WHEELS"; else from="--system-certs --default-index=$1"; fi
            # shellcheck disable=SC2086
            $prefix/uv pip install -q --python $prefix/bin/python $from torch
            rm -rf $prefix/cache $prefix/uv
        fi
        $prefix/bin/python -W ignore -c 'import torch.distributed'
        touch $prefix/.inspan
        ;;
    undo) rm -rf $prefix && { rmdir /opt/inspan 2>/dev/null || true; } ;;
esac
