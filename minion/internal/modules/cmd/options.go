// Package cmd runs commands and scripts, as states and as execution functions.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
)

// options are the arguments that every way of running a command takes.
type options struct {
	Dir             string        `arg:"cwd" doc:"The working directory; by default the user's home."`
	Stdin           string        `arg:"stdin" doc:"Text for standard input, in which \\n is a newline."`
	User            string        `arg:"runas" doc:"The user to run as."`
	Group           string        `arg:"group" doc:"The group to run as."`
	Shell           string        `arg:"shell" doc:"The shell; by default the grain of that name."`
	Env             variables     `arg:"env" doc:"Environment variables, as a dict or a list of dicts."`
	CleanEnv        bool          `arg:"clean_env" doc:"Leave out the minion's own environment."`
	PrependPath     string        `arg:"prepend_path" doc:"Directories to put at the front of PATH."`
	Umask           *disk.Mode    `arg:"umask" doc:"The umask, in octal."`
	Timeout         time.Duration `arg:"timeout" doc:"Seconds after which the command and its children are ended."`
	Background      bool          `arg:"bg" doc:"Start the command and do not wait for it."`
	RawStdin        bool          `arg:"stdin_raw_newlines" doc:"Leave \\n in stdin as it is."`
	ResetLocale     bool          `arg:"reset_system_locale" default:"true" doc:"Run in the C locale."`
	Trim            bool          `arg:"rstrip" default:"true" doc:"Drop white space from the end of the output."`
	HideOutput      bool          `arg:"hide_output" doc:"Leave the output out of the result."`
	LogLevel        string        `arg:"output_loglevel" doc:"With quiet, the command is not logged. Output never is."`
	IgnoreRetcode   bool          `arg:"ignore_retcode" doc:"Do not fail the job for the exit status. A state still fails."`
	SuccessRetcodes []int         `arg:"success_retcodes" doc:"Exit statuses that count as 0."`
	SuccessStdout   []string      `arg:"success_stdout" doc:"Texts that mean success when standard output holds one."`
	SuccessStderr   []string      `arg:"success_stderr" doc:"Texts that mean success when standard error holds one."`
	UseVT           bool          `arg:"use_vt" doc:"Accepted and ignored: output is never streamed to the log."`
	SaltEnv         string        `arg:"saltenv" doc:"Only the job's own."`
}

// variables holds KEY=VALUE pairs.
type variables []string

func (vars *variables) UnmarshalArg(v any) error {
	items, isList := value.Items(v)
	if !isList {
		items = []any{v}
	}
	for _, item := range items {
		pairs, isDict := item.(*value.Dict)
		if !isDict {
			return fmt.Errorf("want a dict or a list of dicts, not a %s", value.TypeName(item))
		}
		for key, v := range pairs.All() {
			if v == nil {
				v = ""
			}
			*vars = append(*vars, value.Str(key)+"="+value.Str(v))
		}
	}
	return nil
}

// outcome is what a command did, after the options on success and output.
type outcome struct {
	process.Result
	// stopped is why the command was ended early.
	stopped error
}

func (o outcome) dict() *value.Dict {
	return value.NewDict("pid", o.PID, "retcode", o.Code, "stdout", o.Stdout, "stderr", o.Stderr)
}

// unfinished reports whether something else than the command itself ended it.
func (o outcome) unfinished() bool { return o.stopped != nil || o.Code < 0 }

func (o outcome) failure() error {
	if o.stopped != nil || o.Code == 0 {
		return o.stopped
	} else if o.Code < 0 {
		return fmt.Errorf("the command was ended by signal %d", -o.Code)
	}
	return fmt.Errorf("the command exited with status %d", o.Code)
}

func (o options) inShell(env *function.Env, line string) process.Command {
	shell, _ := env.Grains.At("shell").(string)
	return process.Command{Argv: []string{cmp.Or(o.Shell, shell, "/bin/sh"), "-c", withoutWaitingForSelf(line)}}
}

// execute runs command with the options. An error means that it did not start.
func (o options) execute(ctx context.Context, env *function.Env, command process.Command) (outcome, error) {
	if o.Dir != "" && !filepath.IsAbs(o.Dir) {
		return outcome{}, fmt.Errorf("cwd %q is not an absolute path", o.Dir)
	}
	command.Dir = cmp.Or(o.Dir, o.home())
	command.User, command.Group, command.Timeout = o.User, o.Group, o.Timeout
	command.Env, command.CleanEnv, command.Confined = o.environment(), o.CleanEnv, env.Test
	if command.Stdin = o.Stdin; !o.RawStdin {
		command.Stdin = strings.ReplaceAll(o.Stdin, `\n`, "\n")
	}
	if o.Umask != nil {
		command.Umask = new(o.Umask.FileMode())
	}
	if o.LogLevel != "quiet" {
		env.Log.Debug().Str("command", env.Secrets.Mask(strings.Join(command.Argv, " "))).Msg("running")
	}
	result, err := o.start(ctx, command)
	if errors.Is(err, process.ErrClosedDir) && o.Dir == "" {
		command.Dir = "/" // as for a home that is missing
		result, err = o.start(ctx, command)
	}
	if result.PID == 0 || o.Background {
		return outcome{Result: result}, err
	}
	holds := func(output string, texts []string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(output, text) })
	}
	if err != nil {
		result.Code = 1
	} else if slices.Contains(o.SuccessRetcodes, result.Code) || holds(result.Stdout, o.SuccessStdout) || holds(result.Stderr, o.SuccessStderr) {
		result.Code = 0
	}
	result.Stdout, result.Stderr = o.show(result.Stdout), o.show(result.Stderr)
	if errors.Is(err, process.ErrTimeout) {
		result.Stderr = strings.TrimLeft(result.Stderr+"\n"+err.Error(), "\n")
	}
	return outcome{result, err}, nil
}

func (o options) start(ctx context.Context, command process.Command) (process.Result, error) {
	switch {
	case !o.Background:
		return command.Run(ctx)
	case command.Confined:
		return process.Result{}, function.Decline(ctx, "start a command in the background")
	}
	pid, err := command.Start()
	return process.Result{PID: pid}, err
}

func (o options) show(output string) string {
	if o.HideOutput {
		return ""
	}
	if o.Trim {
		output = strings.TrimRightFunc(output, unicode.IsSpace)
	}
	return strings.ToValidUTF8(output, "\ufffd")
}

func (o options) home() string {
	home := disk.ExpandHome("~" + o.User)
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		return "/"
	}
	return home
}

func (o options) environment() []string {
	var pairs []string
	if o.ResetLocale {
		for category := range strings.FieldsSeq("CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES") {
			pairs = append(pairs, "LC_"+category+"=C")
		}
		pairs = append(pairs, "LANGUAGE=C")
	}
	pairs = append(pairs, o.Env...)
	if o.PrependPath != "" {
		path := os.Getenv("PATH")
		for _, pair := range o.Env {
			if given, isPath := strings.CutPrefix(pair, "PATH="); isPath {
				path = given
			}
		}
		pairs = append(pairs, "PATH="+o.PrependPath+":"+path)
	}
	return pairs
}
