#!/bin/sh
set -e
# Only this script is told whether the package is there already: unless it is, dpkg passes "install" and rpm passes 1.
# dpkg adds the old version if it was removed and not purged.
[ "$1:${2:-}" != install: ] || rm -f /var/lib/orch/master.disabled
case "$1" in
install | 1) [ -e /var/lib/orch/master.disabled ] || install -D -m 644 /dev/null /var/lib/orch/master.enable ;;
esac
