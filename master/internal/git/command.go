package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"orch/internal/salt/mark/secret"
)

const (
	// On SIGTERM git deletes its lock files, which it is given this long for.
	endingGrace = 2 * time.Second
	keptOutput  = 4 << 10

	// Credentials go by way of the environment, which unlike a command line other users cannot read.
	credentialHelper = `!answer() { if [ "$1" = get ]; then printf 'password=%s\n' "$ORCH_GIT_PASSWORD"; fi; }; answer`
)

// command returns git, in the mirror. No word of args may come from a repository or a request.
func (m *Mirror) command(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{"--git-dir", m.dir, "--no-replace-objects"}
	for _, setting := range []string{"gc.autoDetach=false", "maintenance.autoDetach=false", "fetch.unpackLimit=1", "core.fsync=all"} {
		settings = append(settings, "-c", setting)
	}
	variables := []string{"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never"}
	if a := m.address; a.user+a.password != "" {
		section := "credential." + a.site
		if a.password != "" {
			// An empty one drops the user's own helpers, which would answer first or store the password.
			settings = append(settings, "-c", section+".helper=")
		}
		settings = append(settings, "--config-env="+section+".username=ORCH_GIT_USER", "-c", section+".helper="+credentialHelper)
		variables = append(variables, "ORCH_GIT_USER="+a.user, "ORCH_GIT_PASSWORD="+a.password)
	}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Env, command.Dir = append(os.Environ(), variables...), "/"
	// A session of its own leaves ssh no terminal to ask on, and lets git be ended with all that it started.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = endingGrace
	return command
}

// complaints keeps the end of what git writes to stderr.
type complaints struct {
	text  []byte
	heard func() // may be nil
}

func (c *complaints) Write(data []byte) (int, error) {
	if c.heard != nil {
		c.heard()
	}
	c.text = append(c.text, data...)
	c.text = c.text[max(0, len(c.text)-keptOutput):]
	return len(data), nil
}

// run returns what git prints. It ends a git that says nothing on stderr for as long as patience.
func (m *Mirror) run(patience time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithCancelCause(m.lifetime)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(silentFor(patience)) })
	defer silence.Stop()
	var output bytes.Buffer
	said := &complaints{heard: func() { silence.Reset(patience) }}
	command := m.command(ctx, args...)
	command.Stdout, command.Stderr = &output, said
	// An ssh that stays for later connections keeps the pipes open.
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", cmp.Or(context.Cause(ctx), m.explain(err, said))
	}
	return output.String(), nil
}

func silentFor(patience time.Duration) error {
	return fmt.Errorf("it did not answer within %v", patience)
}

// explain returns git's own words for a failure, on one line.
func (m *Mirror) explain(err error, said *complaints) error {
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("the master has no git program; install it")
	}
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(said.text), "?"), func(r rune) bool { return r < ' ' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "% (") || strings.HasPrefix(line, "@@@") })
	// A server may quote what it was sent. A user with no password may be a token.
	var credentials secret.Set
	credentials.Add(m.address.password, m.address.user)
	return fmt.Errorf("%.1000s", credentials.Mask(cmp.Or(strings.Join(lines, " "), err.Error())))
}
