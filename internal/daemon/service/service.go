// Package service is what the two daemons' commands share: settings, logging, signals and systemd.
package service

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"orch/internal/daemon/config"
	"orch/internal/daemon/version"
)

// Daemon runs until ctx ends, and calls ready once it serves.
type Daemon func(ctx context.Context, log zerolog.Logger, ready func()) error

// Command returns the root command of a daemon. The caller adds its flags.
func Command(name, short string, defaultFile func() string, run Daemon) *cobra.Command {
	var level, format string
	command := &cobra.Command{
		Use: name, Short: short, Version: version.Version, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		Long: short + ".\n\nEvery flag is also a variable (--data-dir is ORCH_DATA_DIR) and a key in the configuration file.",
		RunE: func(command *cobra.Command, _ []string) error {
			if err := config.Load(command.Flags(), defaultFile); err != nil {
				return err
			}
			log, err := newLogger(level, format)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			// A second signal ends the process at once.
			context.AfterFunc(ctx, stop)
			go reassureSystemd(ctx)
			return run(ctx, log, func() { notify(daemon.SdNotifyReady) })
		},
	}
	command.Flags().String(config.FileFlag, "", "the configuration `file` (default "+defaultFile()+")")
	command.Flags().StringVar(&level, "log-level", "info", "the lowest `level` that is logged: debug, info, warn or error")
	command.Flags().StringVar(&format, "log-format", "text", "the `format` of the log: text or json")
	return command
}

func newLogger(level, format string) (zerolog.Logger, error) {
	threshold, err := zerolog.ParseLevel(level)
	if err != nil {
		return zerolog.Logger{}, fmt.Errorf("log-level is debug, info, warn or error, not %q", level)
	}
	log := zerolog.New(os.Stderr).Level(threshold).With().Timestamp().Logger()
	switch format {
	case "json":
		return log, nil
	case "text":
		return log.Output(zerolog.ConsoleWriter{Out: os.Stderr, NoColor: true, TimeFormat: time.DateTime}), nil
	}
	return log, fmt.Errorf("log-format is text or json, not %q", format)
}

// Status sets the line that `systemctl status` shows.
func Status(text string) { notify("STATUS=" + strings.ReplaceAll(text, "\n", " ")) }

// notify does nothing outside systemd.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// reassureSystemd feeds the watchdog, and then asks for time while the daemon finishes what it has begun.
func reassureSystemd(ctx context.Context) {
	var feed <-chan time.Time
	if interval, _ := daemon.SdWatchdogEnabled(false); interval > 0 {
		feed = time.Tick(interval / 3)
	}
	for ctx.Err() == nil {
		select {
		case <-feed:
			notify(daemon.SdNotifyWatchdog)
		case <-ctx.Done():
		}
	}
	notify(daemon.SdNotifyStopping)
	for range time.Tick(5 * time.Second) {
		notify("EXTEND_TIMEOUT_USEC=30000000")
	}
}
