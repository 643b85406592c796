#!/bin/bash
# Usage: control-plane.sh check|apply, with NODE, CLUSTER, PROXY and NEW_NAMES in the environment.
# check has kubeadm validate the settings. apply gives them to this node's control plane and prints
# what changed, or puts the old files back if that does not come up.
set -euo pipefail
manifests=/etc/kubernetes/manifests
# It outlives a run that is cut off, and the next begins by going back to it.
old=/etc/kubernetes/orch/before-reconfigure
patience_seconds=240
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

flag() {
	sed -n "s/^ *- --$1=//p" "$manifests/kube-apiserver.yaml" | tail -n 1
}
address=$(flag advertise-address) port=$(flag secure-port) pki=$(dirname "$(flag tls-cert-file)")
# In the middle of an upgrade, the cluster's version is not that of every node.
version=$(sed -n 's/^ *image: .*:\(v[0-9][^@]*\).*/\1/p' "$manifests/kube-apiserver.yaml")

configuration() {
	grep -v '^kubernetesVersion: ' <<<"$CLUSTER"
	cat <<-END
		kubernetesVersion: $version
		---
		apiVersion: kubeadm.k8s.io/v1beta4
		kind: InitConfiguration
		localAPIEndpoint: {advertiseAddress: $address, bindPort: $port}
		nodeRegistration: {name: "$NODE"}
	END
}

# kubeadm only warns of some fields that it does not know.
quietly() {
	local said
	said=$("$@" 2>&1) && ! grep -q 'strict decoding' <<<"$said" && return
	echo "kubeadm refuses these settings: $(grep -v 'stack trace' <<<"$said" | tail -n 3)" >&2
	return 1
}

healthy() {
	local -A urls=([kube-apiserver]="$address:$port/readyz" [kube-controller-manager]=127.0.0.1:10257/healthz [kube-scheduler]=127.0.0.1:10259/healthz)
	curl --silent --fail --insecure --noproxy '*' --max-time 5 --output /dev/null "https://${urls[$1]}"
}

pods() {
	find /var/log/pods -maxdepth 1 -name "kube-system_$1-*"
}

# logs PROGRAM prints the files of the pod that its new manifest has made. Each is named for the restarts before it.
logs() {
	pods "$1" | grep -vxF "$earlier_pods" | xargs -r -I POD find POD -name '*.log' | sort -V
}

# replace PROGRAM FILE succeeds once a new process answers. The kubelet passes over hidden files.
replace() {
	local before now deadline=$((SECONDS + patience_seconds))
	before=$(pidof "$1") || true
	earlier_pods=$(pods "$1")
	cp -p "$2" "$manifests/.new"
	mv "$manifests/.new" "$manifests/$1.yaml"
	while ((SECONDS < deadline)) && [[ $2 == "$old"/* || $(logs "$1") != */[2-9].log* ]]; do
		sleep 2
		now=$(pidof "$1") || continue
		[[ " $now " != *" ${before:-none} "* ]] && healthy "$1" && return
	done
	return 1
}

go_back() {
	local file program status=0
	[[ ! -e $old/apiserver.crt ]] || cp -p "$old"/apiserver.{key,crt} "$pki"
	for file in "$old"/kube-*.yaml; do
		program=$(basename "$file" .yaml)
		grep -qs "image: .*:$version" "$file" || continue
		cmp -s "$file" "$manifests/$program.yaml" || replace "$program" "$file" || status=1
	done
	rm -rf "$old"
	return "$status"
}

if [[ $1 == check ]]; then
	{ configuration && [[ -z $PROXY ]] || printf '%s\n' --- "$PROXY"; } >"$work/kubeadm.yaml"
	quietly kubeadm config validate --config "$work/kubeadm.yaml"
	exit
fi

go_back
configuration >"$work/kubeadm.yaml"
KUBEADM_INIT_DRYRUN_DIR=$work quietly kubeadm init phase control-plane all --config "$work/kubeadm.yaml" --dry-run
mkdir -p "${old%/*}"
mkdir -m 700 "$old"

# The API server reads its certificate again by itself.
if [[ -n $NEW_NAMES ]]; then
	mkdir "$work/pki"
	cp "$pki"/ca.{crt,key} "$work/pki"
	configuration | sed "s|^certificatesDir: .*|certificatesDir: $work/pki|" >"$work/kubeadm.yaml"
	quietly kubeadm init phase certs apiserver --config "$work/kubeadm.yaml"
	cp -p "$pki"/apiserver.{key,crt} "$old"
	cp "$work"/pki/apiserver.{key,crt} "$pki"
	echo apiserver.crt
fi

for program in kube-{scheduler,controller-manager,apiserver}; do
	new=$(find "$work" -name "$program.yaml")
	! cmp -s "$new" "$manifests/$program.yaml" || continue
	cp -p "$manifests/$program.yaml" "$old"
	if ! replace "$program" "$new"; then
		log=$(logs "$program" | tail -n 2 | xargs -r cat | cut -d' ' -f4- | grep -vE '^(I[0-9]{4} |\s|$)' | tail -n 4 | cut -c -300) || true
		outcome='it runs with its old settings again'
		go_back || outcome='nor does it with its old settings'
		printf '%s\n' "$program did not come up; $outcome. Its log:" "$log" >&2
		exit 1
	fi
	echo "$program"
done
rm -rf "$old"
