// Orch-master picks nodes, runs plans across them and keeps the results.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"orch/internal/daemon/service"
	"orch/internal/rpc/wire"
	"orch/internal/salt/tree"
	"orch/master"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "orch-master:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	var config master.Config
	var groups, peers []string
	var command *cobra.Command
	command = service.Command("orch-master", "Pick nodes, run plans across them and keep the results",
		defaultFile,
		func(ctx context.Context, log zerolog.Logger, ready func()) (err error) {
			config.Log, config.Ready = log, ready
			if config.NodeGroups, err = byName(groups, "node-groups", "TARGET"); err != nil {
				return err
			} else if config.Peers, err = byName(peers, "peers", "HOST[:PORT]"); err != nil {
				return err
			}
			for flag, folders := range map[string][]string{"states": config.States, "pillar": config.Pillar} {
				if !command.Flags().Changed(flag) {
					config.Optional = append(config.Optional, folders...)
				}
			}
			go paceCollections(ctx)
			return master.Run(ctx, config)
		})
	command.Example = `  orch-master --data-dir ./master --states ./states --pillar ./pillar
  orch-master backup /var/backups/orch.zip`
	flags := command.Flags()
	flags.StringVar(&config.DataDir, "data-dir", "/var/lib/orch/master", "the `folder` for the CA, the log and admin.yaml; one master uses it at a time")
	flags.StringVar(&config.Listen, "listen", "0.0.0.0:"+wire.DefaultPort, "the `HOST:PORT` at which minions and orchctl connect")
	flags.StringSliceVar(&config.States, "states", []string{"/srv/orch/states"}, "the `folders` or git+URL[#REF[:FOLDER]] addresses of your states; where two hold a file, the first wins; NAME= in front puts one in that environment")
	flags.StringSliceVar(&config.Pillar, "pillar", []string{"/srv/orch/pillar"}, "the `folders` or git addresses of your pillar, written as for --states")
	addSourceFlags(flags, &config)
	flags.StringSliceVar(&config.Ignore, tree.IgnoreFlag, tree.Litter(), tree.IgnoreUsage)
	flags.StringSliceVar(&config.Roles, "roles", nil, "`roles` that targets may name even while no node has them")
	flags.StringArrayVar(&groups, "node-groups", nil, "a group for N@, as `NAME=TARGET`; may be repeated")
	flags.StringSliceVar(&config.HarmlessGrains, "harmless-grains", nil,
		"the `grains` that the pillar's top file, operators' rules and mine.get may match, beside id, roles and cluster; "+
			"a node can claim any value for them (default: "+strings.Join(master.DefaultHarmlessGrains(), ", ")+")")
	flags.StringVar(&config.SigningPolicies, "signing-policies", "/etc/orch/signing-policies.yaml", "the `file` that says which nodes may have which certificates; it is read at each request")
	flags.StringVar(&config.HostNode, "host-node", "", "the `ID` of the node that this master runs on, which plans take last and alone (default: found by machine ID)")
	flags.DurationVar(&config.ReachTimeout, "reach-timeout", 1500*time.Millisecond, "how long a nearby, idle node may take to answer before it is unreachable; slow links get more by themselves")
	flags.StringSliceVar(&peers, "peers", nil, "the three or five masters of a cluster, with this one, each as `NAME=HOST[:PORT]`; the port is 4506 unless given")
	flags.StringVar(&config.Name, "name", "", "this master's `name` among its peers (default: the host's)")
	flags.StringVar(&config.PeerListen, "peer-listen", "", "the `HOST:PORT` for the other masters (default: the host of --listen, with this master's port in --peers)")
	flags.StringVar(&config.HTTPListen, "http-listen", "", "the `HOST:PORT` for the HTTP API, metrics and the web page (default: none)")
	flags.StringVar(&config.HTTPCert, "http-cert", "", "the `file` with the certificate for HTTP, and its chain (default: a self-signed one)")
	flags.StringVar(&config.HTTPKey, "http-key", "", "the `file` with the key of --http-cert")
	flags.StringVar(&config.HTTPURL, "http-url", "", "the `URL` at which browsers reach HTTP (default: the host's name, with the port of --http-listen)")
	addOIDCFlags(flags, &config.OIDC)
	flags.StringVar(&config.Webhooks, "webhooks", "", "the `file` that lists the receivers of notifications (default: none)")
	flags.DurationVar(&config.LostAfter, "lost-after", 2*time.Minute, "how long a node may be away before the webhooks are told that it is lost")
	flags.BoolVar(&config.LogArguments, "log-arguments", false, "put the arguments of jobs in the master's own log, and not only in orchctl audit")
	command.AddCommand(newImportCommand())
	addBackupCommands(command, &config.DataDir)
	return command
}

func defaultFile() string { return "/etc/orch/master.yaml" }

func byName(pairs []string, flag, want string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%s: want NAME=%s, not %q", flag, want, pair)
		}
		values[name] = value
	}
	return values, nil
}
