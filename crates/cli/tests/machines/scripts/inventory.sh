#!/bin/sh
# Prints what `down` must put back. Accounts that packages made outlive their packages on any Debian,
# and the ids that were given out stay on purpose.
find /etc /root /home /opt /usr/local /var/spool -printf '%p %y %m %u %l\n' | sort
find /etc /root /home -type f ! -name 'passwd*' ! -name 'group*' ! -name '*shadow*' ! -name 'sub?id-' -print0 | sort -z | xargs -0 sha256sum
dpkg-query -W -f '${Package} ${db:Status-Abbrev}\n'
find /var -maxdepth 2 -name 'inspan*' ! -name inspan-ids
echo end
