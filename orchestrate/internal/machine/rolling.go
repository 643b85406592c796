package machine

import (
	"fmt"
	"slices"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

func (s *step) roll(spec *plan.Rolling, nodes []string) {
	domains := map[string]string{}
	for i, domain := range s.matched.Domains {
		domains[s.matched.Nodes[i]] = domain
	}
	stages := s.machine.scope.Stages(nodes, spec.Batch, spec.Canaries, domains)
	s.arrange(stages)
	w := &window{step: s, stages: stages, budget: spec.MaxFailures.Of(len(nodes))}
	w.soaking, s.window = map[string]*soak{}, w
	if !s.machine.test() {
		w.hours = spec.Window
	}
	w.work = func(w *window, nodes []string) {
		for _, node := range nodes {
			s.takeTurn(w, spec, s.seats[node])
		}
	}
	w.excused = w.passedOver
	w.then = func() {
		if w.failures == 0 && !slices.ContainsFunc(s.order, isHeld) {
			s.finish(ok, "")
			return
		}
		// Within its budget the run goes on, but it cannot end in success.
		s.conclude(failed, s.failures(), false)
	}
	w.fill()
}

func (s *step) reboot(spec *plan.Reboot, nodes []string) {
	stages := s.machine.scope.Stages(nodes, spec.Batch, plan.Amount{}, nil)
	s.arrange(stages)
	look := call{function: "grains.item", positional: []any{"boot_id", "reboot_required"}, looks: true}
	(&window{step: s, stages: stages, work: func(w *window, nodes []string) {
		s.send(look, nodes, func(place *seat, result *proto.StepResult) {
			grains := wire.DecodeDict(result.Return)
			bootID, node := value.Str(grains.At("boot_id")), place.node
			switch {
			case result.Status != ok:
				w.release(node, result.Status, result.Comment)
			case place.bootID != "" && place.bootID != bootID:
				s.rebooted(w, place) // it came back after the last attempt had given up
			case spec.Once && s.machine.rebooted[node]:
				w.release(node, skipped, "the run has rebooted it already")
			case spec.When == "required" && !value.Truthy(grains.At("reboot_required")):
				w.release(node, skipped, "it needs no reboot")
			case !value.Truthy(grains.At("boot_id")):
				w.release(node, failed, "it has no grain boot_id, so the end of a reboot could not be told")
			case s.machine.test():
				s.machine.rebooted[node] = true
				s.predict(w, []string{node}, "reboot")
			case s.stopping():
				w.release(node, interrupted, "the run stopped first")
			default:
				place.bootID = bootID
				s.rebootNode(w, place, spec)
			}
		})
	}}).fill()
}

func (s *step) rebootNode(w *window, place *seat, spec *plan.Reboot) {
	s.machine.say(s, place.node, false, "rebooting")
	s.send(call{function: "system.reboot", timeout: spec.Timeout}, []string{place.node}, func(_ *seat, result *proto.StepResult) {
		// A result that was lost may have been lost to the reboot itself, so only the boot ID can tell.
		if result.Status == failed || result.Status == unreachable || result.Status == held {
			place.bootID = ""
			w.release(place.node, result.Status, result.Comment)
			return
		}
		s.ask(&Await{Node: place.node, BootID: place.bootID, Timeout: spec.Timeout}, false, func(entry *proto.RunEntry) {
			switch {
			case entry == nil:
				w.release(place.node, interrupted, "the run stopped waiting for its reboot")
			case entry.GetReturned():
				s.rebooted(w, place)
			default:
				w.release(place.node, timeout, fmt.Sprintf("it did not come back with a new boot ID within %s", spec.Timeout))
			}
		})
	})
}

func (s *step) rebooted(w *window, place *seat) {
	s.machine.rebooted[place.node] = true
	s.noteChanges(place, "rebooted")
	w.release(place.node, ok, "")
}
