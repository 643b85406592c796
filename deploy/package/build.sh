#!/bin/bash
# Usage, from the top of the checkout: build.sh VERSION DIRECTORY 'ARCHITECTURE...' 'FORMAT...'
# Builds the packages orchctl, orch-master and orch-minion, with static binaries.
# DEB_COMPRESSION is gzip unless it is set.
set -euo pipefail
umask 022
version=$1 out=$(realpath -m "$2") architectures=$3 formats=$4
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
[[ $version =~ ^[0-9][0-9A-Za-z.+~]*$ ]] || { echo "a package's version is a digit, then letters, digits and . + ~, not \"$version\"" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
# Modes in the packages must not depend on the umask of the checkout.
cp -r deploy "$work"
chmod -R u=rwX,go=rX "$work/deploy"

for package in "$work"/deploy/package/*.yaml; do
	echo "deb: {compression: ${DEB_COMPRESSION:-gzip}}" >>"$package"
done
GOBIN=$PWD/bin/package go install "$nfpm"

# The programs stay in bin/, so that one that has not changed is not linked again.
compile() {
	local programs=$PWD/bin/package/$version-$1
	CGO_ENABLED=0 GOOS=linux GOARCH=$1 go build -buildvcs=false \
		-ldflags "-s -w -X orch/internal/daemon/version.Version=$version" -o "$programs/" ./cmd/orchctl ./cmd/orch-master ./cmd/orch-minion
	ln -s "$programs" "$work/$1"
}

native=$(go env GOHOSTARCH)
compile "$native"
deploy/package/share.sh "$work/$native" "$work/share"

for architecture in $architectures; do
	[[ $architecture == "$native" ]] || compile "$architecture"
	ln -sfn "$architecture" "$work/bin"
	for format in $formats; do
		for package in orchctl orch-master orch-minion; do
			env -C "$work" VERSION="$version" ARCHITECTURE="$architecture" \
				"$PWD/bin/package/nfpm" package --config "deploy/package/$package.yaml" --packager "$format" --target "$out"
		done
	done
done
