#!/bin/bash
# For the benchmarks that need one sandbox, `name`. It is deleted when they end.
if [[ -z ${INSPAN_BINARY:-} ]]; then
    cargo build --locked --release
    INSPAN_BINARY=${CARGO_TARGET_DIR:-target}/release/inspan
fi
: "${name:?}"
work=$(mktemp -d)
export INSPAN_HOME=$work/state
trap '(($? == 0)) || tail "$work/log"; inspan sandbox delete "$name"; rm -rf "$work"' EXIT

inspan() { "$INSPAN_BINARY" "$@" 2>>"$work/log"; }

# Arguments: the sandbox's settings, the stack, and more lines of the file.
up() {
    printf '%s\n' 'version: 1' "name: $name" "target: {sandbox: {$1}}" "stack: $2" 'tools: {mpi: false, pdsh: false}' "${@:3}" >"$work/cluster.yaml"
    inspan up "$work/cluster.yaml" --yes >/dev/null
}
