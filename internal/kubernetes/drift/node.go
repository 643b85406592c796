package drift

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// Annotations of a Node that list what came from the pillar, so that what leaves it can be taken off.
const (
	labelsMark = "orch/labels"
	taintsMark = "orch/taints"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// Node is the part of a Node that the pillar has a say in. It is not Kubernetes's own type, which would add megabytes to the minion.
type Node struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Taints []Taint `json:"taints"`
	} `json:"spec"`
}

// Taint is one of a [Node].
type Taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitempty"`
}

func (t Taint) name() string { return t.Key + ":" + t.Effect }

func (t Taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

// Mark gives a Node the pillar's labels and taints, leaves all others, and says what that changed.
func (p *Pillar) Mark(node *Node) (changes []string) {
	return slices.Concat(p.label(node), p.taint(node))
}

func (p *Pillar) label(node *Node) (changes []string) {
	labels, keys := made(&node.Metadata.Labels), slices.Sorted(maps.Keys(p.Labels))
	for _, key := range remark(node, labelsMark, keys) {
		if _, has := labels[key]; has && !slices.Contains(keys, key) {
			delete(labels, key)
			changes = append(changes, "label "+key+" removed")
		}
	}
	for _, key := range keys {
		if had, has := labels[key]; !has || had != text(p.Labels[key]) {
			labels[key] = text(p.Labels[key])
			changes = append(changes, "label "+key+"="+labels[key])
		}
	}
	return changes
}

func (p *Pillar) taint(node *Node) (changes []string) {
	var wanted []Taint
	var names []string
	for _, given := range p.Taints {
		taint := Taint{Key: given.Key, Value: text(given.Value), Effect: given.Effect}
		wanted, names = append(wanted, taint), append(names, taint.name())
	}
	// A list in the pillar takes the place of kubeadm's own taint, which comes back when the list goes.
	own := Taint{Key: controlPlaneRole, Effect: "NoSchedule"}
	_, isControlPlane := node.Metadata.Labels[controlPlaneRole]
	if isControlPlane && p.Taints != nil {
		names = append(names, own.name())
	}
	before := remark(node, taintsMark, names)
	if isControlPlane && p.Taints == nil && len(before) > 0 {
		wanted = append(wanted, own)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(had Taint) bool {
		stays := slices.ContainsFunc(wanted, func(taint Taint) bool { return taint.String() == had.String() })
		goes := !stays && slices.Contains(slices.Concat(before, names), had.name())
		if goes {
			changes = append(changes, "taint "+had.String()+" removed")
		}
		return goes
	})
	for _, taint := range wanted {
		if !slices.ContainsFunc(node.Spec.Taints, func(had Taint) bool { return had.name() == taint.name() }) {
			node.Spec.Taints, changes = append(node.Spec.Taints, taint), append(changes, "taint "+taint.String())
		}
	}
	return changes
}

// remark puts names in an annotation, and returns those that it had.
func remark(node *Node, mark string, names []string) []string {
	annotations := made(&node.Metadata.Annotations)
	before := strings.Fields(annotations[mark])
	delete(annotations, mark)
	if len(names) > 0 {
		annotations[mark] = strings.Join(names, " ")
	}
	return before
}

func made(texts *map[string]string) map[string]string {
	if *texts == nil {
		*texts = map[string]string{}
	}
	return *texts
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
