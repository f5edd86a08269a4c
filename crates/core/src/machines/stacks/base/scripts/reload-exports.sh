#!/bin/sh
# A server that is not running reads its exports when it starts.
! systemctl -q is-active nfs-server.service || exportfs -ra
