package trigger

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/target"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

const longestInterval = 10 * 366 * 24 * time.Hour

// Schedule is a job or a plan that starts again and again.
type Schedule struct {
	Name   string
	Action Action
	// Operator, if set, is the one under whose rules it acts.
	Operator string
	// Timing says in words when it starts.
	Timing string
	At     source.Position

	every   time.Duration
	cron    cron.Schedule // nil if every is set
	splay   time.Duration
	windows []window
	zone    *time.Location
}

type scheduleArgs struct {
	Function    string        `arg:"function,required"`
	Args        []any         `arg:"args"`
	Kwargs      *value.Dict   `arg:"kwargs"`
	Tgt         any           `arg:"tgt"`
	TgtType     string        `arg:"tgt_type"`
	Batch       string        `arg:"batch"`
	MaxFailures string        `arg:"max_failures"`
	Timeout     time.Duration `arg:"timeout"`
	Operator    string        `arg:"operator"`
	Enabled     bool          `arg:"enabled" default:"true"`

	Seconds  float64       `arg:"seconds"`
	Minutes  float64       `arg:"minutes"`
	Hours    float64       `arg:"hours"`
	Days     float64       `arg:"days"`
	Cron     string        `arg:"cron"`
	Splay    time.Duration `arg:"splay"`
	Windows  []string      `arg:"window"`
	Timezone string        `arg:"timezone" default:"Local"`
}

func (s *Set) addSchedules(section any, at spot, secrets []string) {
	entries, isDict := section.(*value.Dict)
	if !isDict {
		s.fault(at.errorf("the schedule is a mapping, with a name for each entry"))
	}
	for i, key := range entries.Keys() {
		schedule, err := parseSchedule(value.Str(key), entries.At(key), at.child(i), secrets)
		if err != nil {
			s.fault(err)
		} else if schedule == nil {
			continue
		} else if same := slices.IndexFunc(s.Schedules, func(other *Schedule) bool { return other.Name == schedule.Name }); same >= 0 {
			s.fault(schedule.At.Errorf("there is a schedule %s at %s already; rename one", schedule.Name, s.Schedules[same].At))
		} else {
			s.Schedules = append(s.Schedules, schedule)
		}
	}
}

// parseSchedule returns nil for one that is not enabled.
func parseSchedule(name string, entry any, at spot, secrets []string) (*Schedule, error) {
	options, isDict := entry.(*value.Dict)
	if err := target.ValidateRole(name); err != nil {
		return nil, at.errorf("a schedule is named like a role: %w", err)
	} else if !isDict {
		return nil, at.errorf(`want lines such as "function: state.apply" under %s, with no dashes`, name)
	}
	given := newSettings(options, at)
	written, err := bind[scheduleArgs]("the schedule "+name, nil, given)
	if err != nil {
		return nil, err
	}
	s := &Schedule{Name: name, Operator: written.Operator, At: at.position(), splay: written.Splay}
	if err := s.setTiming(written, given); err != nil {
		return nil, err
	} else if s.Action, err = written.action(given, secrets); err != nil || !written.Enabled {
		return nil, err
	}
	return s, nil
}

func (a scheduleArgs) action(given settings, secrets []string) (Action, error) {
	arguments, err := saltyaml.ParseArgList(a.Args, a.Kwargs, false)
	if err != nil {
		return Action{}, given.spotOf("args").errorf("%w", err)
	} else if len(arguments.Secrets) > 0 || holdsAny(given.Dict, secrets) {
		return Action{}, given.at.errorf("%s", tree.SecretInTree)
	}
	c := call{function: a.Function, positional: arguments.Positional, keywords: newSettings(arguments.Keywords, given.spotOf("kwargs")), at: given.spotOf("function")}
	if isPlan(a.Function) {
		for _, key := range []string{"tgt", "tgt_type", "batch", "max_failures", "timeout"} {
			if given.Has(key) {
				return Action{}, given.spotOf(key).errorf("a plan takes no %s; to keep it to some nodes, write kwargs: {limit: TARGET}", key)
			}
		}
		return c.plan()
	} else if a.Tgt == nil {
		return Action{}, given.at.errorf("the argument %q is required; write tgt: '*' for every node", "tgt")
	}
	expression, err := target.FromSalt(a.Tgt, a.TgtType)
	if err != nil {
		return Action{}, given.spotOf("tgt").errorf("%w", err)
	}
	return c.job(expression, batching{a.Batch, a.MaxFailures}, a.Timeout, given)
}

func holdsAny(v any, texts []string) (found bool) {
	walk(v, func(leaf any) any {
		text, isText := leaf.(string)
		found = found || isText && slices.Contains(texts, text)
		return leaf
	})
	return found
}

func (s *Schedule) setTiming(a scheduleArgs, given settings) (err error) {
	if s.zone, err = time.LoadLocation(a.Timezone); err != nil {
		return given.spotOf("timezone").errorf("%w; want a name such as Europe/Berlin or UTC", err)
	}
	switch seconds := a.Seconds + 60*(a.Minutes+60*(a.Hours+24*a.Days)); {
	case (a.Cron == "") == (seconds == 0):
		return given.at.errorf("the schedule %s needs either cron, or an interval in seconds, minutes, hours or days", s.Name)
	case a.Cron != "":
		if s.cron, err = parseCron(a.Cron); err != nil {
			return given.spotOf("cron").errorf("cron: %w; want minute, hour, day, month and weekday (0 to 7), as in '30 2 * * sat'", err)
		}
		s.Timing = "cron " + a.Cron
	case seconds >= 1 && seconds <= longestInterval.Seconds():
		s.every = time.Duration(seconds * float64(time.Second))
		s.Timing = "every " + shortDuration(s.every)
	default:
		return given.at.errorf("the interval of %s must be from a second to ten years", s.Name)
	}
	if s.splay > longestInterval {
		return given.spotOf("splay").errorf("the splay must be at most ten years")
	} else if s.splay > 0 {
		s.Timing += ", splay " + shortDuration(s.splay)
	}
	for _, text := range a.Windows {
		parsed, err := parseWindow(text)
		if err != nil {
			return given.spotOf("window").errorf("%w", err)
		}
		s.windows, s.Timing = append(s.windows, parsed), s.Timing+", "+text
	}
	if a.Timezone != "Local" {
		s.Timing += ", " + a.Timezone
	}
	return nil
}

func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Next returns the time after now that follows the one that was last planned. That is zero at first.
func (s *Schedule) Next(last, now time.Time) time.Time {
	if s.cron != nil {
		return nextCron(s.cron, now.In(s.zone))
	} else if next := last.Add(s.every); next.After(now) {
		return next
	}
	return now.Add(s.every)
}

// Due returns when to start what is planned for a time: in a window, and after a random splay that stays inside it.
func (s *Schedule) Due(planned time.Time) time.Time {
	splay := s.splay
	if len(s.windows) > 0 {
		planned = s.opening(planned)
		// The second half is left for the work.
		splay = min(splay, s.Closing(planned).Sub(planned)/2)
	}
	return planned.Add(rand.N(splay + 1))
}

// lateCron is how long after its time a cron entry may still start, where no window says that later is fine too.
const lateCron = 10 * time.Minute

// Missed reports whether it is too late to start what was due at a time.
func (s *Schedule) Missed(due, now time.Time) bool {
	return s.cron != nil && len(s.windows) == 0 && now.Sub(due) > lateCron
}
