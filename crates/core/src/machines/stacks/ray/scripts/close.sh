#!/bin/bash
# Before a Ray with no token of its own starts. Argument: the node's address.
close_ray() {
    [[ $(INSPAN_RAY_GUARD=report /opt/inspan/ray/bin/python -c '') == guarded ]] ||
        { echo "Ray's Python does not load its guard. Run \`inspan up\`." && exit 1; }
    (umask 077 && certify "$RAY_AUTH_TOKEN_PATH" "${RAY_TLS_CA_CERT%/*}" "IP:$1") || exit
}
