#!/bin/sh
! systemctl -q is-active inspan-mesh.service || systemctl reload inspan-mesh.service
