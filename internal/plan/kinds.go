package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/plan/migration"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Spec is a step's arguments: a pointer to one of the structs in this file, or an [Operation].
type Spec interface {
	common() *Common
	check() error
}

func coreKinds() map[string]Kind {
	return map[string]Kind{
		"salt.state":          KindOf[State](),
		"salt.function":       KindOf[Function](),
		"salt.runner":         KindOf[Runner](),
		"salt.wait_for_event": KindOf[WaitForEvent](),
		"orch.select":         KindOf[Select](),
		"orch.rolling":        KindOf[Rolling](),
		"orch.gate":           KindOf[Gate](),
		"orch.soak":           KindOf[Soak](),
		"orch.undo":           KindOf[Undo](),
		"orch.window":         KindOf[Window](),
		"orch.reboot":         KindOf[Reboot](),
		"orch.approve":        KindOf[Approve](),
		"orch.migrations":     KindOf[Migrations](),
		"orch.release":        KindOf[Release](),
		"orch.delete_key":     KindOf[DeleteKey](),

		"test.nop":                     KindOf[Verdict](),
		"test.show_notification":       KindOf[Verdict](),
		"test.succeed_without_changes": KindOf[Verdict](),
		"test.succeed_with_changes":    KindOf[Verdict](),
		"test.fail_without_changes":    KindOf[Verdict](),
	}
}

// Job is what Salt's two steps on nodes share.
type Job struct {
	Batch         Batch         `arg:"batch"`
	Timeout       time.Duration `arg:"timeout"`
	Confirm       time.Duration `arg:"confirm"`
	ExpectMinions bool          `arg:"expect_minions" default:"true"`
	FailMinions   []string      `arg:"fail_minions"`
	AllowFail     int           `arg:"allow_fail"`
}

func (j *Job) settle(t *Target) {
	j.FailMinions = splitCommas(j.FailMinions)
	t.Optional = t.Optional || !j.ExpectMinions
}

