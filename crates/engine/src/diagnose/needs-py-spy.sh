#!/bin/sh
[ -x /opt/inspan/py-spy/py-spy ] || [ -x "$1" ] || command -v py-spy >/dev/null || uname -m
