#!/bin/bash
# In an init container of a Ray with no token of its own, after `certify`. Arguments: TOKEN_FILE FOLDER ADDRESS GUARD.
set -e
command -v openssl >/dev/null || { echo 'The image has no openssl. Add it, use Ray 2.52 or later, or write ray.auth: false.' && exit 1; }
# Workers reach the head by its Service, in whatever domain the cluster has.
domain=$(grep -oE '[^ ]+\.svc\.[^ ]+' /etc/resolv.conf | head -n 1)
certify "$1" "$2" "IP:$3" ${domain:+"DNS:*.${domain%.}"}
mkdir -p "$2/python"
printf %s "$4" >"$2/python/sitecustomize.py"
# KubeRay starts Ray from bash. A variable of the pod's could only replace the image's PYTHONPATH.
{
    [[ -z ${BASH_ENV:-} ]] || printf '. %q\n' "$BASH_ENV"
    # shellcheck disable=SC2016
    printf '[[ ${PYTHONPATH:-} == %q* ]] || export PYTHONPATH=%q${PYTHONPATH:+:$PYTHONPATH}\n' "$2/python" "$2/python"
} >"$2/environment"
