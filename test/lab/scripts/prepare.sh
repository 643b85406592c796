#!/bin/bash
# Usage: prepare.sh CACHE bookworm|trixie
# Builds what every node shares, unless CACHE has it: a Debian base system and an offline repository.
# Prints their two directories. Each is named after its inputs, so a change never disturbs a running lab.
set -euo pipefail
cache=$1 suite=$2
scripts=$(dirname "$0")
case $suite in
bookworm) list=$scripts/packages.txt apt=$cache/apt lock=$cache/prepare.lock ;;
trixie) list=$scripts/packages-trixie.txt apt=$cache/apt-trixie lock=$cache/prepare-trixie.lock ;;
*) echo "the lab has bookworm and trixie, and no $suite" >&2 && exit 1 ;;
esac
include=systemd,systemd-sysv,dbus,iproute2,procps,kmod,curl,ca-certificates,util-linux,mount
base=$cache/base-$(echo "$suite $include" | sha256sum | cut -c-12)
repo=$cache/repo-$(echo "$base" | cat - "$list" "$scripts/samples.sh" | sha256sum | cut -c-12)
export DEBIAN_FRONTEND=noninteractive

install_tools() {
	local missing=() tool
	for tool in debootstrap:debootstrap dpkg-scanpackages:dpkg-dev ip:iproute2 nsenter:util-linux; do
		command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
	done
	if ((${#missing[@]})); then
		apt-get update -qq
		apt-get install -qq --no-install-recommends "${missing[@]}"
	fi
}

# The lab uses the mirror that this machine uses.
mirror() {
	local found=${ORCH_LAB_MIRROR:-}
	if [[ -z $found ]]; then
		# shellcheck disable=SC2016 # apt expands these
		found=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
			awk '!seen && $1 ~ /\/debian\/?$/ && $2 ~ /^(bullseye|bookworm|trixie|forky|sid|(old)?stable|testing)$/ { print $1; seen = 1 }')
	fi
	if [[ -z $found ]]; then
		echo "this machine's apt sources name no Debian mirror; set ORCH_LAB_MIRROR to one" >&2
		return 1
	fi
	echo "$found"
}

build_base() {
	local url
	url=$(mirror)
	echo "lab: building the base system, once"
	rm -rf --one-file-system "$base.new"
	# The namespaces take debootstrap's mounts and processes with them, however it ends.
	unshare --mount --pid --fork --kill-child \
		debootstrap --variant=minbase --include="$include" "$suite" "$base.new" "$url" >"$base.log" 2>&1 ||
		{ tail "$base.log"; return 1; }
	rm -rf "$base.new"/var/cache/apt/archives/*.deb "$base.new"/var/lib/apt/lists/*_*
	mv "$base.new" "$base"
}

build_repo() {
	local url packages source
	url=$(mirror)
	echo "lab: building the package repository, once"
	mkdir -p "$apt"/{lists,archives}/partial "$apt/empty"
	for source in "$suite" $(grep -v '^#' "$list" | grep -oP '/\K\w+' | sort -u); do
		echo "deb [signed-by=$base/usr/share/keyrings/debian-archive-keyring.gpg] $url $source main"
	done >"$apt/sources.list"
	local options=(-qq --no-install-recommends -o APT::Sandbox::User=root -o Acquire::Retries=3 -o Acquire::Languages=none
		-o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts="$apt/empty" -o Dir::Etc::PreferencesParts="$apt/empty"
		-o Dir::State="$apt" -o Dir::State::status="$base/var/lib/dpkg/status" -o Dir::Cache="$apt" -o APT::Default-Release="$suite")
	apt-get "${options[@]}" update --error-on=any
	grep -v '^#' "$list" | while read -ra packages; do
		apt-get "${options[@]}" install --download-only "${packages[@]}" </dev/null
	done
	rm -rf "$repo.new"
	mkdir "$repo.new"
	ln "$apt"/archives/*.deb "$repo.new"
	bash "$scripts/samples.sh" "$repo.new"
	(cd "$repo.new" && dpkg-scanpackages --multiversion . >Packages 2>/dev/null)
	mv "$repo.new" "$repo"
}

mkdir -p "$cache/assets"
{
	flock 9
	install_tools
	[[ -d $base ]] || build_base
	[[ -d $repo ]] || build_repo
} >&2 9>"$lock"
printf '%s\n' "$base" "$repo"
