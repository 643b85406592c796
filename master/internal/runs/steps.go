package runs

import (
	"orch/master/internal/kubernetes/addons"
	"orch/master/internal/kubernetes/check"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/kubernetes/etcd"
	"orch/master/internal/kubernetes/rbac"
	"orch/master/internal/kubernetes/rename"
	"orch/master/internal/kubernetes/replace"
	"orch/master/internal/kubernetes/sharedkeys"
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

		"kube.check":       step.Of(check.Check),
		"kube.rbac":        step.Of(rbac.Step),
		"kube.cordon":      step.Of(drain.Cordon),
		"kube.drain":       step.Of(drain.Drain),
		"kube.signers":     step.Of(sharedkeys.Share),
		"kube.uncordon":    step.Of(drain.Uncordon),
		"kube.wait":        step.Of(drain.Wait),
		"kube.wait_proxy":  step.Of(drain.WaitProxy),
		"kube.delete_node": step.Of(drain.DeleteNode),

		"machine.begin":    step.Of(replace.Begin),
		"machine.delete":   step.Of(replace.Delete),
		"machine.create":   step.Of(replace.Create),
		"machine.inherit":  step.Of(replace.Inherit),
		"machine.end":      step.Of(replace.End),
		"kube.set_version": step.Of(replace.SetVersion),

		"kube.check_rename": step.Of(rename.Check),
		"kube.rename_node":  step.Of(rename.Node),
	}
}
