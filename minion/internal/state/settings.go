package state

import (
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// FillFromSettings gives each text that is empty the value of its setting, such as postgres.host, which config.option finds.
func FillFromSettings(ctx context.Context, env *function.Env, texts map[string]*string) error {
	for key, text := range texts {
		if *text != "" {
			continue
		}
		setting, err := env.Call(ctx, "config.option", []any{key}, nil)
		if err != nil {
			return err
		}
		if value.Truthy(setting) {
			*text = value.Str(setting)
		}
	}
	return nil
}
