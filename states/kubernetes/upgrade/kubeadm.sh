#!/bin/bash
# Usage: kubeadm.sh ROLE VERSION MARKER WAIVED_CHECKS
# Runs kubeadm upgrade. It can be run again after any failure.
set -euo pipefail
role=$1 version=$2 marker=$3
options=("--ignore-preflight-errors=$4")
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# kubeadm would replace kube-proxy and CoreDNS together, just before the new kubelet restarts the API server, and
# lookups would go to pods that have stopped. The plan does one after the other. Before 1.32 they had no phase to skip.
if [[ $role == master && $version != v1.31.* ]]; then
	options+=(--skip-phases addon)
	touch /etc/kubernetes/orch-addons-pending
fi

# The cluster's own record says whether "apply" has been run, whichever node ran it. kubeadm writes that record
# before it has finished, so the marker makes a node that began "apply" repeat it.
upgrade() {
	if [[ $role == master && ! -s $marker ]]; then
		local settings
		settings=$(kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s -n kube-system \
			get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}') || return
		grep -qxF "kubernetesVersion: $version" <<<"$settings" || { echo apply >"$marker" && sync "$marker"; } || return
	fi
	if [[ -s $marker ]]; then
		echo "kubeadm upgrade apply $version"
		kubeadm upgrade apply --yes "$version" "${options[@]}"
	else
		echo "kubeadm upgrade node"
		kubeadm upgrade node "${options[@]}"
	fi
}

# kubeadm gives up on an API that is away for a moment, or on a test pod that takes 15 s.
# An upgrade that it had to undo, or for which the node is unfit, is not tried again unasked.
for ((attempt = 1; ; attempt++)); do
	upgrade 2>&1 | tee "$log" && break
	if ((attempt == 8)) || grep -qiE 'tried to recover|roll(ed|ing) back|rolled the state back|\[ERROR (SystemVerification|CoreDNS)' "$log"; then
		tail -n 10 "$log" >&2
		exit 1
	fi
	sleep 10
done
