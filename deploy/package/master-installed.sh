#!/bin/sh
set -e
systemd-sysusers orch-master.conf
# The pillar holds secrets. Files that are made in it take the master's group.
[ -d /srv/orch/states ] || install -d -m 755 /srv/orch /srv/orch/states
[ -d /srv/orch/pillar ] || install -d -m 2750 -g orch /srv/orch/pillar

# An upgrade leaves the unit as the operator has it.
action="try-restart --no-block"
if [ -e /var/lib/orch/master.enable ]; then
	systemctl enable --quiet orch-master.service
	action=start
fi
rm -f /var/lib/orch/master.enable /var/lib/orch/master.disabled
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# shellcheck disable=SC2086 # the action is two words
	systemctl $action orch-master.service || echo "orch-master did not start; see: journalctl -u orch-master" >&2
fi
