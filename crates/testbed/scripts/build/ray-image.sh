#!/bin/bash
# ray-image.sh ARCHIVE_SCRIPT DEBIAN TOOLS: Debian's Python with the Ray of $VARIANT from PyPI.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
# shellcheck source=archive.sh
. "$1"
version=$VARIANT
packages=root/usr/local/lib/python3.11/dist-packages

mkdir root && cp -a "$2"/{base,python}/. root/
[[ $version == 2.59.0 ]] || cp -a "$2/tokenless/." root/
"$3/conda/bin/uv" pip install --quiet --no-config --system-certs --no-cache --no-python-downloads --python python3 \
    --python-version 3.11 --python-platform x86_64-manylinux_2_36 --only-binary :all: --target $packages "ray[default]==$version"
mv $packages/bin root/usr/local/
sed -i '1s|^#!.*python.*|#!/usr/bin/python3|' root/usr/local/bin/ray
# Each node copies the image at every start, so what no test uses is left out.
rm -rf $packages/ray/{jars,cpp,rllib} root/usr/local/bin/py-spy
# Compiled once here instead of in every pod. Importing starts nothing, and there is no network.
modules=(ray.scripts.scripts ray.util.state ray.dashboard.{head,agent,modules.job.job_head,modules.reporter.reporter_agent})
touch root/dev/urandom
unshare --net --mount sh -c 'mount --bind /dev/urandom root/dev/urandom && exec chroot root "$@"' - \
    /usr/bin/python3 -c "$(printf 'import %s\n' "${modules[@]}")"
rm root/dev/urandom
# The first layer is that of the shell image, which every node has.
(cd "$2/base" && find . ! -type d -print0) | (cd root && xargs -0 rm -f)
add_image "docker.io/rayproject/ray:$version" '"Cmd": ["bash"]' "$2/base" root
write_archive
rm -r root
