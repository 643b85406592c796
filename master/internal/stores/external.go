package stores

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// The external pillars that are built in. Any other is a Python module.
const (
	KindYAML  = "cmd_yaml"
	KindJSON  = "cmd_json"
	KindVault = "vault"
)

// External is one external pillar.
type External struct {
	Kind string
	// Config is what was written after the kind.
	Config any

	command string
	vault   vaultPillar
}

type vaultPillar struct {
	Conf       string `arg:"conf,required"`
	NestingKey string `arg:"nesting_key"`
	MergeLists bool   `arg:"merge_lists"`
	path       string
}

// ParseExternal reads an entry such as "cmd_yaml: /usr/bin/inventory %s". Its errors quote no setting, which may be a password.
func ParseExternal(written string) (e External, _ error) {
	loaded, err := saltyaml.Load(written)
	entry, _ := loaded.(*value.Dict)
	if err != nil || entry.Len() != 1 {
		return e, errors.New("want the YAML `KIND: SETTINGS`, such as `cmd_yaml: /usr/bin/inventory %s`")
	}
	e.Kind, e.Config = value.Str(entry.Keys()[0]), entry.At(entry.Keys()[0])
	switch e.Kind {
	case KindYAML, KindJSON:
		if e.command, _ = e.Config.(string); strings.TrimSpace(e.command) == "" {
			return e, fmt.Errorf("%s takes a command", e.Kind)
		}
	case KindVault:
		return e, e.vault.parse(e.Config)
	}
	if !regexp.MustCompile(`^\w+$`).MatchString(e.Kind) {
		return e, errors.New("the kind is cmd_yaml, cmd_json, vault or the name of a Python module")
	}
	return e, nil
}

// IsPython reports whether it is a module that the caller must run.
func (e External) IsPython() bool { return e.command == "" && e.Kind != KindVault }

// TakesID reports whether it is a command or a path that is given the node's ID.
func (e External) TakesID() bool {
	return strings.Contains(e.command, "%s") || strings.Contains(e.vault.path, "{minion}")
}

func (v *vaultPillar) parse(config any) error {
	keywords, isDict := config.(*value.Dict)
	if !isDict {
		keywords = value.NewDict("conf", config)
	}
	params := args.ParamsOf(v)
	if unknown := args.Unknown(params, keywords); len(unknown) > 0 {
		return fmt.Errorf("vault has no setting %q, only conf, nesting_key and merge_lists", unknown[0])
	} else if err := args.Fill(v, params, nil, keywords); err != nil {
		return fmt.Errorf("vault: %w", err)
	}
	path, found := strings.CutPrefix(strings.TrimSpace(v.Conf), "path=")
	if !found || path == "" || strings.ContainsAny(path, " \t") {
		return errors.New("vault takes path=PATH, such as path=secret/nodes/{minion}")
	} else if strings.ContainsAny(placeholder().ReplaceAllString(path, ""), "{}") {
		return errors.New("a path of vault may hold only {minion} and {pillar[KEY]}")
	}
	v.path = path
	return nil
}
