#!/bin/sh
# Makes the next reload of sshd return at once, as a real one does, and leave the port closed for five seconds.
mkdir -p /run/systemd/system/ssh.service.d
cat >/run/systemd/system/ssh.service.d/slow.conf <<'END'
[Service]
ExecReload=
ExecReload=/bin/sh -c 'touch /run/reloaded; systemd-run -q sh -c "systemctl stop ssh; sleep 5; systemctl start ssh"'
END
systemctl daemon-reload
