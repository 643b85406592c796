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

	"orch/internal/daemon/service"
	"orch/internal/view/display"
	"orch/minion"
)

const defaultDataDir = "/var/lib/orch/minion"

func main() {
	config := minion.Config{ConfigDir: "/etc/orch", Status: service.Status}
	started := false
	command := service.Command("orch-minion", "Apply states on this node for a master",
		func() string { return filepath.Join(config.ConfigDir, "minion.yaml") },
		func(ctx context.Context, log zerolog.Logger, ready func()) error {
			config.Log, config.Ready, started = log, ready, true
			go releaseMemoryWhenIdle(ctx)
			return minion.Run(ctx, config)
		})
	flags := command.Flags()
	flags.StringVar(&config.DataDir, "data-dir", defaultDataDir, "the `folder` for the key, the journal and the cache")
	flags.StringVar(&config.ConfigDir, "config-dir", config.ConfigDir, "the `folder` with minion.yaml and the file of static grains")
	flags.StringSliceVar(&config.Masters, "master", nil, "the master, as `HOST:PORT`; several are tried in turn")
	flags.StringVar(&config.Token, "token", "", "a join `token`; without one, the key waits for orchctl keys accept")
	flags.StringVar(&config.MasterFingerprint, "master-fingerprint", "", "the `fingerprint` in the master's log, to pin it where there is no token")
	flags.StringVar(&config.ID, "id", "", "the node's `ID` (default: the host's name at the first start)")
	flags.StringVar(&config.RebootCommand, "reboot-command", "systemctl reboot", "the shell `command` that reboots this node")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 10*time.Minute, "how long a running job may go on once the minion is told to stop")
	flags.Uint32Var(&config.UndoLimit, "undo-limit", 1024, "how many `MiB` the means to undo the latest jobs may take")
	command.AddCommand(newCallCommand(), newJoinCommand())
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "orch-minion:", display.Text(err.Error()))
		service.Status(display.Text(err.Error()))
		if started || errors.Is(err, errUndecided) || errors.Is(err, errStopped) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}
