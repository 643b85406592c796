package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"orch/internal/daemon/config"
	"orch/master"
)

const restored = `%s is restored to %s. Start the master there; its open runs will be paused.
Keys may have been revoked since the backup. Every operator but admin and every join token is suspended
until "orchctl operators confirm" or "orchctl token confirm". Look through "orchctl keys list" too.`

// addBackupCommands gives them the daemon's settings, so that they find its data folder as it does.
func addBackupCommands(daemon *cobra.Command, dataDir *string) {
	add := func(name, short, done string, run func(ctx context.Context, file string) error) *cobra.Command {
		command := &cobra.Command{Use: name + " FILE", Short: short, RunE: func(command *cobra.Command, words []string) error {
			if len(words) != 1 {
				return fmt.Errorf("usage: %s", command.UseLine())
			} else if err := config.Load(daemon.Flags(), defaultFile); err != nil {
				return err
			} else if err := run(command.Context(), words[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), done+"\n", words[0], *dataDir)
			return err
		}}
		command.Flags().AddFlag(daemon.Flags().Lookup("data-dir"))
		command.Flags().AddFlag(daemon.Flags().Lookup(config.FileFlag))
		daemon.AddCommand(command)
		return command
	}
	add("backup", "Write a backup of the running master, with all its keys, to a file", "%s holds %s, with every key: whoever can read it is root on every node.",
		func(ctx context.Context, file string) error {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			return master.Backup(ctx, *dataDir, file)
		})
	var revoked []string
	restore := add("restore", "Fill an empty data folder from a backup", restored,
		func(_ context.Context, file string) error { return master.Restore(*dataDir, file, revoked) })
	restore.Flags().StringArrayVar(&revoked, "revoked", nil, "an earlier data `folder`, or its file named revoked, whose revocations are carried over; may be repeated")
	add("salvage", "Write what is left of a damaged data folder to a backup", "%s is a backup of %s. Move that folder aside, and restore the backup in its place.",
		func(ctx context.Context, file string) error {
			losses, err := master.Salvage(ctx, *dataDir, file)
			if err == nil && len(losses) == 0 {
				losses = []string{"Nothing is lost"}
			}
			for _, loss := range losses {
				fmt.Println(loss + ".")
			}
			return err
		})
}
