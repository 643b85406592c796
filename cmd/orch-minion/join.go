package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"orch/internal/daemon/config"
	"orch/internal/rpc/wire"
	"orch/internal/salt/source"
	"orch/internal/salt/target"
)

const (
	unit     = "orch-minion.service"
	unitFile = "/etc/orch/minion.yaml"
)

var (
	errUndecided = errors.New("the minion has not joined yet, and keeps trying")
	errStopped   = errors.New("the minion could not join, and its settings are as they were")
)

type joinOptions struct {
	masters                []string
	token, fingerprint, id string
	timeout                time.Duration
}

func newJoinCommand() *cobra.Command {
	var options joinOptions
	command := &cobra.Command{
		Use:   "join --master HOST[:PORT] [--token TOKEN]",
		Short: "Make this machine a node: write " + unitFile + ", enable the unit, and wait for the master",
		Example: `  orch-minion join --master orch.example.org --token TOKEN
  orch-minion join --master orch.example.org --master-fingerprint FINGERPRINT`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.token = cmp.Or(options.token, os.Getenv(config.Variable("token")))
			if err := options.check(); err != nil {
				return err
			}
			return options.join(command.Context(), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&options.masters, "master", nil, "the master's `HOST[:PORT]`; may be repeated")
	flags.StringVar(&options.token, "token", "", "a join `token`, or set ORCH_TOKEN; without one, the key waits to be accepted")
	flags.StringVar(&options.fingerprint, "master-fingerprint", "", "the `fingerprint` of the master's CA, where there is no token")
	flags.StringVar(&options.id, "id", "", "the node's `ID` (default: the host's name)")
	flags.DurationVar(&options.timeout, "timeout", time.Minute, "how long to wait for the master")
	return command
}

func (o *joinOptions) check() error {
	if len(o.masters) == 0 {
		return errors.New("join needs the master's address; give --master HOST[:PORT]")
	}
	for _, address := range o.masters {
		if err := wire.CheckAddress(address); err != nil {
			return fmt.Errorf("--master: %w", err)
		}
	}
	if o.id != "" {
		if err := target.ValidateID(o.id); err != nil {
			return err
		}
	}
	if o.token == "" {
		return nil
	}
	token, err := wire.ParseToken(o.token)
	o.token, o.fingerprint = token.String(), token.Fingerprint
	return err
}

func (o joinOptions) join(ctx context.Context, out io.Writer) error {
	if os.Geteuid() != 0 {
		return errors.New("join needs root")
	}
	before, err := unitProperties(ctx)
	if err != nil || before["LoadState"] != "loaded" {
		return errors.Join(errors.New("join needs systemd and "+unit+", which the package installs; otherwise run orch-minion with these flags yourself"), err)
	}
	old, err := os.ReadFile(unitFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.save(old); err != nil {
		return err
	}
	status, err := o.start(ctx)
	switch {
	case errors.Is(err, errUndecided) && before["ActiveState"] != "active":
		return err
	case errors.Is(err, errUndecided):
		return errors.Join(fmt.Errorf("%w: %s", errStopped, cmp.Or(status, "the master does not answer")), undo(ctx, old, before))
	case err != nil:
		return errors.Join(err, undo(ctx, old, before))
	}
	fmt.Fprintln(out, status)
	// The token has done its work, and may be good for other nodes too.
	o.token = ""
	return o.save(old)
}

func (o joinOptions) save(old []byte) error {
	text, err := o.settings(old)
	if err != nil {
		return fmt.Errorf("%s: %w", unitFile, err)
	}
	if err := os.MkdirAll(filepath.Dir(unitFile), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(unitFile, text, 0o600, renameio.WithStaticPermissions(0o600))
}

// settings lays the options over a configuration file, whose other settings and comments stay.
func (o joinOptions) settings(old []byte) ([]byte, error) {
	text := strings.ReplaceAll(source.Text(old), "\r\n", "\n")
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	pairs := &yaml.Node{Kind: yaml.MappingNode}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		pairs.HeadComment = strings.Trim(text, "-\n")
		document = *pairs
		pairs = &document
	} else if pairs = document.Content[0]; pairs.Kind != yaml.MappingNode {
		return nil, errors.New("want lines of `key: value`")
	}
	quoted := func(text string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
	}
	set(pairs, "master", quoted(strings.Join(o.masters, ",")))
	set(pairs, "token", quoted(o.token))
	if o.fingerprint != "" {
		set(pairs, "master-fingerprint", quoted(o.fingerprint))
	}
	if o.id != "" {
		set(pairs, "id", quoted(o.id))
	}
	return yaml.Marshal(&document)
}

// set replaces or adds a key. It does not add one whose value is empty.
func set(pairs *yaml.Node, key string, v *yaml.Node) {
	for i := 0; i < len(pairs.Content); i += 2 {
		if strings.ReplaceAll(pairs.Content[i].Value, "_", "-") == key {
			v.LineComment = pairs.Content[i+1].LineComment
			pairs.Content[i+1] = v
			return
		}
	}
	if v.Value != "" {
		pairs.Content = append(pairs.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, v)
	}
}

// start restarts the unit and follows the status that the minion gives systemd.
func (o joinOptions) start(ctx context.Context) (status string, err error) {
	if _, err := systemctl(ctx, "enable", unit); err != nil {
		return "", err
	}
	_, startErr := systemctl(ctx, "restart", unit)
	for deadline := time.Now().Add(o.timeout); ; time.Sleep(50 * time.Millisecond) {
		now, err := unitProperties(ctx)
		status = now["StatusText"]
		switch {
		case err != nil:
			return "", err
		// A minion gives its reason last of all, so the status of one that is still stopping is not final.
		case slices.Contains([]string{"auto-restart", "failed", "dead"}, now["SubState"]), startErr != nil && status != "":
			return "", fmt.Errorf("%w: %s", errStopped, cmp.Or(status, "see journalctl -u orch-minion"))
		case strings.HasPrefix(status, "connected to "), o.token == "" && strings.Contains(status, "orchctl keys accept"):
			return status, nil
		case time.Now().After(deadline):
			return status, fmt.Errorf("%w: %s", errUndecided, cmp.Or(status, "the master does not answer"))
		}
	}
}

// undo puts the file and the unit back, so that a mistyped join never costs a node its master.
func undo(ctx context.Context, old []byte, before map[string]string) error {
	var errs [3]error
	if old == nil {
		errs[0] = os.Remove(unitFile)
	} else {
		errs[0] = renameio.WriteFile(unitFile, old, 0o600)
	}
	if before["UnitFileState"] != "enabled" {
		_, errs[1] = systemctl(ctx, "disable", unit)
	}
	if before["ActiveState"] == "active" {
		_, errs[2] = systemctl(ctx, "restart", unit)
	} else {
		_, errs[2] = systemctl(ctx, "stop", unit)
	}
	return errors.Join(errs[:]...)
}

func unitProperties(ctx context.Context) (map[string]string, error) {
	text, err := systemctl(ctx, "show", "--property", "LoadState,UnitFileState,ActiveState,SubState,StatusText", unit)
	properties := map[string]string{}
	for line := range strings.Lines(text) {
		name, v, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = v
	}
	return properties, err
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %s", args[0], err, strings.TrimSpace(string(out)))
	}
	return string(out), nil
}