func splitCommas(texts []string) []string {
	return strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// State applies SLS files or the highstate.
type State struct {
	Common
	Target
	Job
	SLS       []string    `arg:"sls"`
	Highstate bool        `arg:"highstate"`
	Pillar    *value.Dict `arg:"pillar"`
	Exclude   any         `arg:"exclude"`
	Test      bool        `arg:"test"`
	Saltenv   string      `arg:"saltenv"`
	Pillarenv string      `arg:"pillarenv"`
	// Jobs always wait their turn on a node.
	Queue      any `arg:"queue"`
	Concurrent any `arg:"concurrent"`
}

func (s *State) check() error {
	s.settle(&s.Target)
	s.SLS = splitCommas(s.SLS)
	switch {
	case s.Highstate:
		s.SLS = nil
	case len(s.SLS) == 0:
		return errors.New("say what to apply, with sls or highstate: true")
	}
	return nil
}

// Function calls the execution function Name.
type Function struct {
	Common
	Target
	Job
	Arguments
	// SecretPillar is the pillar key at which later steps find the return.
	SecretPillar string `arg:"secret_pillar"`
}

func (f *Function) check() error {
	f.settle(&f.Target)
	return f.Arguments.check(f.Name)
}

// Runner calls the function Name on the master.
type Runner struct {
	Common
	Arg    any         `arg:"arg"`
	Kwargs *value.Dict `arg:"**kwargs"`
}

// Runners returns the functions that salt.runner knows, besides saltutil.*.
func Runners() []string { return []string{"manage.up", "manage.down", "mine.get"} }

func (r *Runner) check() error {
	if slices.Contains(Runners(), r.Name) || strings.HasPrefix(r.Name, "saltutil.") {
		return nil
	}
	return fmt.Errorf("there is no runner %q%s", r.Name, suggest.Hint(r.Name, Runners()))
}

// WaitForEvent waits until an event whose tag matches Name has been seen for each ID.
type WaitForEvent struct {
	Common
	IDs     []string      `arg:"id_list,required"`
	EventID string        `arg:"event_id" default:"id"`
	Timeout time.Duration `arg:"timeout" default:"300"`
	Node    string        `arg:"node" default:"master"`
}

func (w *WaitForEvent) check() error { return oneOf("node", w.Node, "master") }

func oneOf(argument, given string, choices ...string) error {
	if slices.Contains(choices, given) {
		return nil
	}
	return fmt.Errorf("%s cannot be %q, only %s%s", argument, given, strings.Join(choices, ", "), suggest.Hint(given, choices))
}

// Select narrows a run to the nodes that are due.
type Select struct {
	Common
	Target
	// Due is "update", "migrations", that of an extension, or "always" to take every node and no migration.
	Due string `arg:"due,required"`
}

// Rolling runs a plan for each node, in a sliding window.
type Rolling struct {
	Common
	Target
	SLS         string `arg:"sls,required"`
	Batch       Batch  `arg:"batch" default:"1"`
	MaxFailures Amount `arg:"max_failures"`
	Canaries    Amount `arg:"canaries"`
	// Domain is a grain. Nodes that differ in it are never in the window together.
	Domain string `arg:"domain"`
	// Soak is how long the canaries wait at the step orch.soak of their plan.
	Soak time.Duration `arg:"soak"`
	// Window, if set, is when a node may start.
	Window *Hours `arg:"window"`
	// Rollback is the plan for a node whose own has failed.
	Rollback string `arg:"rollback"`
}

func (r *Rolling) check() error {
	if r.Soak > 0 && r.Canaries == (Amount{}) {
		r.Canaries = Amount{number: 1}
	}
	return nil
}

// Gate fails unless an earlier step finished on every node, or its checks come to pass on each.
type Gate struct {
	Common
	Target
	Arguments
	Step     string        `arg:"step"`
	Function string        `arg:"function"`
	Expect   *any          `arg:"expect"`
	Checks   []Check       `arg:"checks"`
	Timeout  time.Duration `arg:"timeout" default:"60"`
	Interval time.Duration `arg:"interval" default:"2"`
}

func (g *Gate) check() error {
	g.Limit = false
	switch {
	case g.Checks != nil && (g.Step != "" || g.Function != ""):
		return errors.New("give checks alone, without step or function")
	case g.Checks == nil && (g.Step == "") == (g.Function == ""):
		return errors.New("give either step, or the function that checks health")
	case g.Step != "" && g.Tgt != nil:
		return errors.New("a gate on a step looks at that step's nodes, and takes no tgt")
	case g.Function == "":
		return nil
	}
	g.Checks = []Check{{Function: g.Function, Arguments: g.Arguments, Expect: g.Expect}}
	return g.Checks[0].check(g.Function)
}

// Reboot reboots nodes and waits for each to report a new boot ID.
type Reboot struct {
	Common
	Target
	// When is "always", or "required" to go by the grain reboot_required.
	When string `arg:"when" default:"always"`
	// Once passes over a node that the run has rebooted already.
	Once    bool          `arg:"once"`
	Batch   Batch         `arg:"batch" default:"1"`
	Timeout time.Duration `arg:"timeout" default:"15m"`
}

func (r *Reboot) check() error { return oneOf("when", r.When, "always", "required") }

// Approve waits for the operator.
type Approve struct {
	Common
	Message string `arg:"message"`
	// Timeout is 0 for no deadline.
	Timeout time.Duration `arg:"timeout"`
}

// Migrations runs the hooks of one point that are owed.
type Migrations struct {
	Common
	Hook    string        `arg:"hook"`
	Batch   Batch         `arg:"batch"`
	Timeout time.Duration `arg:"timeout"`
}

func (m *Migrations) check() error {
	if m.Hook == "" {
		m.Hook = m.Name
	}
	return oneOf("hook", m.Hook, migration.Names()...)
}

// Release sets the grain "release" to that of the run.
type Release struct {
	Common
	Target
}

// DeleteKey has the master forget a node, unless it has been enrolled anew since the run began.
type DeleteKey struct {
	OnMaster
	Target
}

// Conduct implements [Operation].
func (*DeleteKey) Conduct() Conduct { return Conduct{Disruption: "delete the key of", Deletes: true} }

// Verdict is one of Salt's test states, which does nothing but succeed or fail.
type Verdict struct {
	Common
	Comment string `arg:"comment|text"`
}
