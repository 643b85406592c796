// Package cron manages users' crontabs, through the crontab program.
package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the cron states.
func States() []state.Func {
	return []state.Func{
		state.New("cron.present", "Have a job in a user's crontab.", editing(present)).
			NotEmpty("user", "minute", "hour", "daymonth", "month", "dayweek"),
		state.New("cron.absent", "Keep a job out of a user's crontab.", editing(absent)).NotEmpty("user"),
		state.New("cron.file", "Replace a user's whole crontab.", file).Without("backup").NotEmpty("user"),
		state.New("cron.env_present", "Set a variable in a user's crontab.", editing(envPresent)).NotEmpty("user"),
		state.New("cron.env_absent", "Keep a variable out of a user's crontab.", editing(envAbsent)).NotEmpty("user"),
	}
}

// Functions returns the cron functions.
func Functions() []function.Func {
	return []function.Func{function.Reads("cron.raw_cron", "Return a user's crontab.",
		func(ctx context.Context, _ *function.Env, args userArgs) (any, error) { return read(ctx, args.User) })}
}

type userArgs struct {
	User string `arg:"user" default:"root" doc:"Whose crontab."`
}

type tabArgs struct {
	Name string `arg:"name,required" doc:"The command, or the variable."`
	userArgs
}

func (a tabArgs) common() tabArgs { return a }

// read returns "" for a node with no cron and for a user who does not exist, as an earlier state may add either.
func read(ctx context.Context, user string) (string, error) {
	if found, err := account.FindUser(ctx, user); found == nil {
		return "", err
	}
	out, err := process.Output(ctx, "crontab", "-u", user, "-l")
	if errors.Is(err, exec.ErrNotFound) || err != nil && strings.Contains(err.Error(), "no crontab for") {
		return "", nil
	}
	return out, err
}

// editing makes a state of a function that edits a crontab.
func editing[A interface{ common() tabArgs }](edit func(*tab, *function.Env, A) error) func(context.Context, *function.Env, A) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args A) (state.Change, error) {
		name, user := args.common().Name, args.common().User
		text, err := read(ctx, user)
		if err != nil {
			return state.Change{}, err
		}
		t := parseTab(split(text))
		before := t.lines()
		if err := edit(t, env, args); err != nil {
			return state.Change{}, err
		}
		if err := noteSecret(env, user, t.lines()); err != nil || slices.Equal(before, t.lines()) {
			return unchanged(user), err
		}
		return install(user, t.lines(), value.NewDict(user, name)), nil
	}
}

// place stands for the path of a crontab, which only the crontab program knows.
func place(user string) string { return "the crontab of " + user }

// noteSecret keeps a secret out of the diffs of cron.file, also once it is no longer marked.
func noteSecret(env *function.Env, user string, text []string) error {
	if !env.Secrets.Holds(lines.Join(text)) {
		return nil
	}
	return disk.NoteSecret(env, place(user), true)
}

func unchanged(user string) state.Change {
	return state.None("The crontab of %s is already as it should be", user)
}

func install(user string, text []string, changes *value.Dict) state.Change {
	subjects := []undo.Subject{{Kind: UndoKind(), Name: user}}
	return state.Change{Summary: "change the crontab of " + user, Changes: changes, Undo: subjects, Apply: func(ctx context.Context, _ *state.Outcome) error {
		_, err := process.Command{Argv: []string{"crontab", "-u", user, "-"}, Stdin: lines.Join(text)}.Output(ctx)
		return err
	}}
}

type jobArgs struct {
	tabArgs
	Identifier any    `arg:"identifier" doc:"What the job is known by, so that its command can change. By default, the command."`
	Special    string `arg:"special" doc:"A schedule such as @reboot or @daily, in place of the five fields."`
}

func (a jobArgs) job() job {
	j := job{command: strings.TrimSpace(a.Name)}
	if j.identifier = j.command; value.Truthy(a.Identifier) {
		j.identifier = strings.TrimSpace(value.Str(a.Identifier))
	}
	return j
}

func absent(t *tab, _ *function.Env, args jobArgs) error {
	unwanted := args.job()
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.is(unwanted.identifier, unwanted.command) })
	return nil
}

