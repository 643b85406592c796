#!/bin/sh
set -e
# Unless this is an upgrade, dpkg passes "remove" and rpm passes 0. The data in /var/lib/orch stays.
case "$1" in
remove | 0)
	[ ! -d /run/systemd/system ] || systemctl stop --no-block orch-minion.service
	command -v systemctl >/dev/null || exit 0
	# The next installation undoes our disabling, and must be able to tell it from the operator's.
	mark=disabled
	! systemctl is-enabled --quiet orch-minion.service || mark=enable
	install -D -m 644 /dev/null /var/lib/orch/minion.$mark
	systemctl disable --quiet orch-minion.service
	;;
esac
