package rbac

import (
	"fmt"

	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/reconciliation"
)

// Outcome is what reconciling did or would do, a line for each object.
type Outcome struct {
	Changed []string
	// Protected are those that lack something, and have opted out with the annotation rbac.authorization.kubernetes.io/autoupdate.
	Protected []string
}

// Plan changes nothing.
func (p *Policy) Plan(client rbacclient.RbacV1Interface) (Outcome, error) {
	return p.reconcile(client, false)
}

// Apply adds what the cluster lacks. It changes nothing if any part cannot be met by adding.
func (p *Policy) Apply(client rbacclient.RbacV1Interface) (Outcome, error) {
	if _, err := p.Plan(client); err != nil {
		return Outcome{}, err
	}
	return p.reconcile(client, true)
}

func (p *Policy) reconcile(client rbacclient.RbacV1Interface, confirm bool) (outcome Outcome, err error) {
	roles := reconciliation.ClusterRoleModifier{Client: client.ClusterRoles()}
	for _, role := range p.roles {
		// The library would end the aggregation, and the role would lose all that it gathers.
		if stored, err := roles.Get("", role.Name); err == nil && stored.GetAggregationRule() != nil && role.AggregationRule == nil {
			return outcome, fmt.Errorf("the cluster role %s gathers its rules from others; put the new rules in a role of your own, with a label that its aggregationRule selects", role.Name)
		}
		options := reconciliation.ReconcileRoleOptions{Role: reconciliation.ClusterRoleRuleOwner{ClusterRole: role}, Client: roles, Confirm: confirm}
		result, err := options.Run()
		if err != nil {
			return outcome, fmt.Errorf("the cluster role %s: %w", role.Name, err)
		}
		outcome.note(result.Operation, result.Protected, "cluster role "+role.Name)
	}
	bindings := reconciliation.ClusterRoleBindingClientAdapter{Client: client.ClusterRoleBindings()}
	for _, binding := range p.bindings {
		options := reconciliation.ReconcileRoleBindingOptions{RoleBinding: reconciliation.ClusterRoleBindingAdapter{ClusterRoleBinding: binding}, Client: bindings}
		result, err := options.Run()
		if err == nil && result.Operation == reconciliation.ReconcileRecreate && !result.Protected {
			return outcome, fmt.Errorf("the cluster role binding %s grants another role than %s, which its subjects would lose; give the new binding a name of its own", binding.Name, binding.RoleRef.Name)
		}
		if options.Confirm = confirm; err == nil && confirm {
			result, err = options.Run()
		}
		if err != nil {
			return outcome, fmt.Errorf("the cluster role binding %s: %w", binding.Name, err)
		}
		outcome.note(result.Operation, result.Protected, "cluster role binding "+binding.Name)
	}
	return outcome, nil
}

func (o *Outcome) note(operation reconciliation.ReconcileOperation, protected bool, object string) {
	switch {
	case operation == reconciliation.ReconcileNone:
	case protected:
		o.Protected = append(o.Protected, object)
	case operation == reconciliation.ReconcileCreate:
		o.Changed = append(o.Changed, "create the "+object)
	default:
		o.Changed = append(o.Changed, "add to the "+object)
	}
}
