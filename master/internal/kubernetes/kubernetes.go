// Package kubernetes is the extension that updates, checks and changes Kubernetes clusters.
package kubernetes

//go:generate env UPDATE=1 go test -run TestTheCatalogIsCurrent .

import (
	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/master/internal/kubernetes/addons"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/kubernetes/etcd"
	"orch/master/internal/kubernetes/probe"
	"orch/master/internal/kubernetes/rbac"
	"orch/master/internal/kubernetes/rename"
	"orch/master/internal/kubernetes/replace"
	"orch/master/internal/kubernetes/settings"
	"orch/master/internal/kubernetes/sharedkeys"
	"orch/master/internal/step"
)

// Extension returns all that the master knows of Kubernetes.
func Extension() step.Extension {
	extension := step.Extension{Extension: planning.Extension(), Select: replace.Survey, CheckStart: check.Start, CheckResume: check.Resume}
	extension.Kinds = map[string]plan.Kind{
		"kube.addons":       step.KindOf[addons.Apply](),
		"kube.check":        step.KindOf[check.Step](),
		"kube.rbac":         step.KindOf[rbac.Step](),
		"kube.signers":      step.KindOf[sharedkeys.Share](),
		"kube.cordon":       step.KindOf[drain.Cordon](),
		"kube.uncordon":     step.KindOf[drain.Uncordon](),
		"kube.drain":        step.KindOf[drain.Drain](),
		"kube.wait":         step.KindOf[drain.Wait](),
		"kube.wait_proxy":   step.KindOf[drain.WaitProxy](),
		"kube.delete_node":  step.KindOf[drain.DeleteNode](),
		"kube.check_rename": step.KindOf[rename.Check](),
		"kube.rename_node":  step.KindOf[rename.Node](),

		"kube.wait_workloads": step.KindOf[drain.WaitWorkloads](),
		"kube.roll_dns":       step.KindOf[drain.RollDNS](),
		"kube.probe":          step.KindOf[probe.Node](),
		"kube.probe_network":  step.KindOf[probe.Network](),
		"kube.configure":      step.KindOf[settings.Configure](),
		"kube.label":          step.KindOf[settings.Label](),

		"etcd.healthy":       step.KindOf[etcd.Healthy](),
		"etcd.quorum":        step.KindOf[etcd.Quorum](),
		"etcd.snapshot":      step.KindOf[etcd.Snapshot](),
		"etcd.hand_over":     step.KindOf[etcd.HandOver](),
		"etcd.remove_member": step.KindOf[etcd.RemoveMember](),
		"etcd.restore":       step.KindOf[etcd.Restore](),

		"machine.begin":   step.KindOf[replace.Begin](),
		"machine.delete":  step.KindOf[replace.Delete](),
		"machine.create":  step.KindOf[replace.Create](),
		"machine.inherit": step.KindOf[replace.Inherit](),
		"machine.end":     step.KindOf[replace.End](),

		"kube.set_version": step.KindOf[replace.SetVersion](),
	}
	return extension
}
