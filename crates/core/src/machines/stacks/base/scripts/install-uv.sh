#!/bin/sh
# Unpacks PACKED_UV, if it could be had, and links the programs that a login lacks. Argument: uv's version.
set -e
prefix=/opt/inspan/uv bin=/usr/local/bin

# By the system's profile, where images add their own folders.
login_has() {
    # shellcheck disable=SC2016
    timeout 20 env -i HOME=/nonexistent PATH=$bin:/usr/bin:/bin bash -lc 'command -v "$1"' inspan "$1" </dev/null >/dev/null 2>&1
}

case $ACTION in
    check) [ "$(cat $prefix/version)" = "$1" ] ;;
    apply)
        mkdir -p $prefix $bin
        chmod 755 /opt/inspan $prefix
        if [ -n "${PACKED_UV:-}" ]; then
            gzip -d <"$PACKED_UV" >$prefix/draft && chmod 755 $prefix/draft && mv $prefix/draft $prefix/uv
            printf '%s\n' '#!/bin/sh' "exec $prefix/uv tool uvx \"\$@\"" >$prefix/uvx
            chmod 755 $prefix/uvx
        fi
        if python=$(command -v python3); then ln -sfn "$python" $prefix/python; fi
        for name in python uv uvx; do
            if [ -x $prefix/$name ] && [ ! -e $bin/$name ] && [ ! -L $bin/$name ] && ! login_has $name; then
                ln -s $prefix/$name $bin/$name
            fi
        done
        echo "$1" >$prefix/version
        ;;
    undo)
        for name in python uv uvx; do
            if [ "$(readlink $bin/$name)" = $prefix/$name ]; then rm $bin/$name; fi
        done
        rm -rf $prefix && { rmdir /opt/inspan 2>/dev/null || true; }
        ;;
esac
