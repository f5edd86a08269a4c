#!/bin/sh
# In a mount namespace of its own: runs a copy onto FOLDER/x on disks of three sizes, and prints what each leaves.
# The first has no room for the draft, and the second none beside it. Arguments: FOLDER, and the command.
folder=$1
shift
for disk in '200k 1000' '400k 1000' '700k 250000'; do
    mount -t tmpfs -o "size=${disk% *}" none "$folder" || exit 1
    head -c "${disk#* }" /dev/zero >"$folder/x"
    "$@"
    echo "$disk: $? $(ls -A "$folder") $(wc -c <"$folder/x")"
    umount "$folder"
done
