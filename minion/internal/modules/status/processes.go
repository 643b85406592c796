package status

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

type running struct {
	pid                int
	uid, name, command string
}

// processes passes over one that ends meanwhile.
func processes() (all []running, _ error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		status, statusErr := os.ReadFile("/proc/" + entry.Name() + "/status")
		words, wordsErr := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if cmp.Or(statusErr, wordsErr) != nil {
			continue
		}
		field := func(name string) string {
			_, rest, _ := strings.Cut("\n"+string(status), "\n"+name+":\t")
			return rest[:max(0, strings.IndexAny(rest, "\t\n"))]
		}
		argv := strings.Split(strings.TrimRight(string(words), "\x00"), "\x00")
		p := running{pid, field("Uid"), field("Name"), strings.Join(argv, " ")}
		if whole := filepath.Base(argv[0]); len(p.name) == 15 && strings.HasPrefix(whole, p.name) { // The kernel cuts it there.
			p.name = whole
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b running) int { return a.pid - b.pid })
	return all, err
}

func procs(context.Context, *function.Env, struct{}) (any, error) {
	all, err := processes()
	described, names := value.NewDict(), map[string]string{}
	for _, p := range all {
		if names[p.uid] == "" {
			names[p.uid] = p.uid
			if account, err := user.LookupId(p.uid); err == nil {
				names[p.uid] = account.Username
			}
		}
		described.Set(strconv.Itoa(p.pid), value.NewDict("user", names[p.uid], "cmd", cmp.Or(p.command, "["+p.name+"]")))
	}
	return described, err
}

type pgrepArgs struct {
	Pattern string `arg:"pattern,required" doc:"Text that the process's name holds."`
	User    string `arg:"user" doc:"Only this user's."`
	Full    bool   `arg:"full" doc:"Look in its whole command line."`
	IsRegex bool   `arg:"pattern_is_regex" doc:"The pattern is a regular expression."`
}

func (a pgrepArgs) find() (pids []int, _ error) {
	if !a.IsRegex {
		a.Pattern = pyregex.Escape(a.Pattern)
	}
	pattern, err := pyregex.Compile(a.Pattern, 0)
	if err != nil {
		return nil, err
	}
	all, err := processes()
	if err != nil {
		return nil, err
	}
	if a.User != "" {
		account, err := process.LookupUser(a.User)
		if err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, func(p running) bool { return p.uid != strconv.Itoa(account.UID) })
	}
	for _, p := range all {
		text := p.name
		if a.Full {
			text = p.command
		}
		// The command line of `orch-minion call` holds the pattern itself.
		if match, err := pattern.Search(text); err != nil {
			return nil, err
		} else if match != nil && (!a.Full || p.pid != os.Getpid()) {
			pids = append(pids, p.pid)
		}
	}
	return pids, nil
}

func pgrep(_ context.Context, _ *function.Env, args pgrepArgs) (any, error) {
	pids, err := args.find()
	if pids == nil {
		return nil, err
	}
	return value.ListOf(pids), err
}

type pidArgs struct {
	Pattern string `arg:"sig,required" doc:"A regular expression."`
}

func pid(_ context.Context, _ *function.Env, args pidArgs) (any, error) {
	pids, err := pgrepArgs{Pattern: args.Pattern, Full: true, IsRegex: true}.find()
	return strings.Join(value.Texts(value.ListOf(pids)), "\n"), err
}
