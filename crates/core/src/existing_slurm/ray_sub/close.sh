#!/bin/bash
# Keeps the cluster's other users out of Ray. It runs on each node, since only there is Ray's release known.
# shellcheck disable=SC2154,SC2034 # The parts of ray.sub share their variables.

# Sets `access` to token, certificates or open.
close_ray() {
    local python said version release or_open='or, to let anyone run code as you, write ray.auth: false or set RAY_SUB_OPEN=1'
    unset INSPAN_RAY_GUARD
    export RAY_AUTH_MODE=disabled
    [[ ${RAY_SUB_OPEN:-} != 1 ]] || { access=open && return; }
    mkdir "$RAY_TMPDIR/python" && guard_program >"$RAY_TMPDIR/python/sitecustomize.py"
    export PYTHONPATH=$RAY_TMPDIR/python${PYTHONPATH:+:$PYTHONPATH}
    python=$(python_of_ray)
    # `ray` itself takes seconds to answer.
    said=$(
        export INSPAN_RAY_GUARD=report
        "${python:-false}" -c 'from importlib.metadata import version; print("version", version("ray"))' || ray --version
    ) 8>&- 9<&-
    [[ $said =~ version\ (([0-9]+)\.([0-9]+)[^[:space:]]*) ]] || give_up "\"ray --version\" does not tell Ray's release"
    version=${BASH_REMATCH[1]}
    release=$((BASH_REMATCH[2] * 1000 + BASH_REMATCH[3]))
    # A nightly build of any age calls itself 3.0.0.dev0.
    if ((release >= 2052)) && [[ $version != *dev* ]]; then
        access=token RAY_AUTH_MODE=token
        return
    fi
    local cannot="Ray $version has no token and cannot be closed"
    ((release >= 2044)) || give_up "$cannot; use 2.44 or later, $or_open"
    [[ $said == *guarded* ]] || give_up "$cannot, since its Python ignores PYTHONPATH; use 2.52 or later, $or_open"
    command -v openssl >/dev/null || give_up "$cannot, since there is no openssl; add it, $or_open"
    use_certificates
    certify "$RAY_AUTH_TOKEN_PATH" "${RAY_TLS_CA_CERT%/*}" "IP:$address" "DNS:$name" || give_up 'openssl made no certificate'
    access=certificates
}
