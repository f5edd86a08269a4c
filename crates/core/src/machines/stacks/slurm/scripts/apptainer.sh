#!/bin/sh
# Written by inspan. Apptainer finds its helpers on the path.
PATH=$PATH:/opt/inspan/apptainer/bin exec /opt/inspan/apptainer/bin/apptainer "$@"
