#!/bin/sh
# The receiving half of a copy, on a node or on the operator's machine, which may be a Mac. It unpacks its input into a
# draft, and touches the destination only once the last entry, `whole`, has come. The real cp then decides what goes where.
# Arguments: DESTINATION, the source's NAME or "." for a folder's contents, and the name of the DRAFT.
set -u
unset TAR_OPTIONS
case $1 in /*) destination=$1 ;; *) destination=$PWD/$1 ;; esac
name=$2
fail() { printf '%s\n' "$1" >&2; exit 1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }

target=$destination
[ ! -d "$destination" ] || target=${destination%/}/$name
# The draft belongs on the target's disk.
if [ -d "$target" ] && [ ! -L "$target" ]; then
    folder=$target
elif [ -f "$target" ]; then
    folder=$(readlink -f "$target" 2>/dev/null || printf '%s' "$target") && folder=${folder%/*}/
elif exists "$target"; then
    folder=${TMPDIR:-/var/tmp}
else
    # The dot keeps a line feed at the end of a name.
    folder=$(dirname "$target" && echo .) && folder=${folder%??}
fi

draft=$folder/$3
discard() { rm -rf "$draft" 2>/dev/null || { chmod -R u+rwx "$draft" && rm -rf "$draft"; }; }
trap 'trap "" HUP INT PIPE TERM; discard' EXIT
trap 'exit 1' HUP INT PIPE TERM
if ! said=$(mkdir -m 700 "$draft" 2>&1); then
    # A file may be writable in a folder that is not.
    exists "$target" || fail "${said##*: }"
    draft=${TMPDIR:-/var/tmp}/$3
    mkdir -m 700 "$draft" || exit 1
fi
cd -P "$draft" && draft=$PWD || exit 1
tar -xmf - --no-same-owner --no-same-permissions || exit 1
[ -e whole ] || fail 'the transfer was cut off, and nothing was changed'
[ ! -s sticky ] || xargs -0 chmod +t <sticky || exit 1
[ ! -s read-only ] || xargs -0 chmod u-w <read-only || exit 1

# Existing files are written in place, to keep their owners and hard links, so nothing may stop that halfway.
# Only the wait for a FIFO's reader may be broken off.
[ -p "$target" ] || trap '' HUP INT PIPE TERM
cd tree || exit 1
source=./$name
[ "$name" != . ] || source=./contents/.
if ! exists "$target"; then
    mv "${source%/.}" "$target" 2>/dev/null && exit 0
elif [ -d "$target" ] || [ -f "$target" ]; then
    free=$(df -Pk "$target" 2>/dev/null | awk 'NR == 2 && $2 > 0 { print $4 }')
    needed=$(du -sk "$source" | awk 'NR == 1 { print $1 }')
    if [ -n "$free" ] && [ "$needed" -gt "$free" ]; then
        replaced=$(if [ -d "$target" ]; then
            cd "$source" && find . -type f -exec sh -c 'cd "$0" && du -k "$@"' "$target" {} +
        else du -kL "$target"; fi 2>/dev/null | awk '{ sum += $1 } END { printf "%.0f", sum }')
        [ $((needed - replaced)) -le "$free" ] || fail 'No space left on device; nothing was changed'
    fi
fi
cp -R "$source" "$destination"
