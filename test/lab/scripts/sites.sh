#!/bin/bash
# Usage: sites.sh BASE_SYSTEM
# Builds what the tests of whole sites need, unless the cache has it, and prints where nodes see it:
# an apt repository of sites.txt, and the program docker-compose in its second version.
set -euo pipefail
umask 022
base=$(readlink -f "$1")
cache=$(dirname "$base")
scripts=$(dirname "$0")
name=sites-$(echo "$base" | cat - "$scripts/sites.txt" | sha256sum | cut -c-12)
work=$cache/sites-build
out=$cache/assets/$name

build() {
	local packages
	echo "lab: building the repository for whole sites, once"
	mkdir -p "$work"/{lists,archives}/partial "$work/empty"
	local options=(-qq --no-install-recommends -o APT::Sandbox::User=root -o Acquire::Retries=3 -o Acquire::Languages=none
		-o Dir::Etc::SourceList="$cache/apt/sources.list" -o Dir::Etc::SourceParts="$work/empty" -o Dir::Etc::PreferencesParts="$work/empty"
		-o Dir::State="$work" -o Dir::State::status="$base/var/lib/dpkg/status" -o Dir::Cache="$work")
	apt-get "${options[@]}" update --error-on=any
	grep -v '^#' "$scripts/sites.txt" | while read -ra packages; do
		apt-get "${options[@]}" install --download-only "${packages[@]}" </dev/null
	done
	[[ -e $work/conda/bin/docker-compose ]] ||
		micromamba create --quiet --yes --root-prefix "$work/mamba" --prefix "$work/conda" --override-channels --channel conda-forge --no-deps docker-compose
	rm -rf "$out.new"
	mkdir "$out.new"
	ln "$work"/archives/*.deb "$out.new"
	install "$work/conda/bin/docker-compose" "$out.new"
	(cd "$out.new" && dpkg-scanpackages --multiversion . >Packages 2>/dev/null)
	mv "$out.new" "$out"
}

mkdir -p "$work"
{
	flock 9
	[[ -d $out ]] || build
} >&2 9>"$work/lock"
echo "/lab/assets/$name"
