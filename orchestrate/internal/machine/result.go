package machine

import (
	"fmt"
	"slices"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/proto"
)

// The journal keeps a digest of each result. The job has the whole.
const (
	maxReturn       = 4 << 10
	maxSecretReturn = 256 << 10
	maxComment      = 2000
	maxLine         = 200
	maxChanges      = 50
)

// Digest returns what the journal keeps of a node's result of an open job, or of an action's.
func (m *Machine) Digest(askID, node string, status proto.NodeStatus, returned any, comment string) *proto.StepResult {
	var job Job
	if o := m.open[askID]; o != nil {
		if asked, isJob := o.What.(*Job); isJob {
			job = *asked
		}
	}
	result := &proto.StepResult{Node: node, Status: status}
	limit := maxSecretReturn
	if !job.Sealed {
		returned, limit = m.secrets.MaskValue(returned), maxReturn
	}
	states, isDict := returned.(*value.Dict)
	switch {
	case job.Sealed && status == failed:
		comment = "it failed, and what it printed is secret"
	case job.Sealed && status == ok && slices.ContainsFunc(texts(returned), func(text string) bool { return strings.Contains(text, secret.Masked) }):
		result.Status, comment = failed, "its return came with a secret masked, so later steps would get the mask as data; upgrade the node's minion"
	case isDict && strings.HasPrefix(job.Call.GetFunction(), "state.") && !job.Sealed:
		result.Changes, comment = digestStates(states, job.Call.Function == undoFunction)
	case isDict && status == failed && !job.Changes && job.Call.GetFunction() == httpFunction:
		comment = value.Str(states.At("error")) // A check's page may be long, and its job has it.
	case status == ok:
		encoded, err := wire.Encode(returned)
		if err == nil && protobuf.Size(encoded) <= limit {
			result.Return = encoded
		} else if job.Sealed {
			result.Status, comment = failed, fmt.Sprintf("its return is over %d KiB, which is too large for a secret", limit>>10)
		}
	case returned != nil && !job.Sealed:
		comment = join(comment, explain(returned))
	}
	if status == skipped {
		// A job that was killed before its turn did not do the step's work.
		result.Status = interrupted
	}
	result.Comment = shorten(m.mask(comment), maxComment)
	return result
}

// digestStates with warnings has those among the changes. An undo names in them what it could not take back.
func digestStates(states *value.Dict, warnings bool) (changes []string, comment string) {
	var faults, followOns []string
	for key, item := range states.All() {
		state, isDict := item.(*value.Dict)
		if !isDict {
			continue
		}
		label := value.Str(key)
		if parts := strings.Split(label, "_|-"); len(parts) >= 4 {
			label = fmt.Sprintf("%s (%s.%s)", parts[1], parts[0], parts[len(parts)-1])
		}
		said := explain(state.At("comment"))
		changed, _ := state.At("changes").(*value.Dict)
		if warned := explain(state.At("warnings")); warnings && warned != "" && len(changes) <= maxChanges {
			changes = append(changes, shorten(join(label, firstLine(warned)), maxLine))
		}
		switch result := state.At("result"); {
		case result == false && strings.Contains(said, "requisite failed"):
			followOns = append(followOns, join(label, said))
		case result == false:
			if value.Truthy(changed.At("stderr")) {
				said += "\n" + value.Str(changed.At("stderr"))
			}
			faults = append(faults, join(label, said))
		case len(changes) > maxChanges:
		case result == nil:
			changes = append(changes, shorten(join(label, firstLine(said)), maxLine))
		case changed.Len() > 0:
			// Without its comment, which often names the node, one line can stand for the whole fleet.
			changes = append(changes, shorten(label, maxLine))
		}
	}
	if len(faults) == 0 {
		faults = followOns
	}
	return changes, strings.Join(faults, "\n")
}

// explain returns a failure's return as text.
func explain(v any) string {
	if items, isList := value.Items(v); isList {
		lines := make([]string, len(items))
		for i, item := range items {
			lines[i] = value.Str(item)
		}
		return strings.Join(lines, "\n")
	}
	if v == nil {
		return ""
	}
	return value.Str(v)
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// noteChanges adds to what a node's seat says has changed, also in the steps that s is part of.
func (s *step) noteChanges(place *seat, changes ...string) {
	for _, change := range changes {
		line, node := change, place.node
		for step, holder := s, place; step != nil; step = step.frame.parent {
			if step.changed = true; holder != nil && len(holder.changes) < maxChanges {
				holder.changes = append(holder.changes, line)
			} else if holder != nil && len(holder.changes) == maxChanges {
				holder.changes = append(holder.changes, "and more")
			}
			if step.frame.node != "" && step.frame.node != node {
				line, node = join(node, line), step.frame.node
			}
			if line = join(step.ID, line); step.frame.parent != nil {
				holder = step.frame.parent.seats[node]
			}
		}
	}
}
