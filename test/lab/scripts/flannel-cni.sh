#!/bin/bash
# Stands in for flannel's CNI program, which is no Go module that can be had. It hands the node's subnet from flanneld to bridge.
set -euo pipefail
version=$(grep -oP '"cniVersion": *"\K[^"]+')
notes=/var/lib/cni/flannel
configuration=$notes/${CNI_CONTAINERID:-}

case $CNI_COMMAND in
VERSION)
	echo '{"cniVersion": "1.0.0", "supportedVersions": ["0.3.1", "0.4.0", "1.0.0"]}'
	;;
ADD)
	# shellcheck source=/dev/null
	source /run/flannel/subnet.env
	mkdir -p "$notes"
	cat >"$configuration" <<-END
		{"cniVersion": "$version", "name": "cbr0", "type": "bridge", "mtu": $FLANNEL_MTU, "hairpinMode": true, "isDefaultGateway": true,
		 "ipam": {"type": "host-local", "subnet": "${FLANNEL_SUBNET/.1\//.0/}", "routes": [{"dst": "$FLANNEL_NETWORK"}]}}
	END
	"$CNI_PATH/bridge" <"$configuration"
	;;
DEL)
	[[ ! -e $configuration ]] || "$CNI_PATH/bridge" <"$configuration"
	rm -f "$configuration"
	;;
esac
