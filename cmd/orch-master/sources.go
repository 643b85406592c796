package main

import (
	"github.com/spf13/pflag"

	"orch/internal/daemon/config"
	"orch/master"
)

// addSourceFlags adds the settings of git and of the stores of secrets.
func addSourceFlags(flags *pflag.FlagSet, settings *master.Config) {
	flags.DurationVar(&settings.GitTimeout, "git-timeout", master.DefaultGitTimeout, "how long a job waits for a git remote before it is refused")
	flags.DurationVar(&settings.GitInterval, "git-interval", master.DefaultGitInterval, "how often git remotes are fetched between jobs, for the reactor, schedules and --stale")
	flags.StringSliceVar(&settings.SecretEnvs, "secret-envs", []string{"base"}, "`globs` of the environments whose pillar may have secrets, and whose Python the master runs")
	stores := &settings.Stores
	flags.StringArrayVar(&stores.External, "ext-pillar", nil, "an external pillar, as Salt's `'KIND: SETTINGS'`: cmd_yaml, cmd_json, vault or a Python module; may be repeated")
	flags.Lookup("ext-pillar").Annotations = map[string][]string{config.TakesYAML: {}}
	flags.StringVar(&stores.Modules, "extension-modules", "", "a `folder` whose pillar/ holds external pillars in Python, beside the states' _pillar/")
	flags.DurationVar(&stores.Timeout, "secret-timeout", master.DefaultSecretTimeout, "how long Vault, sops or an external pillar may take")
	flags.StringVar(&stores.Vault.Address, "vault-addr", "", "the `URL` of Vault or OpenBao")
	flags.StringVar(&stores.Vault.CAFile, "vault-ca", "", "the `file` with the CA of Vault's certificate (default: the system's)")
	flags.StringVar(&stores.Vault.Namespace, "vault-namespace", "", "the `namespace` in Vault")
	flags.StringVar(&stores.Vault.TokenFile, "vault-token-file", "", "the `file` with the master's Vault token, which is read for each request")
	flags.StringVar(&stores.Vault.RoleID, "vault-role-id", "", "the `ID` of a Vault AppRole to log in with, in place of a token")
	flags.StringVar(&stores.Vault.SecretIDFile, "vault-secret-id-file", "", "the `file` with the AppRole's secret ID")
}
