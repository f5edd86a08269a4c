#!/bin/sh
(umask 077 && mkdir -p "${1%/*}") && gzip -d >"$1.$$" && chmod 755 "$1.$$" && mv "$1.$$" "$1"
