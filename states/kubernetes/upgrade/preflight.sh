#!/bin/bash
# Usage: preflight.sh VERSION ROLE, with these in the environment:
#   KUBEADM, KUBELET      the new programs; or their REPOSITORY, its KEY if it is signed, and the OS's FAMILY
#   DAEMON                the script kubernetes-daemon
#   KUBELET_SETTINGS, FLAGS, WAIVED
#   DRY_RUN               if it is set, nothing outside $TMPDIR is written, and no image is pulled or run
# With the role "none", kubeadm is not asked. What it warns of is printed.
set -euo pipefail
version=$1 role=$2
folder=/var/lib/kubernetes-preflight
[[ -z $DRY_RUN ]] || folder=$(mktemp -d)
mkdir -p "$folder"
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# apt gets lists of its own, so that the node's stay as they are.
unpack_debs() {
	local program trust=trusted=yes options=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/none"
		-o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o APT::Sandbox::User=root)
	mkdir -p none lists/partial cache
	if [[ -n $KEY ]]; then
		cat "$KEY" >signer.asc
		trust=signed-by=$folder/signer.asc
	fi
	echo "deb [$trust] $REPOSITORY /" >sources.list
	apt-get "${options[@]}" update --error-on=any
	for program in kubeadm kubelet; do
		apt-get "${options[@]}" download "$program=$version-*"
		dpkg-deb --fsys-tarfile "$program"_*.deb | tar -xO "./usr/bin/$program" | install /dev/stdin "bin/$program"
	done
}

download_rpms() {
	mkdir -p root/etc/zypp/repos.d
	printf '%s\n' '[preflight]' name=preflight "baseurl=$REPOSITORY" gpgcheck=0 >root/etc/zypp/repos.d/preflight.repo
	if [[ $FAMILY == Suse ]]; then
		ZYPP_LOGFILE=$folder/log zypper --quiet --non-interactive --root "$folder/root" download {kubeadm,kubelet}"=$version"
	else
		dnf --quiet --disableplugin=versionlock '--setopt=disable_excludes=all,*' "--setopt=reposdir=$folder/root/etc/zypp/repos.d" \
			--setopt={cachedir,system_cachedir,logdir,persistdir}"=$folder/dnf" download {kubeadm,kubelet}"-$version-*.$(uname -m)"
	fi
}

# Their signatures are checked against a database of its own, so that the node does not come to trust the key.
unpack_rpms() {
	local program package
	download_rpms >&2
	[[ -z $KEY ]] || rpmkeys --dbpath "$folder/keys" --import "$KEY"
	for program in kubeadm kubelet; do
		package=$(find . -name "$program-$version-*.rpm" | sort -V | tail -n 1)
		if [[ -z $package ]]; then
			echo "$REPOSITORY has no $program $version" >&2
			return 1
		elif [[ -n $KEY && $(LC_ALL=C rpmkeys --dbpath "$folder/keys" --checksig "$package") != *" signatures OK" ]]; then
			echo "${package##*/} is not signed with the pillar's kubernetes:repository:key" >&2
			return 1
		fi
		rpm2cpio "$package" >archive
		cpio -i --quiet --to-stdout "./usr/bin/$program" <archive | install /dev/stdin "bin/$program"
	done
}

check_kubelet() {
	install -m 600 /dev/stdin settings.json <<<"$KUBELET_SETTINGS"
	# The kubelet tries out umount as it starts, which a test would warn of.
	ln -sf /bin/false bin/umount
	PATH=$folder/bin:$PATH bash "$DAEMON" check-kubelet "$folder/bin/kubelet" "$folder/settings.json"
}

# The kubelet checks its flags before it finds that it has no configuration. kubeadm takes out the one that is passed over.
check_kubelet_flags() {
	local pid given said
	pid=$(systemctl show --value --property MainPID kubelet)
	((pid)) || return 0
	mapfile -d '' -t given < <(tail -z -n +2 "/proc/$pid/cmdline" | grep -zv '^--pod-infra-container-image=')
	said=$(bin/kubelet "${given[@]}" "--config=$folder/missing" 2>&1) || true
	[[ $said != *"failed to load kubelet config file"* ]] || return 0
	echo "the kubelet $version refuses its flags: $(grep -m 1 '^panic: ' <<<"$said" || tail -n 1 <<<"$said")" >&2
	return 1
}

