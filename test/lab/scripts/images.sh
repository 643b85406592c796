#!/bin/bash
# Sourced, with $cache and $work set. Makes images with no registry, from Debian 12 whichever system the nodes have.
# shellcheck disable=SC2154 # the caller sets cache, work and root
{ read -r base && read -r repo; } < <(bash "$(dirname "$0")/prepare.sh" "$cache" bookworm)
architecture=$(dpkg --print-architecture)

# The root that layers are cut from: the base system and a few packages, unpacked.
unpack_tools() {
	rm -rf "$work/tools"
	cp -a "$base" "$work/tools"
	for package in busybox-static conntrack iptables nftables lib{ip4tc,ip6tc,nft,netfilter,nfnetlink,jansson,edit,bsd}*; do
		# shellcheck disable=SC2231 # the name is a pattern
		for file in "$repo"/${package}_*.deb; do
			[[ ! -e $file ]] || dpkg-deb --fsys-tarfile "$file" | tar -xC "$work/tools" --keep-directory-symlink
		done
	done
}

# add ROOT FILE... copies files of the tools root into ROOT, with the libraries that they load.
add() {
	local root=$1
	shift
	{ printf '%s\n' "$@"; chroot "$work/tools" ldd "$@" 2>/dev/null | grep -oP '\s\K/\S+' || true; } | sort -u |
		while read -r file; do
			mkdir -p "$root${file%/*}"
			chroot "$work/tools" cat "$file" >"$root$file"
			chmod 755 "$root$file"
		done
}

# program ROOT FILE puts one of our programs on the PATH of ROOT.
program() {
	local path=/usr/local/bin/${2##*/}
	cp -L "$2" "$work/tools$path"
	# Kubernetes programs need the dynamic loader, which ldd lists only for one that also needs a library.
	add "$1" "$path" /usr/bin/true
}

busybox() {
	add "$1" /bin/busybox
	chroot "$1" /bin/busybox --install -s /bin
}

# image ARCHIVE_DIRECTORY NAME ENTRYPOINT adds $root to an archive in the format of `docker save`, and empties it.
image() {
	local layer config
	mkdir -p "$1" "$root"/{etc,tmp}
	tar -cf "$1/layer" --sort=name --mtime=@0 -C "$root" .
	layer=$(sha256sum <"$1/layer" | cut -c-64)
	mv "$1/layer" "$1/$layer.tar"
	printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/usr/local/bin:/usr/sbin:/bin"],"Entrypoint":["%s"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
		"$architecture" "$3" "$layer" >"$1/config"
	config=$(sha256sum <"$1/config" | cut -c-64)
	mv "$1/config" "$1/$config.json"
	printf '{"Config":"%s.json","RepoTags":["%s"],"Layers":["%s.tar"]}\n' "$config" "$2" "$layer" >>"$1.entries"
	echo "[$(paste -sd, "$1.entries")]" >"$1/manifest.json"
	rm -rf "$root"
}

# iptables_nft ROOT adds the programs that write a node's rules.
iptables_nft() {
	local name extensions
	mapfile -t extensions < <(cd "$work/tools" && printf '/%s\n' usr/lib/*/xtables/*.so)
	add "$1" /usr/sbin/{xtables-nft-multi,nft,conntrack} "${extensions[@]}"
	for name in ip{,6}tables{,-save,-restore}; do
		ln -s xtables-nft-multi "$1/usr/sbin/$name"
	done
}
