#!/bin/sh
# Makes `squeue` fail as it does when a busy controller is late, while `sinfo` still answers.
mv /usr/bin/squeue /usr/bin/squeue.real
cat >/usr/bin/squeue <<'END'
#!/bin/sh
echo 'slurm_load_jobs error: Socket timed out on send/recv operation' >&2
exit 1
END
chmod 755 /usr/bin/squeue
