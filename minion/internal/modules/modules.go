// Package modules lists the families of functions that act on a node.
package modules

import (
	"slices"

	"orch/internal/salt/function"
	"orch/minion/internal/modules/acl"
	"orch/minion/internal/modules/acme"
	"orch/minion/internal/modules/alias"
	"orch/minion/internal/modules/alternatives"
	"orch/minion/internal/modules/apache"
	"orch/minion/internal/modules/archive"
	"orch/minion/internal/modules/augeas"
	"orch/minion/internal/modules/blockdev"
	"orch/minion/internal/modules/cmd"
	"orch/minion/internal/modules/cron"
	"orch/minion/internal/modules/debconf"
	"orch/minion/internal/modules/docker"
	"orch/minion/internal/modules/environ"
	"orch/minion/internal/modules/event"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/modules/firewalld"
	"orch/minion/internal/modules/gem"
	"orch/minion/internal/modules/git"
	"orch/minion/internal/modules/grains"
	"orch/minion/internal/modules/group"
	"orch/minion/internal/modules/helm"
	"orch/minion/internal/modules/hg"
	"orch/minion/internal/modules/host"
	"orch/minion/internal/modules/http"
	"orch/minion/internal/modules/ini"
	"orch/minion/internal/modules/iptables"
	"orch/minion/internal/modules/kmod"
	"orch/minion/internal/modules/kubernetes/etcd"
	"orch/minion/internal/modules/kubernetes/kubelet"
	"orch/minion/internal/modules/kubernetes/node"
	"orch/minion/internal/modules/kubernetes/pki"
	"orch/minion/internal/modules/locale"
	"orch/minion/internal/modules/module"
	"orch/minion/internal/modules/mount"
	"orch/minion/internal/modules/mysql"
	"orch/minion/internal/modules/network"
	"orch/minion/internal/modules/nftables"
	"orch/minion/internal/modules/npm"
	"orch/minion/internal/modules/pip"
	"orch/minion/internal/modules/pkg"
	"orch/minion/internal/modules/postgres"
	"orch/minion/internal/modules/schedule"
	"orch/minion/internal/modules/selinux"
	"orch/minion/internal/modules/service"
	"orch/minion/internal/modules/ssh"
	"orch/minion/internal/modules/status"
	"orch/minion/internal/modules/supervisord"
	"orch/minion/internal/modules/sysctl"
	"orch/minion/internal/modules/system"
	"orch/minion/internal/modules/test"
	"orch/minion/internal/modules/timezone"
	"orch/minion/internal/modules/user"
	"orch/minion/internal/modules/x509"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the state functions of every family.
func States() []state.Func {
	return slices.Concat(
		acl.States(),
		acme.States(),
		alias.States(),
		alternatives.States(),
		apache.States(),
		archive.States(),
		augeas.States(),
		blockdev.States(),
		cmd.States(),
		cron.States(),
		debconf.States(),
		docker.States(),
		environ.States(),
		etcd.States(),
		event.States(),
		file.States(),
		firewalld.States(),
		gem.States(),
		git.States(),
		grains.States(),
		group.States(),
		helm.States(),
		hg.States(),
		host.States(),
		http.States(),
		ini.States(),
		iptables.States(),
		kmod.States(),
		kubelet.States(),
		locale.States(),
		module.States(),
		mount.States(),
		mysql.States(),
		nftables.States(),
		npm.States(),
		pip.States(),
		pkg.States(),
		postgres.States(),
		schedule.States(),
		selinux.States(),
		service.States(),
		ssh.States(),
		supervisord.States(),
		sysctl.States(),
		test.States(),
		timezone.States(),
		user.States(),
		x509.States(),
	)
}

// Functions returns the execution functions of every family.
func Functions() []function.Func {
	return slices.Concat(
		alternatives.Functions(),
		cmd.Functions(),
		cron.Functions(),
		docker.Functions(),
		environ.Functions(),
		etcd.Functions(),
		file.Functions(),
		git.Functions(),
		group.Functions(),
		host.Functions(),
		http.Functions(),
		ini.Functions(),
		iptables.Functions(),
		kmod.Functions(),
		kubelet.Functions(),
		locale.Functions(),
		mount.Functions(),
		network.Functions(),
		node.Functions(),
		pkg.Functions(),
		pki.Functions(),
		postgres.Functions(),
		service.Functions(),
		ssh.Functions(),
		status.Functions(),
		sysctl.Functions(),
		system.Functions(),
		timezone.Functions(),
		undo.Functions(),
		user.Functions(),
		x509.Functions(),
	)
}

// UndoKinds returns what the families can put back, besides paths.
func UndoKinds() []*undo.Kind {
	return append(service.UndoKinds(), cmd.UndoKind(), cron.UndoKind(), grains.UndoKind(), mount.UndoKind(), pkg.UndoKind(), sysctl.UndoKind())
}
