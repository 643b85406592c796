#!/bin/bash
# Managed by orch. Usage: kubernetes-bridge NODE_NAME POD_SUBNET
# Follows the cluster's Nodes, so that adding one needs no change on the others.
set -uo pipefail
self=$1 pod_subnet=$2
export KUBECONFIG=/etc/kubernetes/kubelet.conf
conflist=/etc/cni/net.d/10-bridge.conflist
# It has a file for each other node's range, with the command that adds its route.
routes=/run/kubernetes-bridge

# rule TABLE CHAIN RULE... appends a rule unless it is there.
rule() {
	iptables -w -t "$1" -C "${@:2}" 2>/dev/null || iptables -w -t "$1" -A "${@:2}"
}

serve_pods() {
	rule nat POSTROUTING -s "$1" ! -d "$pod_subnet" -j MASQUERADE
	# Docker makes dropping the default.
	rule filter FORWARD -s "$pod_subnet" -j ACCEPT
	rule filter FORWARD -d "$pod_subnet" -j ACCEPT
	mkdir -p "${conflist%/*}"
	cat >"$conflist.new" <<-JSON
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [
		  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
		   "ipam": {"type": "host-local", "dataDir": "/run/cni/networks", "ranges": [[{"subnet": "$1"}]]}},
		  {"type": "portmap", "capabilities": {"portMappings": true}}]}
	JSON
	mv "$conflist.new" "$conflist"
}

follow_nodes() {
	local event name range address served=
	local fields='{.type},{.object.metadata.name},{.object.spec.podCIDR},{.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
	kubectl get nodes --watch --output-watch-events -o "jsonpath=$fields" | while IFS=, read -r event name range address; do
		if [[ -z $range ]]; then
			continue
		elif [[ $name == "$self" ]]; then
			[[ $served == "$range" ]] || { serve_pods "$range" && served=$range; }
		elif [[ $event == DELETED ]]; then
			rm -f "$routes/${range/\//_}"
			ip route delete "$range"
		elif [[ -n $address ]]; then
			# systemd-networkd removes all routes that it did not make, but for the kernel's.
			echo "route replace $range via ${address%% *} proto kernel" | tee "$routes/${range/\//_}" | ip -batch -
		fi
	done
}

# Routes also go when their link does.
repair_routes() {
	while sleep 5; do
		cat "$routes"/* 2>/dev/null | ip -force -batch -
	done
}

rm -rf "$routes"
mkdir "$routes"
repair_routes &
while true; do
	[[ ! -e $KUBECONFIG ]] || follow_nodes
	sleep 2
done
