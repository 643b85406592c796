#!/bin/bash
# Managed by orch. Checks and restarts the kubelet and containerd, and puts back their old settings if they do not come up.
#   kubernetes-daemon check-kubelet PROGRAM FILE    would that kubelet accept these settings?
#   kubernetes-daemon check-containerd FILE         would containerd?
#   kubernetes-daemon keep|restore                  note the settings that both run with, or go back to those
#   kubernetes-daemon restart|start|await UNIT      start refuses one that runs
#   kubernetes-daemon refuse UNIT
set -euo pipefail
shopt -s nullglob
kept=/var/lib/kubernetes-daemon
drop_ins=/etc/kubernetes/kubelet.conf.d
base=/var/lib/kubelet/config.yaml
units=/etc/systemd/system
steady_seconds=5 patience_seconds=120

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# trial PROGRAM FLAG... prints what a kubelet says as it starts. Asked to watch a lock that it has not
# been given, it stops as soon as it has validated its settings, before it touches the node.
trial() {
	timeout 60 "$@" --exit-on-lock-contention --cert-dir "$work" --root-dir "$work" --container-runtime-endpoint "unix://$work/none" 2>&1 || true
}

check_kubelet() {
	local said
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	# Only in its main file does the kubelet notice a field that it does not know.
	said=$(trial "$1" --config "$2")
	if grep -q 'strict decoding' <<<"$said"; then
		fail "$("$1" --version) does not know these settings: $(grep -o 'unknown field [^ ]*' <<<"$said" | tr -d '\\",' | cut -d' ' -f3 | xargs)"
	fi
	if [[ -e $base ]]; then
		mkdir "$work/drop-ins"
		[[ ! -d $drop_ins ]] || cp -r "$drop_ins/." "$work/drop-ins"
		cp "$2" "$work/drop-ins/50-orch.conf"
		said=$(trial "$1" --config "$base" --config-dir "$work/drop-ins")
	fi
	if ! grep -q 'no lock file specified' <<<"$said"; then
		# It panics at a feature gate that it does not know.
		said=$(grep -m 1 '^panic: ' <<<"$said" || tail -n 1 <<<"$said")
		fail "$("$1" --version) refuses these settings: $(cut -c -1000 <<<"$said" | sed 's/.* err="//; s/, path: &.*//')"
	fi
}

check_containerd() {
	local understood key
	understood=$(containerd --config "$1" config dump 2>&1) || fail "$(tail -n 5 <<<"$understood")"
	# containerd 2 warns of a key that it does not know, and containerd 1 leaves it out.
	if ! grep -qx 'version = 2' <<<"$understood"; then
		key=$(sed -n '/Ignoring unknown key/s/.* key="\?\([^"=]*\)"\? plugin=.*/\1/p' <<<"$understood" | tr ' ' : | xargs)
		[[ -z $key ]] || fail "containerd does not know the setting $key"
		return
	fi
	while read -r key; do
		grep -qF -e " $key = " -e " \"$key\" = " <<<"$understood" || fail "containerd does not know the setting $key"
	done < <(sed -n 's/^"\([^"]*\)" = .*/\1/p' "$1")
}

settings_of() {
	if [[ $1 == containerd ]]; then
		printf '%s\n' /etc/containerd/config.toml "$units"/containerd.service.d/orch-proxy.{conf,env}
	elif grep -qs 'Managed by orch' "$units/kubelet.service"; then
		printf '%s\n' "$drop_ins/50-orch.conf" "$units/kubelet.service" "$units/kubelet.service.d/10-kubeadm.conf"
	else
		echo "$base"
	fi
}

