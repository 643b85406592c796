// Orch-minion is the daemon that applies states on a node.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"orch/internal/daemon/service"
	"orch/internal/view/display"
	"orch/minion"
)

const defaultDataDir = "/var/lib/orch/minion"

func main() {
	collectLessOften()
	started := false
	if err := newRootCommand(&started).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "orch-minion:", display.Text(err.Error()))
		service.Status(display.Text(err.Error()))
		if started || errors.Is(err, errUndecided) || errors.Is(err, errStopped) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}

// newRootCommand sets started once the daemon runs, after which an error is no longer one of usage.
func newRootCommand(started *bool) *cobra.Command {
	config := minion.Config{ConfigDir: "/etc/orch", Status: service.Status}
	command := service.Command("orch-minion", "Apply states on this node for a master",
		func() string { return filepath.Join(config.ConfigDir, "minion.yaml") },
		func(ctx context.Context, log zerolog.Logger, ready func()) error {
			config.Log, config.Ready, *started = log, ready, true
			go releaseMemoryWhenIdle(ctx)
			return minion.Run(ctx, config)
		})
	command.Example = `  orch-minion join --master orch.example.org --token TOKEN
  orch-minion call state.apply test=True`
	flags := command.Flags()
	flags.StringVar(&config.DataDir, "data-dir", defaultDataDir, "the `folder` for the key, the master's CA, the journal, the undo and migration records, and the cache")
	flags.StringVar(&config.ConfigDir, "config-dir", config.ConfigDir, "the `folder` with minion.yaml and the file of static grains")
	flags.StringSliceVar(&config.Masters, "master", nil, "the master, as `HOST[:PORT]`; the port is 4505 unless given; several are tried in a random order, for ever")
	flags.StringVar(&config.Token, "token", "", "a join `token`, used only while the master does not know the key; without one, the key waits for orchctl keys accept")
	flags.StringVar(&config.MasterFingerprint, "master-fingerprint", "", "the `fingerprint` from orchctl ca show; with neither this nor a token, the first master is trusted")
	flags.StringVar(&config.ID, "id", "", "the node's `ID` (default: the one that it last connected as, or at first the host's name)")
	flags.StringVar(&config.RebootCommand, "reboot-command", "systemctl reboot", "the shell `command` that reboots this node; if it fails, so does the job")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 10*time.Minute, "how long a running job may go on once the minion is told to stop, before it is interrupted")
	flags.Uint32Var(&config.UndoLimit, "undo-limit", 1024, "how many `MiB` the undo records of the latest jobs may take")
	command.AddCommand(newCallCommand(), newJoinCommand())
	return command
}
