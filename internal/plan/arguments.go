package plan

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// Common is what every step takes.
type Common struct {
	Name     string `arg:"name"`
	Parallel bool   `arg:"parallel"`
	Retry    Retry  `arg:"retry"`
	// Repeat has a resume do the step again though it succeeded, since what it applies may have been fixed.
	Repeat bool `arg:"repeat"`
	// Failhard is how every step behaves already.
	Failhard any `arg:"failhard"`
}

func (c *Common) common() *Common { return c }

func (*Common) check() error { return nil }

// Target is which nodes a step takes.
type Target struct {
	Tgt      any    `arg:"tgt"`
	TgtType  string `arg:"tgt_type|expr_form"`
	Optional bool   `arg:"optional"`
	First    bool   `arg:"first"`
	Subset   int    `arg:"subset"`
	Limit    bool   `arg:"limit" default:"true"`
	// Unselected also takes the nodes that orch.select has found no reason to take.
	Unselected bool `arg:"unselected"`
	// Expression is empty where the step is about the node of its plan.
	Expression string
}

func (t *Target) target() *Target { return t }

// resolve sets Expression for a plan that is about node, or about none.
func (t *Target) resolve(node string) (err error) {
	if t.Subset < 0 {
		return fmt.Errorf("subset is a number of nodes, and cannot be %d", t.Subset)
	}
	if t.First {
		t.Subset = 1
	}
	if t.Tgt == nil && node == "" {
		return fmt.Errorf("the argument %q is required", "tgt")
	}
	if t.Tgt == nil {
		return nil
	}
	if t.Expression, err = target.FromSalt(t.Tgt, t.TgtType); err == nil && t.Expression == "" {
		return fmt.Errorf("the argument %q is empty", "tgt")
	}
	if node != "" && (t.Expression == node || t.Expression == "L@"+node) {
		t.Expression = ""
	}
	return err
}

// Amount is a count of nodes, or a percentage.
type Amount struct {
	number  float64
	percent bool
}

// UnmarshalArg reads 3 or "25%".
func (a *Amount) UnmarshalArg(v any) error {
	text, percent := strings.CutSuffix(value.Str(v), "%")
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if valid := percent && number <= 100 || !percent && number == float64(int32(number)); err != nil || !valid || number < 0 {
		return fmt.Errorf("want a count or a percentage, such as 2 or 25%%, not %.60s", value.Repr(v))
	}
	*a = Amount{number, percent && number > 0}
	return nil
}

// Of returns how many that is out of total, rounded down.
func (a Amount) Of(total int) int {
	if a.percent {
		return int(a.number * float64(total) / 100)
	}
	return int(a.number)
}

// Batch is the size of a window. The zero Batch holds every node.
type Batch struct{ amount Amount }

// UnmarshalArg reads an [Amount] above nothing.
func (b *Batch) UnmarshalArg(v any) error {
	if err := b.amount.UnmarshalArg(v); err != nil || b.amount.number > 0 {
		return err
	}
	return fmt.Errorf("a batch of %s would never take a node", value.Str(v))
}

// Of returns how many out of total go at a time, which is at least one.
func (b Batch) Of(total int) int {
	if b.amount.number == 0 {
		return max(total, 1)
	}
	return max(b.amount.Of(total), 1)
}

// Retry is how often a step that fails is tried.
type Retry struct {
	Attempts int           `arg:"attempts" default:"2"`
	Interval time.Duration `arg:"interval" default:"30"`
	Until    bool          `arg:"until" default:"true"`
	// Splay spreads the load of many nodes, and a step is tried by one master.
	Splay any `arg:"splay"`
}

// UnmarshalArg reads true or a dict.
func (r *Retry) UnmarshalArg(v any) (err error) {
	options, isDict := v.(*value.Dict)
	if !isDict && v != true {
		if v == false {
			return nil
		}
		return fmt.Errorf("want true or {attempts: N, interval: SECONDS}, not %.60s", value.Repr(v))
	}
	if err = newBinder(reflect.TypeFor[Retry]())(r, options); err == nil && !r.Until {
		return fmt.Errorf("a step can only be tried until it succeeds")
	}
	return err
}
