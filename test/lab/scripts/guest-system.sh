#!/bin/bash
# Usage: guest-system.sh BASE_SYSTEM
# Builds the system of a node with a kernel of its own, unless the cache has it, and prints its directory.
# It has the second newest of Debian 12's kernels, and offers the newest as an upgrade of the package lab-kernel.
# An emulator is slow, so it also has the packages that the shipped states would install.
set -euo pipefail
umask 022
base=$(readlink -f "$1")
cache=$(dirname "$base")
scripts=$(dirname "$0")
packages=(conntrack containerd containernetworking-plugins haproxy iptables openssh-server policycoreutils-python-utils selinux-policy-default)
system=$cache/guest-$(echo "$base ${packages[*]}" | cat - "$scripts/samples.sh" | sha256sum | cut -c-12)
work=$cache/guest-build
root=$system.new
export DEBIAN_FRONTEND=noninteractive
options=(-qq --no-install-recommends -o APT::Sandbox::User=root -o Acquire::Retries=3 -o Acquire::Languages=none
	-o Dir::Etc::SourceList="$cache/apt/sources.list" -o Dir::Etc::SourceParts="$work/empty" -o Dir::Etc::PreferencesParts="$work/empty"
	-o Dir::State="$work" -o Dir::State::status="$base/var/lib/dpkg/status" -o Dir::Cache="$work")

# kernel_package VERSION IMAGE DIRECTORY. The drivers of the node's disk are built in, so it needs no initramfs.
kernel_package() {
	mkdir -p "$work/package/DEBIAN"
	cat >"$work/package/DEBIAN/control" <<-CONTROL
		Package: lab-kernel
		Version: $1
		Architecture: all
		Maintainer: orch
		Depends: $2
		Provides: linux-initramfs-tool
		Description: kernel of the orch lab
	CONTROL
	dpkg-deb --root-owner-group --build "$work/package" "$3" >/dev/null
}

# download fills the system's /lab/first with what it is to have, and /lab/repo with what it is offered.
download() {
	local kernels
	mkdir -p "$work"/{lists,archives}/partial "$work/empty" "$root"/lab/{first,repo}
	apt-get "${options[@]}" update --error-on=any
	mapfile -t kernels < <(apt-cache "${options[@]:2}" pkgnames linux-image- | grep -xE 'linux-image-[0-9.]+-[0-9]+-cloud-amd64' | sort -V | tail -n 2)
	((${#kernels[@]} == 2)) || { echo "the mirror has fewer than two cloud kernels: ${kernels[*]}"; return 1; }
	rm -f "$work"/archives/*.deb
	apt-get "${options[@]}" install --download-only linux-base "${packages[@]}"
	mv "$work"/archives/*.deb "$root/lab/first"
	env -C "$root/lab/first" apt-get "${options[@]}" download "${kernels[0]}"
	env -C "$root/lab/repo" apt-get "${options[@]}" download "${kernels[1]}"
	kernel_package 1.0 "${kernels[0]}" "$root/lab/first"
	kernel_package 2.0 "${kernels[1]}" "$root/lab/repo"
	bash "$scripts/samples.sh" "$root/lab/repo"
	(cd "$root/lab/repo" && dpkg-scanpackages --multiversion . >Packages 2>/dev/null)
}

build() {
	echo "lab: building the system with a kernel of its own, once"
	rm -rf --one-file-system "$root"
	cp -a "$base" "$root"
	download
	echo 'deb [trusted=yes] file:/lab/repo ./' >"$root/etc/apt/sources.list"
	echo 'APT::Install-Recommends "false";' >"$root/etc/apt/apt.conf.d/50lab"
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/lab"
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
	# With no /proc and no /sys, no package's script can reach the host's kernel.
	unshare --mount --pid --net --fork --kill-child chroot "$root" sh -c 'apt-get install -qq /lab/first/*.deb' >"$system.log" 2>&1 ||
		{ tail "$system.log"; return 1; }
	rm -r "$root/lab/first" "$root/usr/sbin/policy-rc.d"
	chroot "$root" systemctl --quiet disable containerd haproxy ssh
	chroot "$root" systemctl --quiet mask apt-daily{,-upgrade}.timer {e2scrub_all,fstrim,dpkg-db-backup}.timer e2scrub_reap.service getty.target
	mv "$root" "$system"
}

mkdir -p "$work"
{
	flock 9
	if ! command -v qemu-system-x86_64 >/dev/null || ! command -v debugfs >/dev/null; then
		apt-get update -qq
		apt-get install -qq --no-install-recommends qemu-system-x86 e2fsprogs
	fi
	[[ -d $system ]] || build
} >&2 9>"$work/lock"
echo "$system"
