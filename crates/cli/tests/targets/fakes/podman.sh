#!/bin/sh
# Stands in for a Podman whose containers are running already. Each is a file in $FAKES/containers with its JSON.
shift
echo "podman $*" >>"$FAKES/ran"
case "$1 $2" in
    'ps --all') echo "[$(cat "$FAKES"/containers/* 2>/dev/null | paste -sd, -)]" ;;
    'network ls' | 'volume ls') ;;
    exec\ *) [ -f "$FAKES/containers/$2" ] && echo 'ssh-ed25519 AAAA' ;;
    kill\ *) echo "podman $*" >>"$FAKES/changes" ;;
    'rm --force')
        shift 3
        for id; do
            rm "$FAKES/containers/$id" || exit 1
            echo "podman rm $id" >>"$FAKES/changes"
        done
        ;;
    *) echo "Error: this stand-in has no \`podman $*\`" >&2 && exit 125 ;;
esac
