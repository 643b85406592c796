package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"orch/internal/kubernetes/addon"
	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/probe"
	"orch/master/internal/step"
	"orch/proto"
)

const (
	pollInterval = 500 * time.Millisecond
	// How long a kind may take to be served after its definition was applied.
	kindPatience = time.Minute
)

// placed is an object with the API that keeps it.
type placed struct {
	*unstructured.Unstructured
	api dynamic.ResourceInterface
}

// Apply is the step kube.addons. It applies the add-ons of the release that the cluster runs, which also undoes what was changed by hand.
type Apply struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
	// Wait is set to wait for an add-on's workloads before it is recorded and the next is applied.
	Wait bool `arg:"wait" default:"true"`
	// Optional is set where the cluster may have no control plane yet.
	Optional bool `arg:"optional"`
	// Only names the one add-on to apply.
	Only string `arg:"only"`
}

// Conduct implements step.Operation.
func (args *Apply) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Predicts: true} }

// Do implements step.Operation.
func (args *Apply) Do(ctx context.Context, env *step.Env) (result step.Result, err error) {
	release, err := running(env)
	switch {
	case args.Optional && errors.Is(err, errNoControlPlane):
		return step.Result{Comment: "no control-plane node has joined"}, nil
	case err != nil:
		return result, err
	case limitSparesControlPlane(env):
		return step.Result{Comment: "--limit leaves out the control plane"}, nil
	}
	due, err := Changes(ctx, env, release)
	if err != nil {
		return result, err
	}
	wanted, objects, err := load(ctx, env, release)
	if err != nil {
		return result, err
	}
	if args.Only != "" {
		wanted = slices.DeleteFunc(wanted, func(a addon.Addon) bool { return a.Name != args.Only })
		if len(wanted) == 0 {
			return step.Result{Comment: "the cluster is at the release " + release + ", which has no add-on " + args.Only}, nil
		}
	}
	for _, a := range wanted {
		at := slices.IndexFunc(due, func(change addon.Change) bool { return change.Name == a.Name })
		var changed []string
		if !env.Test {
			changed, err = rollOut(ctx, env, a, objects[a.Name], at >= 0, args.Wait)
		}
		if err == nil && at >= 0 {
			result.Changes = append(result.Changes, due[at].String())
		} else if len(changed) > 0 {
			result.Changes = append(result.Changes, a.Name+": applied "+strings.Join(changed, ", "))
		}
		if err != nil {
			return result, fmt.Errorf("the add-on %s: %w", a.Name, err)
		}
	}
	return result, nil
}

func limitSparesControlPlane(env *step.Env) bool {
	return !slices.ContainsFunc(env.Run.Nodes, func(frozen *proto.RunNode) bool {
		node, err := client.Of(env).Minion(frozen.Id)
		return err == nil && !frozen.OutsideLimit && client.IsControlPlane(node)
	})
}

// load returns the add-ons of a release, and the objects of each by its name.
func load(ctx context.Context, env *step.Env, release string) ([]addon.Addon, map[string][]*unstructured.Unstructured, error) {
	wanted, err := listed(ctx, env, release)
	objects := map[string][]*unstructured.Unstructured{}
	for _, a := range wanted {
		text, err := manifest(ctx, env, a)
		if err == nil {
			objects[a.Name], err = parse(text)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the add-on %s: %w", a.Name, err)
		}
	}
	return wanted, objects, err
}

// rollOut applies an add-on, records it if it is due, and returns the objects that it changed.
// It does not wait for one that is as it was, so a broken add-on does not fail every update.
func rollOut(ctx context.Context, env *step.Env, a addon.Addon, objects []*unstructured.Unstructured, due, waits bool) (changed []string, err error) {
	applied := make([]placed, len(objects))
	for i, object := range objects {
		differed := false
		if applied[i], err = place(ctx, client.Of(env), object); err == nil {
			differed, err = applied[i].apply(ctx)
		}
		if err != nil {
			return changed, fmt.Errorf("%s: %w", describe(object), err)
		} else if differed {
			changed = append(changed, describe(object))
		}
	}
	if waits && (due || len(changed) > 0) {
		err = awaitRollout(ctx, env, applied)
		if err == nil && a.Name == addon.PodNetwork {
			err = probe.Cluster(ctx, env)
		}
	}
	if err == nil && due {
		err = client.WriteRecord(ctx, client.Of(env), record, a.Name, &a.Edition)
	}
	return changed, err
}

// place finds the API for an object's kind, and gives the object the namespace that kubectl would.
func place(ctx context.Context, api *client.Client, object *unstructured.Unstructured) (p placed, err error) {
	p.Unstructured = object
	kind := object.GroupVersionKind()
	err = wait.PollUntilContextTimeout(ctx, pollInterval, kindPatience, true, func(context.Context) (bool, error) {
		served, err := api.Typed.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
		if err != nil {
			return false, unless(apierrors.IsNotFound, err)
		}
		for _, resource := range served.APIResources {
			if resource.Kind != kind.Kind || strings.Contains(resource.Name, "/") {
				continue
			}
			namespace := ""
			if resource.Namespaced {
				namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
			}
			object.SetNamespace(namespace)
			p.api = api.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
		}
		return p.api != nil, nil
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the cluster has no such kind in %s; define it in this add-on or in an earlier one", object.GetAPIVersion())
	}
	return p, err
}

func unless(expected func(error) bool, err error) error {
	if expected(err) {
		return nil
	}
	return err
}

// apply reports whether it changed the object.
func (p placed) apply(ctx context.Context) (bool, error) {
	var before *unstructured.Unstructured
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if before, err = p.api.Get(ctx, p.GetName(), metav1.GetOptions{}); err != nil {
			return err
		}
		return p.takeOver(ctx, before)
	})
	if err := unless(apierrors.IsNotFound, err); err != nil {
		return false, err
	}
	patch, err := p.MarshalJSON()
	if err != nil {
		return false, err
	}
	after, err := p.api.Patch(ctx, p.GetName(), types.ApplyPatchType, patch,
		metav1.PatchOptions{FieldManager: client.Manager, Force: new(true), FieldValidation: metav1.FieldValidationStrict})
	return err == nil && (before == nil || !reflect.DeepEqual(settings(before), settings(after))), err
}

// takeOver makes the fields that kubectl's client-side apply has set orch's own. Only then does one go when the manifest drops it.
func (p placed) takeOver(ctx context.Context, live *unstructured.Unstructured) error {
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New("kubectl-client-side-apply"), client.Manager)
	if patch != nil {
		_, err = p.api.Patch(ctx, p.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// settings strips an object of what changes by itself.
func settings(object *unstructured.Unstructured) map[string]any {
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	delete(object.Object, "status")
	return object.Object
}

func describe(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}
