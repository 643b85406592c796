package settings

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// Annotations of a Node that list what came from the pillar, so that what leaves it can be taken off.
const (
	labelsMark = "orch/labels"
	taintsMark = "orch/taints"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// Label is the step kube.label. It gives a Node the labels and taints of its pillar, and leaves all others.
type Label struct {
	plan.OnMaster
	plan.Target
}

// Conduct implements step.Operation.
func (*Label) Conduct() plan.Conduct { return plan.Conduct{Predicts: true} }

// Do implements step.Operation.
func (*Label) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	p, err := pillarOf(ctx, env, env.Node)
	if err != nil {
		return result, err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := client.Of(env).Node(ctx, env.Node)
		if err != nil {
			return err
		}
		marks := maps.Clone(node.Annotations)
		changes := slices.Concat(p.label(node), p.taint(node))
		if !env.Test && (len(changes) > 0 || !maps.Equal(marks, node.Annotations)) {
			_, err = client.Of(env).Typed.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: client.Manager})
		}
		if err == nil {
			result.Changes = changes
		}
		return err
	})
	return result, err
}

func (p *pillar) label(node *corev1.Node) (changes []string) {
	keys := slices.Sorted(maps.Keys(p.Labels))
	for _, key := range remark(node, labelsMark, keys) {
		if _, has := node.Labels[key]; has && !slices.Contains(keys, key) {
			delete(node.Labels, key)
			changes = append(changes, "label "+key+" removed")
		}
	}
	for _, key := range keys {
		if had, has := node.Labels[key]; !has || had != text(p.Labels[key]) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, text(p.Labels[key]))
			changes = append(changes, "label "+key+"="+node.Labels[key])
		}
	}
	return changes
}

func (p *pillar) taint(node *corev1.Node) (changes []string) {
	nameOf := func(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }
	var wanted []corev1.Taint
	var names []string
	for _, given := range p.Taints {
		taint := corev1.Taint{Key: given.Key, Value: text(given.Value), Effect: given.Effect}
		wanted, names = append(wanted, taint), append(names, nameOf(taint))
	}
	// A list in the pillar takes the place of kubeadm's own taint, which comes back when the list goes.
	own := corev1.Taint{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}
	_, isControlPlane := node.Labels[controlPlaneRole]
	if isControlPlane && p.Taints != nil {
		names = append(names, nameOf(own))
	}
	before := remark(node, taintsMark, names)
	if isControlPlane && p.Taints == nil && len(before) > 0 {
		wanted = append(wanted, own)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(had corev1.Taint) bool {
		stays := slices.ContainsFunc(wanted, func(taint corev1.Taint) bool { return taint.ToString() == had.ToString() })
		goes := !stays && slices.Contains(slices.Concat(before, names), nameOf(had))
		if goes {
			changes = append(changes, "taint "+had.ToString()+" removed")
		}
		return goes
	})
	for _, taint := range wanted {
		if !slices.ContainsFunc(node.Spec.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) }) {
			node.Spec.Taints, changes = append(node.Spec.Taints, taint), append(changes, "taint "+taint.ToString())
		}
	}
	return changes
}

// remark puts names in an annotation, and returns those that it had.
func remark(node *corev1.Node, mark string, names []string) []string {
	before := strings.Fields(node.Annotations[mark])
	if delete(node.Annotations, mark); len(names) > 0 {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, mark, strings.Join(names, " "))
	}
	return before
}

// text spells a value as the states do.
func text(v any) string {
	if number, is := v.(float64); is {
		return strconv.FormatFloat(number, 'f', -1, 64)
	} else if v == nil {
		return ""
	}
	return value.Str(v)
}
