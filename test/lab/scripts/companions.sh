#!/bin/bash
# Usage: companions.sh LAB_DIRECTORY CONTAINERD_VERSION FLANNEL_VERSION..., for a lab of Debian 13 and with the newest flannel first.
# Builds these from their Go modules, unless the cache has them. Nodes see them in /lab/assets/companions:
#   crictl
#   containerd-VERSION/                      an apt repository, with Debian's package around newer programs
#   flannel-VERSION/manifest.yaml, node.tar  flannel's own manifest, with the backend host-gw, and its images
set -euo pipefail
umask 022
lab=$1 containerd=$2
shift 2
cache=$(dirname "$(readlink "$lab/base")")
work=$cache/companions-build
out=$cache/assets/companions
root=$work/root
# shellcheck source=test/lab/scripts/images.sh
source "$(dirname "$0")/images.sh"

build_containerd() {
	local version=$1 target=$2
	go build -ldflags '-s -w' -o "$work/bin/" github.com/containerd/containerd/v2/cmd/{containerd,ctr,containerd-shim-runc-v2}
	dpkg-deb --raw-extract "$lab"/repo/containerd_2.*.deb "$root"
	install "$work"/bin/{containerd,ctr,containerd-shim-runc-v2} "$root/usr/bin"
	rm "$root/DEBIAN/md5sums"
	sed -i "s/^Version: .*/Version: $version-1/" "$root/DEBIAN/control"
	dpkg-deb -Znone --build "$root" "$target" >/dev/null
	rm -rf "$root"
	(cd "$target" && dpkg-scanpackages . >Packages 2>/dev/null)
}

build_flannel() {
	local version=$1 target=$2 module=github.com/flannel-io/flannel source
	go mod edit -require "$module@v$version"
	source=$(go mod download -json "$module@v$version" | grep -oP '"Dir": "\K[^"]+')
	# One of these backends needs cgo, and the other a cloud's library.
	mkdir -p flanneld
	grep -vE 'backend/(tencentvpc|udp)"' "$source/main.go" >flanneld/main.go
	go build -ldflags '-s -w' -o "$root/opt/bin/" ./flanneld
	[[ ! -d $source/cmd/install_conf ]] || go build -ldflags '-s -w' -o "$root/opt/bin/install-conf" "$module/cmd/install_conf"
	# A node has no default route to choose an interface by.
	sed 's/"vxlan"/"host-gw"/; s/^\( *\)- --ip-masq$/&\n\1- --iface=eth0/' "$source/Documentation/kube-flannel.yml" >"$target/manifest.yaml"

	unpack_tools
	busybox "$root"
	iptables_nft "$root"
	image "$work/images/node" "$(grep -m 1 -oP 'image: \K.*/flannel:.*' "$target/manifest.yaml")" /opt/bin/flanneld
	busybox "$root"
	install "$lab/scripts/flannel-cni.sh" "$root/flannel"
	image "$work/images/node" "$(grep -oP 'image: \K.*/flannel-cni-plugin:.*' "$target/manifest.yaml")" /flannel
	(cd "$work/images/node" && tar -cf "$target/node.tar" -- *)
}

# once NAME VERSION
once() {
	[[ ! -d $out/$1-$2 ]] || return 0
	echo "lab: building $1 $2, once" >&2
	rm -rf "$out/new" "$root" "$work/images"
	mkdir "$out/new"
	"build_$1" "$2" "$out/new"
	mv "$out/new" "$out/$1-$2"
}

mkdir -p "$work/source" "$out"
exec 9>"$work/lock"
flock 9
# In one module, they share most of what is compiled.
cd "$work/source"
export CGO_ENABLED=0 GOFLAGS=-mod=mod GOWORK=off
[[ -e go.mod ]] || go mod init companions
go mod edit -require "github.com/containerd/containerd/v2@v$containerd" -require sigs.k8s.io/cri-tools@v1.34.0
for version; do
	once flannel "$version"
done
once containerd "$containerd"
[[ -e $out/crictl ]] || go build -ldflags '-s -w' -o "$out/crictl" sigs.k8s.io/cri-tools/cmd/crictl
