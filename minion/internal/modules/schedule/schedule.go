// Package schedule has a node call a function by itself, with a timer of systemd.
package schedule

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the schedule states.
func States() []state.Func {
	return []state.Func{
		state.New("schedule.present", "Have a timer of systemd call a function with `orch-minion call`.", present).
			Without("when", "once", "range", "until", "after", "skip_during_range", "run_after_skip_range", "returner", "return_config", "return_kwargs", "metadata"),
		state.New("schedule.absent", "Remove such a timer.", absent),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"What to call it. Its units are orch-schedule-NAME.timer and .service."`
}

// unit returns the name of the two units. A hash stands for the characters that they cannot have.
func (a nameArgs) unit() string {
	name := strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r == '-' || r == '_' {
			return r
		}
		return -1
	}, a.Name)
	if sum := sha256.Sum256([]byte(a.Name)); name != a.Name {
		name = fmt.Sprintf("%s-%x", name, sum[:4])
	}
	return "orch-schedule-" + name
}

func (a nameArgs) file(kind string) string { return "/etc/systemd/system/" + a.unit() + "." + kind }

func systemctl(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if _, err := process.Output(ctx, strings.Fields("systemctl "+command)...); err != nil {
			return err
		}
	}
	return nil
}

type presentArgs struct {
	nameArgs
	Function   string        `arg:"function,required" doc:"The function, such as state.apply."`
	Args       []any         `arg:"job_args" doc:"Its arguments."`
	Keywords   *value.Dict   `arg:"job_kwargs" doc:"Its arguments by name."`
	Seconds    int           `arg:"seconds" doc:"Part of the interval."`
	Minutes    int           `arg:"minutes" doc:"Part of the interval."`
	Hours      int           `arg:"hours" doc:"Part of the interval."`
	Days       int           `arg:"days" doc:"Part of the interval."`
	Cron       string        `arg:"cron" doc:"In place of an interval, the five fields of a crontab."`
	Splay      time.Duration `arg:"splay" doc:"The longest random delay."`
	AtStart    bool          `arg:"run_on_start" default:"true" doc:"With an interval, also call it when the timer starts, as at boot."`
	Enabled    bool          `arg:"enabled" default:"true" doc:"With false, the timer is there and off."`
	MaxRunning int           `arg:"maxrunning" default:"1" doc:"Only 1 is supported."`
	Persist    any           `arg:"persist" doc:"Has no effect."`
	ReturnJob  any           `arg:"return_job" doc:"Has no effect: the result is in the unit's journal."`
	JidInclude any           `arg:"jid_include" doc:"Has no effect."`
}

func (a presentArgs) timer() (string, error) {
	interval := a.Seconds + 60*(a.Minutes+60*(a.Hours+24*a.Days))
	if (interval > 0) == (a.Cron != "") {
		return "", errors.New("give either cron, or an interval in seconds, minutes, hours and days")
	}
	first := interval
	if a.AtStart {
		first = 1
	}
	when := fmt.Sprintf("OnActiveSec=%d\nOnUnitActiveSec=%d\n", first, interval)
	if a.Cron != "" {
		var err error
		if when, err = calendar(a.Cron); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("[Timer]\n%sAccuracySec=1\nRandomizedDelaySec=%.0f\n\n[Install]\nWantedBy=timers.target\n", when, a.Splay.Seconds()), nil
}

// spelled returns a word of a command line that is read as v, under key if there is one.
func spelled(key string, v any) (string, error) {
	quoted, err := value.JSONStyle{}.Dumps(v)
	for _, word := range []string{quoted, value.Str(v)} {
		if key != "" {
			word = key + "=" + word
		}
		positional, keywords, unread := saltyaml.ParseArgs([]string{word})
		if err == nil && unread == nil && (len(positional) == 1 && key == "" && value.Equal(positional[0], v) || keywords.Has(key) && value.Equal(keywords.At(key), v)) {
			return word, nil
		}
	}
	return "", fmt.Errorf("the argument %.60s cannot be written on a command line", value.Repr(v))
}

func (a presentArgs) service(env *function.Env) (string, error) {
	words := []string{"call", "--local", "--", a.Function}
	if env.Mine != nil {
		words[1] = "--data-dir=" + filepath.Dir(env.Node.CacheDir())
	}
	for _, v := range a.Args {
		word, err := spelled("", v)
		if err != nil {
			return "", err
		}
		words = append(words, word)
	}
	for key, v := range a.Keywords.All() {
		word, err := spelled(value.Str(key), v)
		if err != nil {
			return "", err
		}
		words = append(words, word)
	}
	command := "orch-minion"
	for _, word := range words {
		command += ` '` + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "%", "%%", "$", "$$").Replace(word) + `'`
	}
	return "[Unit]\nAfter=orch-minion.service\n\n[Service]\nType=oneshot\nKillMode=process\nExecStart=" + command + "\n", nil
}

func present(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	if args.MaxRunning != 1 {
		return state.Change{}, errors.New("maxrunning can only be 1")
	}
	_, unknown := env.Find(args.Function)
	timer, timerErr := args.timer()
	service, serviceErr := args.service(env)
	oldTimer, timerUnread := disk.Read(args.file("timer"))
	oldService, serviceUnread := disk.Read(args.file("service"))
	exposed := env.RefuseSecrets("every user of the node can read a unit", value.NewList(args.Args...), args.Keywords)
	if err := errors.Join(unknown, timerErr, serviceErr, timerUnread, serviceUnread, exposed); err != nil {
		return state.Change{}, err
	}
	name := args.unit() + ".timer"
	isActive, isEnabled := systemctl(ctx, "is-active "+name) == nil, systemctl(ctx, "is-enabled "+name) == nil
	if timer == oldTimer && service == oldService && isActive == args.Enabled && isEnabled == args.Enabled {
		return state.None("%s is scheduled as it should be", args.Name), nil
	}
	outcome := "modified"
	if oldTimer == "" {
		outcome = "added"
	}
	return state.Change{Summary: "schedule " + args.Name, Changes: value.NewDict(args.Name, outcome),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if err := errors.Join(disk.WriteText(args.file("service"), service, 0o644), disk.WriteText(args.file("timer"), timer, 0o644)); err != nil {
				return err
			}
			if !args.Enabled {
				return systemctl(ctx, "daemon-reload", "disable --now "+name)
			}
			return systemctl(ctx, "daemon-reload", "enable "+name, "restart "+name)
		}}, nil
}

func absent(_ context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if text, err := disk.Read(args.file("timer")); text == "" {
		return state.None("%s is not scheduled", args.Name), err
	}
	return state.Change{Summary: "remove the schedule " + args.Name, Changes: value.NewDict(args.Name, "removed"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if err := systemctl(ctx, "disable --now "+args.unit()+".timer"); err != nil {
				return err
			}
			return errors.Join(os.RemoveAll(args.file("service")), os.Remove(args.file("timer")), systemctl(ctx, "daemon-reload"))
		}}, nil
}
