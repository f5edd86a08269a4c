#!/bin/sh
# Prints SOURCE as a tar archive between two lines of MARKER. A login may print a greeting first, and the second line
# shows that nothing was cut off. What cannot be read is left out and fails the script, as with cp.
# Arguments: SOURCE, MARKER, and the name of the receiver's DRAFT, which a shared disk would show here too.
set -u
unset TAR_OPTIONS
source=$1
if ! said=$(ls -d -- "$source" 2>&1); then
    printf '%s\n' "${said##*: }" >&2
    exit 1
fi
# tar would drop the slash that makes a link stand for its folder.
case $source in */) source=$source. ;; esac
status=0
case $(stat -f -c %T -- "$source" 2>/dev/null) in proc | sysfs)
    # tar believes the sizes of these files, which are made up.
    snapshot=$(mktemp -d) || exit 1
    trap 'chmod -R u+rwx "$snapshot"; rm -rf "$snapshot"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    cp -R -- "$source" "$snapshot/source" || status=1
    source=$snapshot/source
    [ -e "$source" ] || [ -L "$source" ] || exit 1
    ;;
esac
printf '\n%s\n' "$2"
exec 3>&1
# A log that grows meanwhile is no failure, though tar ends with 1.
said=$(tar -cPf - --format=gnu --hard-dereference --no-unquote --exclude="$3" --warning=no-file-changed \
    --warning=no-file-ignored -- "$source" 2>&1 >&3)
[ $? -le 2 ] || exit 1
printf '\n%s\n' "$2"
[ -n "$said" ] || exit $status
printf '%s\n' "$said" >&2
exit 1