is_applied() {
	kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s -n kube-system \
		get configmap kubeadm-config -o yaml | grep "kubernetesVersion: v$version\$" >/dev/null
}

# The two checks that are left out are about other nodes, and the upgrade itself still makes them.
check_with_kubeadm() {
	local command=(node phase preflight) ignored=$WAIVED said attempt
	if [[ $role == master && $version == 1.31.* ]]; then
		return
	elif [[ $role == master ]] && { [[ -n $DRY_RUN ]] || ! is_applied; }; then
		command=(apply phase preflight --yes --config kubeadm.yaml ${DRY_RUN:+--dry-run})
		printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: UpgradeConfiguration' "apply: {kubernetesVersion: v$version}" >kubeadm.yaml
		[[ ${ignored,,} == all ]] || ignored=CreateJob,ControlPlaneNodesReady${ignored:+,$ignored}
	fi
	# It gives up on an API that is away for a moment.
	for attempt in 1 2 3; do
		if said=$(PATH=$folder/bin:$PATH KUBEADM_UPGRADE_DRYRUN_DIR=$folder kubeadm upgrade "${command[@]}" "--ignore-preflight-errors=$ignored" 2>&1); then
			grep -o '\[WARNING .*' <<<"$said" | grep -v '^\[WARNING \(CreateJob\|ControlPlaneNodesReady\)' || true
			return
		fi
		! sed -n '/\[ERROR /,/^\[preflight\]/{/^\[preflight\]/!p}' <<<"$said" | grep . >&2 || return 1
		sleep "$attempt"
	done
	tail -n 5 <<<"$said" >&2
	return 1
}

# Each of these programs reads its flags and feature gates before it does what its last flag asks.
check_flags() {
	local program given image said status=0
	[[ -S /run/containerd/containerd.sock ]] || return 0
	for program in kube-{apiserver,controller-manager,scheduler,proxy}; do
		mapfile -t given < <(sed -n "s/^$program //p" <<<"$FLAGS")
		((${#given[@]})) || continue
		[[ $program == kube-proxy ]] && given+=(--write-config-to=/dev/null) || given+=(--version)
		image=$(ctr --namespace k8s.io images list --quiet | grep "/$program:v$version\$" | tail -n 1) || continue
		said=$(ctr --namespace k8s.io run --rm "$image" "orch-preflight-$$" "$program" "${given[@]}" 2>&1) && continue
		echo "$program $version refuses its flags: $(grep -i 'error\|err=' <<<"$said" | tail -n 1)" >&2
		status=1
	done
	((status == 0)) || echo "a resume does not roll out a change to these in the pillar; start a new run" >&2
	return "$status"
}

waives() {
	[[ ,${WAIVED,,}, == *,"${1,,}",* || ${WAIVED,,} == all ]]
}

mkdir -p bin
if [[ -n $DRY_RUN && ,$(findmnt --noheadings --output OPTIONS --target .), == *,noexec,* ]]; then
	echo "not checked, since no program can run from ${TMPDIR%/*}"
	exit
elif [[ -n $REPOSITORY && $FAMILY == Debian ]]; then
	unpack_debs
elif [[ -n $REPOSITORY ]]; then
	unpack_rpms
else
	install "$KUBEADM" bin/kubeadm
	install "$KUBELET" bin/kubelet
fi
failed=()
waives KubeletSettings || check_kubelet || failed+=(KubeletSettings)
waives KubeletFlags || check_kubelet_flags || failed+=(KubeletFlags)
[[ $role == none ]] || check_with_kubeadm || failed+=("kubeadm's")
waives ControlPlaneFlags || check_flags || failed+=(ControlPlaneFlags)
if ((${#failed[@]})); then
	echo "it is not fit for Kubernetes $version, by these checks: ${failed[*]}. Fix that, or name a check in the pillar kubernetes:ignore_preflight_errors" >&2
	exit 1
fi
