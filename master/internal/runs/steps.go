package runs

import (
	"orch/master/internal/kubernetes/addons"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/kubernetes/etcd"
	"orch/master/internal/kubernetes/inspect"
	"orch/master/internal/kubernetes/kube/rbac"
	"orch/master/internal/kubernetes/machines"
	"orch/master/internal/kubernetes/rename"
	"orch/master/internal/kubernetes/signers"
	"orch/master/internal/step"
)

// stepFuncs returns what does each kind of step that is a plan.Operation.
func stepFuncs() map[string]step.Func {
	return map[string]step.Func{
		"kube.addons":        step.Of(addons.Apply),
		"etcd.healthy":       step.Of(etcd.Healthy),
		"etcd.quorum":        step.Of(etcd.Quorum),
		"etcd.snapshot":      step.Of(etcd.Snapshot),
		"etcd.hand_over":     step.Of(etcd.HandOver),
		"etcd.remove_member": step.Of(etcd.RemoveMember),
		"etcd.restore":       step.Of(etcd.Restore),
		"orch.delete_key":    step.Of(deleteKey),

		"kube.check":       step.Of(inspect.Check),
		"kube.rbac":        step.Of(rbac.Step),
		"kube.cordon":      step.Of(drain.Cordon),
		"kube.drain":       step.Of(drain.Drain),
		"kube.signers":     step.Of(signers.Share),
		"kube.uncordon":    step.Of(drain.Uncordon),
		"kube.wait":        step.Of(drain.Wait),
		"kube.wait_proxy":  step.Of(drain.WaitProxy),
		"kube.delete_node": step.Of(drain.DeleteNode),

		"machine.begin":    step.Of(machines.Begin),
		"machine.delete":   step.Of(machines.Delete),
		"machine.create":   step.Of(machines.Create),
		"machine.inherit":  step.Of(machines.Inherit),
		"machine.end":      step.Of(machines.End),
		"kube.set_version": step.Of(machines.SetVersion),

		"kube.check_rename": step.Of(rename.Check),
		"kube.rename_node":  step.Of(rename.Node),
	}
}
