package main

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"orch/internal/daemon/config"
	"orch/internal/salt/tree"
	"orch/minion"
)

func newCallCommand() *cobra.Command {
	var call minion.CallConfig
	var local bool
	var logLevel string
	command := &cobra.Command{
		Use:   "call [--local] FUNCTION [ARG]... [KEY=VALUE]...",
		Short: "Run one function on this node, with the master's tree and pillar or with local ones",
		Example: `  orch-minion call state.apply test=True
  orch-minion call event.send deploy/done version=3
  orch-minion call --local grains.items
  orch-minion call --local --file-root ./states --pillar-root ./pillar state.apply web test=True`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, words []string) error {
			if err := config.Load(command.Flags(), func() string { return "" }); err != nil {
				return err
			}
			if call.WithMaster = !local; call.WithMaster {
				call.DataDir = cmp.Or(call.DataDir, defaultDataDir)
				for _, flag := range []string{"file-root", "pillar-root"} {
					if command.Flags().Changed(flag) {
						return fmt.Errorf("--%s needs --local; without that, the trees are the master's", flag)
					}
				}
			}
			level, err := zerolog.ParseLevel(strings.TrimSuffix(logLevel, "ing")) // Salt says "warning".
			if err != nil {
				return fmt.Errorf("--log-level is trace, debug, info, warn or error, not %q", logLevel)
			}
			call.Stdout, call.Stderr = command.OutOrStdout(), command.ErrOrStderr()
			call.Color = term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""
			call.Log = zerolog.New(zerolog.ConsoleWriter{Out: call.Stderr, NoColor: true, PartsExclude: []string{zerolog.TimestampFieldName}}).Level(level)
			call.FileRoot.Optional = !command.Flags().Changed("file-root")
			call.PillarRoot.Optional = !command.Flags().Changed("pillar-root")
			// With its own configuration a call is not about this node's minion.
			if _, err := os.ReadDir(defaultDataDir); err == nil && !command.Flags().Changed("data-dir") && !command.Flags().Changed("config-dir") {
				call.DataDir = defaultDataDir
			}
			collectLate()
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			status := minion.Call(ctx, call, words[0], words[1:])
			if stop(); status != 0 {
				os.Exit(status)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.String(config.FileFlag, "", "a YAML `file` with these flags as keys")
	flags.BoolVar(&local, "local", false, "use the trees on this node, and no master")
	flags.StringVar(&call.ID, "id", "", "the node's `ID` (default: the minion's, or the host's name)")
	flags.StringVarP(&call.ConfigDir, "config-dir", "c", "/etc/orch", "the `folder` with the file of static grains")
	flags.StringVar(&call.DataDir, "data-dir", "", "the minion's `folder`, to reach it, or with --local to share its ID and grains (default: "+defaultDataDir+", unless --local has a --config-dir)")
	flags.StringVar(&call.FileRoot.Path, "file-root", "/srv/orch/states", "the `folder` of states")
	flags.StringVar(&call.PillarRoot.Path, "pillar-root", "/srv/orch/pillar", "the `folder` of pillar")
	flags.StringSliceVar((*[]string)(&call.Ignore), tree.IgnoreFlag, tree.Litter(), tree.IgnoreUsage)
	flags.StringVar(&call.RebootCommand, "reboot-command", "systemctl reboot", "the shell `command` that reboots this node")
	flags.StringVar(&call.Format, "out", "text", "the `format` of the result: text, json or yaml")
	flags.BoolVarP(&call.Verbose, "verbose", "v", false, "also list the states that had nothing to do")
	flags.StringVarP(&logLevel, "log-level", "l", "warn", "the least `level` to log: trace, debug, info, warn or error")
	return command
}