type presentArgs struct {
	jobArgs
	Minute    string  `arg:"minute" default:"*" doc:"As in crontab. In any field, random or random:LOW-HIGH picks a number for this node, and keeps it."`
	Hour      string  `arg:"hour" default:"*" doc:"As in crontab."`
	DayMonth  string  `arg:"daymonth" default:"*" doc:"The day of the month, as in crontab."`
	Month     string  `arg:"month" default:"*" doc:"As in crontab."`
	DayWeek   string  `arg:"dayweek" default:"*" doc:"The day of the week, as in crontab."`
	Comment   *string `arg:"comment" doc:"A comment to write above it."`
	Commented bool    `arg:"commented" doc:"Keep it in the crontab, but turned off."`
}

// schedule returns the job's times. A random field keeps its number from current.
func (a presentArgs) schedule(seed, current string) (string, error) {
	if a.Special != "" {
		return a.Special, nil
	}
	fields, kept := []string{a.Minute, a.Hour, a.DayMonth, a.Month, a.DayWeek}, strings.Fields(current)
	for i, bounds := range [][2]int{{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}} {
		fields[i] = strings.ToLower(strings.TrimSpace(fields[i]))
		limits, isRandom := strings.CutPrefix(fields[i], "random")
		if !isRandom {
			continue
		}
		low, high := bounds[0], bounds[1]
		if _, err := fmt.Sscanf(limits, ":%d-%d", &low, &high); limits != "" && err != nil || low > high || low < 0 || high > 59 {
			return "", fmt.Errorf("%q is not random, or random:LOW-HIGH", fields[i])
		}
		fields[i] = strconv.Itoa(low + int(crc32.ChecksumIEEE(fmt.Append(nil, seed, i))>>1)%(high-low+1))
		if len(kept) == len(fields) {
			if n, err := strconv.Atoi(kept[i]); err == nil && (limits == "" || low <= n && n <= high) {
				fields[i] = kept[i]
			}
		}
	}
	return strings.Join(fields, " "), nil
}

func present(t *tab, env *function.Env, args presentArgs) (err error) {
	wanted := args.job()
	at := slices.IndexFunc(t.entries, func(e entry) bool { return e.is(wanted.identifier, wanted.command) })
	if at < 0 {
		at, t.entries = len(t.entries), append(t.entries, entry{job: &job{}})
	}
	current := t.entries[at].job
	if wanted.comment, wanted.disabled = current.comment, args.Commented; args.Comment != nil {
		wanted.comment = ""
		for line := range strings.Lines(*args.Comment) {
			wanted.comment += strings.TrimSpace(line) + "\n"
		}
		wanted.comment = strings.TrimSpace(wanted.comment)
		if slices.ContainsFunc(wanted.lines(), isCommentedJob) {
			return fmt.Errorf("a line of the comment %q reads as a job; reword it", wanted.comment)
		}
	}
	if wanted.schedule, err = args.schedule(env.ID+wanted.identifier, current.schedule); err != nil {
		return err
	}
	line := wanted.schedule + " " + wanted.command
	if again, ok := parseJob(line); !ok || again.command != wanted.command || strings.ContainsAny(line+wanted.identifier, "\r\n") {
		return fmt.Errorf("%q is not one line of a crontab; check the times, and put a long command in a script", line)
	}
	if *current != wanted {
		t.entries[at] = entry{job: &wanted}
	}
	return nil
}

type envArgs struct {
	tabArgs
	Value string `arg:"value" doc:"Its value."`
}

func envPresent(t *tab, _ *function.Env, args envArgs) error {
	set := entry{line: args.Name + "=" + cmp.Or(strings.TrimSpace(args.Value), `""`)}
	if !set.sets(args.Name) || strings.ContainsAny(args.Name, "# \t") || strings.ContainsAny(set.line, "\r\n") {
		return fmt.Errorf("the variable %q and its value do not make one line of a crontab", args.Name)
	}
	if at := slices.IndexFunc(t.entries, func(e entry) bool { return e.sets(args.Name) }); at >= 0 {
		if _, current, _ := strings.Cut(t.entries[at].line, "="); args.Name+"="+strings.Trim(current, " \t") != set.line {
			t.entries[at] = set
		}
	} else {
		// A variable holds only for the jobs below it.
		t.entries = slices.Insert(t.entries, 0, set)
	}
	return nil
}

func envAbsent(t *tab, _ *function.Env, args tabArgs) error {
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.sets(args.Name) })
	return nil
}
