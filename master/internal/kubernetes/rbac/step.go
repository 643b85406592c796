package rbac

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/util/retry"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// Step is the step kube.rbac. It adds what the cluster lacks of the release's cluster roles and bindings.
type Step struct{ plan.OnMaster }

// Conduct implements step.Operation.
func (*Step) Conduct() plan.Conduct { return plan.Conduct{Predicts: true} }

// Do implements step.Operation.
func (*Step) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	outcome, err := Reconcile(ctx, env, !env.Test)
	result := step.Result{Changes: outcome.Changed}
	if len(outcome.Protected) > 0 {
		result.Comment = "left as they are, since their annotation autoupdate is false: " + strings.Join(outcome.Protected, ", ")
	}
	return result, err
}

// Reconcile holds a cluster to the policy of the pillar's release. Without confirm it changes nothing.
func Reconcile(ctx context.Context, env *step.Env, confirm bool) (outcome Outcome, err error) {
	release := migration.Release(env.Pillar)
	policy, err := Read(env.Tree, listedBy(env.Pillar, release))
	if err != nil {
		return outcome, fmt.Errorf("the pillar releases:%s:rbac: %w", release, err)
	}
	api, err := rbacclient.NewForConfigAndClient(client.Of(env).Config, &http.Client{Transport: within{ctx, client.Of(env).Config.Transport}})
	if err != nil {
		return outcome, err
	} else if !confirm {
		return policy.Plan(api)
	}
	var changed []string
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		outcome, err = policy.Apply(api)
		changed = append(changed, outcome.Changed...)
		return err
	})
	outcome.Changed = changed
	return outcome, err
}

// listedBy finds a release by the text of its name, which the pillar may have as a number.
func listedBy(pillar *value.Dict, release string) any {
	releases, _ := pillar.At("releases").(*value.Dict)
	for name, holds := range releases.All() {
		if holds, _ := holds.(*value.Dict); value.Str(name) == release {
			return holds.At("rbac")
		}
	}
	return nil
}

// within gives the step's deadline to requests of the reconciliation package, which takes no context.
type within struct {
	ctx  context.Context
	next http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (w within) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.next.RoundTrip(request.WithContext(w.ctx))
}
