// Orchctl is the operator's command line.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/config"
	"orch/internal/daemon/version"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/view/display"
)

// exitStatus is an error that has been shown already.
type exitStatus int

const (
	exitFailed      exitStatus = 1
	exitRefused     exitStatus = 2
	exitUnknown     exitStatus = 3
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// ctl is what every command shares.
type ctl struct {
	output
	contextFile string
	patience    time.Duration
	client      *client.Client
	// onLost, if set, shows that the master has gone away in place of note.
	onLost func(text string)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRootCommand(&ctl{output: newOutput()}).ExecuteContext(ctx)
	stop()
	os.Exit(int(report(err)))
}

func report(err error) exitStatus {
	if status, shown := errors.AsType[exitStatus](err); shown || err == nil {
		return status
	} else if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	fmt.Fprintln(os.Stderr, "orchctl:", display.Text(err.Error()))
	if _, lost := errors.AsType[*client.Unreachable](err); lost {
		return exitUnknown
	}
	return exitRefused
}

func newRootCommand(c *ctl) *cobra.Command {
	root := &cobra.Command{
		Use: "orchctl", Short: "Configure a fleet, and update it without taking it down", Version: version.Version,
		Long: `Configure a fleet, and update it without taking it down.

orchctl finds the master and your key in a context file. On the master's host, root needs no flag for that.

Exit status: 0 everything succeeded; 1 it ran, and a node failed, was silent or was held;
2 it was refused before anything ran; 3 no master answered, so the outcome is unknown.`,
		Example: `  orchctl token create --role web       # a token with which nodes join
  orchctl nodes                         # the fleet
  orchctl apply web --test              # what the states would change
  orchctl run update                    # take the fleet to the pillar's release`,
		SilenceUsage: true, SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.contextFile, "context", "/var/lib/orch/master/admin.yaml", "the `file` with the master's address and your key; after orchctl login, the default is ~/.config/orch/login.yaml")
	flags.StringVarP(&c.format, "output", "o", "text", "the `format` of the output: text, json or yaml")
	flags.DurationVar(&c.patience, "reconnect-timeout", 0, "how long to wait for a master that goes away (default 30s, or 45s for a cluster; 30m for runs and events)")
	flags.String(config.FileFlag, "", "the configuration `file` (default ~/.config/orch/orchctl.yaml)")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if err := config.Load(flags, defaultConfigFile); err != nil {
			return err
		}
		if !flags.Changed("context") {
			c.preferLogin()
		}
		return c.checkFormat()
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.AddCommand(
		newTokenCommand(c), newKeysCommand(c), newNodesCommand(c), newExecCommand(c), newApplyCommand(c), newJobsCommand(c),
		newEventsCommand(c), newRunCommand(c), newRunsCommand(c), newMigrationsCommand(c), newAddonsCommand(c), newKubeconfigCommand(c), newLintCommand(c),
		newReviewsCommand(c), newOperatorsCommand(c), newAuditCommand(c), newSecretCommand(c), newCACommand(c), newMastersCommand(c),
		newSchedulesCommand(c), newDriftCommand(c), newHTTPCommand(c), newWebhooksCommand(c), newCopyCommand(c),
		newLoginCommand(c), newLogoutCommand(c), newSessionsCommand(c), newDoctorCommand(c),
	)
	return root
}

func defaultConfigFile() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		dir = "/etc"
	}
	return filepath.Join(dir, "orch", "orchctl.yaml")
}

// call is a calls.Caller.
func (c *ctl) call(ctx context.Context, method wire.Method, request, response protobuf.Message) (err error) {
	if c.client == nil {
		if c.client, err = client.Open(c.contextFile); err != nil {
			return err
		}
		c.client.OnLost = c.announceLoss
	}
	c.client.Patience = cmp.Or(c.patience, c.defaultPatience(method))
	if calls.Has(method, calls.ReadsTree) {
		return c.whileReading(ctx, func() error { return c.client.Call(ctx, method, request, response) })
	}
	return c.client.Call(ctx, method, request, response)
}

// defaultPatience outlasts a restart of the master, and for a run, which may cause one, a reboot of its host.
func (c *ctl) defaultPatience(method wire.Method) time.Duration {
	if calls.Has(method, calls.OutlastsReboot) {
		return 30 * time.Minute
	} else if c.client.Clustered() {
		return client.Takeover
	}
	return 30 * time.Second
}

func (c *ctl) announceLoss() {
	const text = "The master has gone away; waiting for it to come back."
	if c.onLost != nil {
		c.onLost(text)
	} else {
		c.note(text)
	}
}

// group is a command that only holds others. Alone, or with an unknown one, it is a usage error.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, RunE: func(command *cobra.Command, _ []string) error {
		var names []string
		for _, member := range command.Commands() {
			names = append(names, member.Name())
		}
		return fmt.Errorf("%s takes one of %v", command.CommandPath(), names)
	}}
	command.AddCommand(commands...)
	return command
}

// explain adds to a command's help what its summary has no room for.
func explain(command *cobra.Command, details string) *cobra.Command {
	command.Long = command.Short + ".\n\n" + details
	return command
}

// leaf is a command that takes from least to most words; most is -1 for no limit.
func leaf(use, short string, least, most int, run func(ctx context.Context, words []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short,
		Args: func(command *cobra.Command, words []string) error {
			if len(words) > most && most >= 0 {
				return fmt.Errorf("too many arguments; quote one that has spaces or a *. Usage: %s", command.UseLine())
			} else if len(words) < least {
				return fmt.Errorf("usage: %s", command.UseLine())
			}
			return nil
		},
		RunE: func(command *cobra.Command, words []string) error { return run(command.Context(), words) },
	}
}
