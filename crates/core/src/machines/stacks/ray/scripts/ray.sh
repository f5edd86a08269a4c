#!/bin/sh
# Written by inspan.
exec /opt/inspan/ray/bin/ray "$@"
