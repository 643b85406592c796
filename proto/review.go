package proto

import (
	"fmt"
	"strings"
	"time"
)

// ReviewLifetime is how long a review can be applied, from the start of its test.
const ReviewLifetime = 24 * time.Hour

// ReviewedPrefix goes before the function in the offer of a job that applies a review.
// A minion that cannot look again has no such function, and so changes nothing.
const ReviewedPrefix = "reviewed."

// Word is the status as operators see it, such as "approved".
func (s Review_Status) Word() string { return strings.ToLower(s.String()) }

// ApplyCommand returns what an operator types to apply the review.
func (r *Review) ApplyCommand() string {
	if r.Plan != "" {
		return "orchctl run --reviewed " + r.Id
	}
	return "orchctl apply --reviewed " + r.Id
}

// Deeds returns a line for each thing that the run would do, such as "reboot w1". They go on from "it would".
func (p *RunPreview) Deeds() []string {
	var deeds []string
	add := func(format string, args ...any) { deeds = append(deeds, fmt.Sprintf(format, args...)) }
	for _, due := range p.Due {
		add("take %s", due.Node)
		if due.Behind {
			add("update %s from %s to %s", due.Node, due.Release, p.Release)
		}
		for _, migration := range due.Migrations {
			add("run the migration %s on %s", migration, due.Node)
		}
	}
	for _, disruption := range p.Disruptions {
		if !disruption.IfNeeded {
			add("%s %s", disruption.Action, disruption.Node)
		}
		add("%s %s if need be", disruption.Action, disruption.Node)
	}
	for _, step := range p.Steps {
		for _, node := range step.Nodes {
			add("do the step %s on %s", step.Id, node)
		}
	}
	for _, slot := range p.Replacement.GetSlots() {
		add("put %q in the place of %q", slot.Name, slot.Old)
	}
	for _, addon := range p.Kubernetes.GetAddons() {
		add("change an add-on: %s", addon)
	}
	for _, pod := range p.Kubernetes.GetUnmanagedPods() {
		add("evict %s, which no controller would bring back", pod.Pod)
	}
	return deeds
}

// Approvers returns the names of those who have approved the review.
func (r *Review) Approvers() []string {
	var names []string
	for _, approval := range r.Approvals {
		names = append(names, approval.Operator)
	}
	return names
}
