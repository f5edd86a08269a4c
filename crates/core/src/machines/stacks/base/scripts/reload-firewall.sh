#!/bin/sh
! systemctl -q is-active inspan-firewall.service || systemctl reload inspan-firewall.service
