package cmd

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

// runScript copies a script to a private file and runs it. arguments is a piece of shell, or a list of words.
func (o options) runScript(ctx context.Context, env *function.Env, location string, template fetch.Template, arguments any) (outcome, error) {
	perms, err := disk.Owner{User: o.User}.Perms(env, nil)
	if err != nil {
		return outcome{}, err
	}
	file, err := fetch.Find(ctx, env, fetch.Unverified(location))
	if err != nil {
		return outcome{}, err
	}
	defer file.Close()
	content, err := file.Render(ctx, template, nil)
	if _, inTemplate := errors.AsType[*source.Error](err); inTemplate {
		return outcome{}, err
	} else if err != nil { // As in Salt, a script that cannot be had counts as one that failed.
		return outcome{Result: process.Result{Code: 1}}, err
	}
	script, err := saveScript(o.scriptDir(env), path.Ext(file.Base()), content, perms)
	if err != nil {
		return outcome{}, err
	}
	line := shellquote.Join(script)
	if words, isList := value.Items(arguments); isList {
		line += " " + shellquote.Join(texts(words)...)
	} else if arguments != nil {
		line += " " + value.Str(arguments)
	}
	if o.Background { // It has to outlast us, so it is removed when it has run.
		line = "trap " + shellquote.Join(shellquote.Join("rm", "-f", script)) + " EXIT; " + line
	}
	result, err := o.execute(ctx, env, o.inShell(env, line))
	if err != nil || !o.Background {
		_ = os.Remove(script) // The script may have removed itself.
	}
	return result, err
}

// scriptDir is cwd, as in Salt, which is the way round a /tmp mounted noexec. A test writes there only if it must.
func (o options) scriptDir(env *function.Env) string {
	var mount syscall.Statfs_t
	if env.Test && syscall.Statfs(os.TempDir(), &mount) == nil && mount.Flags&syscall.MS_NOEXEC == 0 {
		return ""
	}
	return o.Dir
}

func saveScript(dir, extension, content string, perms disk.Perms) (string, error) {
	// A child forked meanwhile would hold the file open for writing, and running it would fail as "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(dir, "orch-script-*"+strings.ReplaceAll(extension, "*", ""))
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Chown(perms.IDs()), file.Chmod(0o500), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

func texts(items []any) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = value.Str(item)
	}
	return words
}
