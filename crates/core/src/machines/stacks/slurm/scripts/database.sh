#!/bin/sh
# The database itself is the user's data, and stays.
case $ACTION in
    check) mariadb -N -e "SHOW GRANTS FOR slurm@localhost" | grep -q inspan_slurm ;;
    apply)
        mariadb -e 'CREATE DATABASE IF NOT EXISTS inspan_slurm;
            CREATE USER IF NOT EXISTS slurm@localhost IDENTIFIED VIA unix_socket;
            GRANT ALL ON inspan_slurm.* TO slurm@localhost'
        ;;
    undo) mariadb -e 'REVOKE ALL ON inspan_slurm.* FROM slurm@localhost' || true ;;
esac