answers() {
	local port
	if [[ $1 == containerd ]]; then
		timeout 10 ctr plugins ls 2>/dev/null | awk '$2 == "cri" && $NF == "ok" { found = 1 } END { exit !found }'
	else
		port=$(sed -n 's/^healthzPort: *//p' "$base" "$drop_ins"/*.conf | tail -n 1)
		curl --silent --fail --noproxy '*' --max-time 10 --output /dev/null "http://127.0.0.1:${port:-10248}/healthz"
	fi
}

show() {
	systemctl show --value --property "$2" "$1"
}

# comes_up UNIT CRASHES succeeds once it has answered for a while. A kubelet may answer, and only then find a setting wrong.
comes_up() {
	local restarts deadline=$((SECONDS + patience_seconds)) since=
	restarts=$(show "$1" NRestarts)
	while ((SECONDS < deadline && $(show "$1" NRestarts) < restarts + $2)) && ! systemctl is-failed --quiet "$1"; do
		if ! answers "$1"; then
			since=
			# containerd goes on without a plugin whose settings are wrong.
			[[ $1 != containerd ]] || ! timeout 10 ctr version &>/dev/null || answers "$1" || return 1
		elif [[ $1 == containerd ]] || ((SECONDS - ${since:=$SECONDS} >= steady_seconds)); then
			return 0
		fi
		sleep 1
	done
	return 1
}

# runs_with_its_settings UNIT is false for one that has not read them yet, or may be about to crash on them.
runs_with_its_settings() {
	local started=/run/systemd/units/invocation:$1.service files
	mapfile -t files < <(settings_of "$1")
	[[ -L $started && -z $(find "${files[@]}" -cnewer "$started" 2>/dev/null) ]] || return 1
	[[ $1 == containerd ]] || (($(date +%s) - $(stat -c %Y "$started") >= steady_seconds)) || return 1
	answers "$1"
}

keep() {
	local file
	install -d -m 700 "$kept"
	rm -rf "$kept/new"
	mkdir "$kept/new"
	for file in $(settings_of "$1"); do
		[[ ! -e $file ]] || cp -p "$file" "$kept/new"
	done
	rm -rf "${kept:?}/$1"
	mv "$kept/new" "$kept/$1"
}

# put_back UNIT fails if there is nothing to put back.
put_back() {
	local file copy status=1
	[[ -d $kept/$1 ]] || return 1
	for file in $(settings_of "$1"); do
		copy=$kept/$1/${file##*/}
		if [[ -e $copy && $(sha256sum <"$copy") != "$(sha256sum 2>/dev/null <"$file")" ]]; then
			cp -p "$copy" "$file.old" && mv "$file.old" "$file" && status=0
		elif [[ ! -e $copy && -e $file ]]; then
			rm "$file" && status=0
		fi
	done
	return "$status"
}

relaunch() {
	systemctl daemon-reload
	systemctl reset-failed "$1"
	systemctl restart "$1" && comes_up "$1" 2
}

# give_up UNIT SINCE says what it has logged, and goes back to its old settings.
give_up() {
	local log outcome='it has no other settings to go back to'
	# Each line once, or the next start would push out why the last one crashed.
	log=$(journalctl --unit "$1" --since "@$2" --output cat --no-pager |
		grep -vE '^I[0-9]{4} |level=info|^Flag .* deprecated|^(Stopp|Start)(ing|ed) |: (Scheduled restart|Consumed) ' |
		awk '{ text = $0; gsub(/[0-9 ]/, "", text) } !seen[text]++' | tail -n 8 | cut -c -300) || true
	if put_back "$1"; then
		outcome='it runs with its old settings again'
		relaunch "$1" || outcome='nor does it with its old settings'
	fi
	fail "$1 did not come up; $outcome. Its log:" "$log"
}

refuse() {
	fail "this needs a restart of $1, which is done for one node at a time; roll it out with: orchctl run reconfigure"
}

began=$(date +%s)
case $1 in
check-kubelet) check_kubelet "$2" "$3" ;;
check-containerd) check_containerd "$2" ;;
refuse) refuse "$2" ;;
# Just after a boot, it may fail a few times for want of something else.
await) comes_up "$2" 10 || give_up "$2" "$began" ;;
start | restart)
	[[ $1 == restart ]] || ! systemctl is-active --quiet "$2" || refuse "$2"
	relaunch "$2" || give_up "$2" "$began"
	;;
keep)
	for unit in containerd kubelet; do
		! runs_with_its_settings "$unit" || keep "$unit"
	done
	echo changed=no
	;;
restore)
	changed=no
	for unit in containerd kubelet; do
		put_back "$unit" || continue
		relaunch "$unit" || give_up "$unit" "$began"
		changed=yes
	done
	echo "changed=$changed"
	;;
*) fail "kubernetes-daemon cannot $1" ;;
esac
