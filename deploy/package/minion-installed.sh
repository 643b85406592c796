#!/bin/sh
set -e

# A removal says how it found the unit. One that did not has at least left the key and the settings.
was_in_use() {
	[ ! -e /var/lib/orch/minion.enable ] || return 0
	[ ! -e /var/lib/orch/minion.disabled ] && [ -e /var/lib/orch/minion/node.key ] && [ -e /etc/orch/minion.yaml ]
}

# An upgrade leaves the unit as the operator has it. Otherwise dpkg passes "configure" and no old version, and rpm passes 1.
action=try-restart
case "$1:${2:-}" in
configure: | 1:)
	# A node that had joined comes back. On a new one, `orch-minion join` enables the unit.
	if was_in_use; then
		systemctl enable --quiet orch-minion.service
		action=restart
	fi
	;;
esac
rm -f /var/lib/orch/minion.enable /var/lib/orch/minion.disabled
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# This script may be part of a job, and the minion finishes its job before it stops.
	systemctl "$action" --no-block orch-minion.service
fi
