#!/bin/bash
# Usage: preflight.sh FOLDER VERSION ROLE, with APT_SOURCE, KUBELET_SETTINGS, FLAGS and WAIVED in the environment.
# FOLDER has the new kubeadm and kubelet, unless they come from APT_SOURCE. With the role "none", kubeadm is not asked.
set -euo pipefail
folder=$1 version=$2 role=$3
mkdir -p "$folder"
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# apt gets lists of its own, so that the node's stay as they are.
unpack_packages() {
	local program options=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/none"
		-o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o APT::Sandbox::User=root)
	mkdir -p none lists/partial cache
	echo "$APT_SOURCE" >sources.list
	apt-get "${options[@]}" update --error-on=any
	for program in kubeadm kubelet; do
		apt-get "${options[@]}" download "$program=$version-*"
		dpkg-deb --extract "$program"_*.deb unpacked
		mv "unpacked/usr/bin/$program" .
	done
}

check_kubelet() {
	install -m 600 /dev/stdin settings.json <<<"$KUBELET_SETTINGS"
	/usr/local/sbin/kubernetes-daemon check-kubelet "$folder/kubelet" "$folder/settings.json"
}

# The two checks that are left out are about other nodes, and the upgrade itself still makes them.
check_with_kubeadm() {
	local command=(node phase preflight) ignored=$WAIVED said attempt
	if [[ $role == master && $version == 1.31.* ]]; then
		return
	elif [[ $role == master ]] && ! kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s -n kube-system \
		get configmap kubeadm-config -o yaml | grep "kubernetesVersion: v$version\$" >/dev/null; then
		command=(apply phase preflight --yes --config kubeadm.yaml)
		printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: UpgradeConfiguration' "apply: {kubernetesVersion: v$version}" >kubeadm.yaml
		[[ ${ignored,,} == all ]] || ignored=CreateJob,ControlPlaneNodesReady${ignored:+,$ignored}
	fi
	# It gives up on an API that is away for a moment.
	for attempt in 1 2 3; do
		said=$(PATH=$folder:$PATH kubeadm upgrade "${command[@]}" "--ignore-preflight-errors=$ignored" 2>&1) && return
		! sed -n '/\[ERROR /,/^\[preflight\]/{/^\[preflight\]/!p}' <<<"$said" | grep . >&2 || return 1
		sleep "$attempt"
	done
	tail -n 5 <<<"$said" >&2
	return 1
}

# A program of the control plane reads its flags and feature gates before it prints its version.
check_flags() {
	local program given image said status=0
	[[ -S /run/containerd/containerd.sock ]] || return 0
	for program in kube-{apiserver,controller-manager,scheduler}; do
		mapfile -t given < <(sed -n "s/^$program //p" <<<"$FLAGS")
		((${#given[@]})) || continue
		image=$(ctr --namespace k8s.io images list --quiet | grep "/$program:v$version\$" | tail -n 1) || continue
		said=$(ctr --namespace k8s.io run --rm "$image" "orch-preflight-$$" "$program" "${given[@]}" --version 2>&1) && continue
		echo "$program $version refuses its extraArgs: $(grep -i 'error\|err=' <<<"$said" | tail -n 1)" >&2
		status=1
	done
	return "$status"
}

waives() {
	[[ ,${WAIVED,,}, == *,"${1,,}",* || ${WAIVED,,} == all ]]
}

[[ -z $APT_SOURCE ]] || unpack_packages
failed=()
waives KubeletSettings || check_kubelet || failed+=(KubeletSettings)
[[ $role == none ]] || check_with_kubeadm || failed+=("kubeadm's")
waives ControlPlaneFlags || check_flags || failed+=(ControlPlaneFlags)
if ((${#failed[@]})); then
	echo "it is not fit for Kubernetes $version, by these checks: ${failed[*]}. Fix that, or name a check in the pillar kubernetes:ignore_preflight_errors" >&2
	exit 1
fi
