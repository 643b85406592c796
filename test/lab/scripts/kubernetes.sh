#!/bin/bash
# Usage: kubernetes.sh LAB_DIRECTORY VERSION...
# Builds what a cluster with no internet needs, unless the cache has it. Nodes see it in /lab/assets/kubernetes:
#   etcd, etcdctl, etcdutl, helm
#   VERSION/kubeadm, kubelet, kubectl     and the same as packages, in the apt repository VERSION/
#   VERSION/master.tar, node.tar          images, under the names that kubeadm expects
#   VERSION/*.sha256                      the hashes of those files
set -euo pipefail
umask 022
lab=$1
shift
cache=$(dirname "$(readlink "$lab/base")")
work=$cache/kubernetes-build
out=$cache/assets/kubernetes
etcd_version=v3.6.17
export CGO_ENABLED=0 GOFLAGS=-mod=mod GOWORK=off
# shellcheck source=test/lab/scripts/images.sh
source "$(dirname "$0")/images.sh"

# conda NAME PACKAGE... installs packages in $work/NAME.
conda() {
	local prefix=$work/$1
	shift
	[[ -e $prefix/done ]] && return
	command -v micromamba >/dev/null || { echo "the Kubernetes lab needs micromamba on PATH" >&2; return 1; }
	rm -rf "$prefix"
	micromamba create --quiet --yes --root-prefix "$work/mamba" --prefix "$prefix" --override-channels --channel conda-forge --no-deps "$@"
	touch "$prefix/done"
}

# Debian and conda-forge have only etcd 3.4, which is too old.
build_etcd() (
	mkdir -p "$work/etcd"
	cd "$work/etcd"
	[[ -e go.mod ]] || go mod init etcd
	go get go.etcd.io/etcd/{server,etcdctl,etcdutl}/v3@"$etcd_version"
	for program in etcdctl:etcdctl etcdutl:etcdutl server:etcd; do
		go build -ldflags '-s -w' -o "$out/${program#*:}" "go.etcd.io/etcd/${program%:*}/v3"
	done
)

# conda-forge ends at 1.34. The module takes its staging modules from its own repository, and has its version from the linker.
build_kubernetes() (
	local version=$1 minor=${1#1.} stamp=k8s.io/component-base/version modules staging
	[[ ! -e $work/$version/done ]] || return 0
	mkdir -p "$work/$version/source"
	cd "$work/$version/source"
	[[ -e go.mod ]] || go mod init kubernetes
	go mod edit -require "k8s.io/kubernetes@v$version"
	modules=$(go mod download -json "k8s.io/kubernetes@v$version" | grep -oP '"GoMod": "\K[^"]+')
	grep -oP '^\s*\Kk8s.io/\S+(?= => ./staging)' "$modules" | while read -r staging; do
		go mod edit -replace "$staging=$staging@v0.$minor"
	done
	go build -ldflags "-s -w -X $stamp.gitVersion=v$version -X $stamp.gitMajor=1 -X $stamp.gitMinor=${minor%.*}" -o ../bin/ \
		k8s.io/kubernetes/cmd/{kubeadm,kubelet,kubectl,kube-{apiserver,controller-manager,scheduler,proxy}}
	touch ../done
)

build_images() {
	local version=$1 target=$2 bin=$work/$1/bin root=$work/root names name
	local master=$work/images/master node=$work/images/node
	rm -rf "$root" "$work/images"
	names=$("$bin/kubeadm" config images list --kubernetes-version "v$version")
	for name in kube-{apiserver,controller-manager,scheduler}; do
		program "$root" "$bin/$name"
		image "$master" "$(grep "/$name:" <<<"$names")" "$name"
	done
	for name in etcd etcdctl etcdutl; do
		program "$root" "$out/$name"
	done
	image "$master" "$(grep /etcd: <<<"$names")" etcd

	program "$root" "$bin/kube-proxy"
	iptables_nft "$root"
	image "$node" "$(grep /kube-proxy: <<<"$names")" kube-proxy

	busybox "$root"
	# shellcheck disable=SC2016 # the script expands it
	printf '%s\n' '#!/bin/sh' '[ "$1" = -v ] && exit' 'trap "exit 0" TERM INT' 'sleep infinity & wait' >"$root/pause"
	chmod +x "$root/pause"
	image "$node" "$(grep /pause: <<<"$names")" /pause

	# This CoreDNS is older than the "disable" lines of kubeadm's Corefile.
	busybox "$root"
	program "$root" "$work/extras/bin/coredns"
	# shellcheck disable=SC2016 # the script expands it
	printf '%s\n' '#!/bin/sh' 'grep -v "disable " "$2" >/dev/shm/Corefile' 'exec coredns -conf /dev/shm/Corefile' >"$root/start"
	chmod +x "$root/start"
	image "$node" "$(grep /coredns: <<<"$names")" /start

	busybox "$root"
	image "$node" lab.invalid/busybox:1 /bin/sh

	(cd "$master" && tar -cf "$target/master.tar" -- *)
	(cd "$node" && tar -cf "$target/node.tar" -- *)
	rm -rf "$work/images"
}

# The packages have the names, versions and paths of the Kubernetes project's own.
build_packages() {
	local version=$1 target=$2 name root=$work/root
	for name in kubeadm kubelet kubectl; do
		install "$work/$version/bin/$name" "$target/$name"
		install -D "$target/$name" "$root/usr/bin/$name"
		mkdir "$root/DEBIAN"
		printf 'Package: %s\nVersion: %s-1.1\nArchitecture: %s\nMaintainer: orch\nDescription: %s for the orch lab\n' \
			"$name" "$version" "$architecture" "$name" >"$root/DEBIAN/control"
		dpkg-deb -Znone --build "$root" "$target" >/dev/null
		rm -rf "$root"
	done
	(cd "$target" && dpkg-scanpackages . >Packages 2>/dev/null)
}

mkdir -p "$work" "$out"
exec 9>"$work/lock"
flock 9
conda extras coredns=1.8.4 'kubernetes-helm=3'
[[ -e $out/helm ]] || install "$work/extras/bin/helm" "$out/helm"
[[ -e $out/etcd ]] || build_etcd
for version; do
	[[ -d $out/$version ]] && continue
	echo "lab: building the files of Kubernetes $version, once" >&2
	case $version in
	1.3[34].*) conda "$version" kubernetes-{node,server,client}="$version" ;;
	*) build_kubernetes "$version" ;;
	esac
	unpack_tools
	rm -rf "$out/new"
	mkdir "$out/new"
	build_images "$version" "$out/new"
	build_packages "$version" "$out/new"
	mv "$out/new" "$out/$version"
done
for file in "$out"/*/{kubeadm,kubelet,kubectl,master.tar,node.tar}; do
	[[ -s $file.sha256 ]] || sha256sum <"$file" >"$file.sha256"
done
