#!/bin/sh
# Open connections survive a reload, and a configuration that sshd refuses is never loaded.
sshd -t && systemctl try-reload-or-restart ssh.service
