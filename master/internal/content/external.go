package content

import (
	"context"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/master/internal/stores"
)

// RunID is the ID that a run's pillar is rendered for. No node can have it.
const RunID = "(run)"

// addExternal lays each external pillar over env.Pillar, in the order of the settings.
func (d *decryption) addExternal(ctx context.Context, snapshot *Snapshot, env *function.Env) error {
	d.pastTemplates = true
	for i, external := range d.library.config.Stores.External {
		if env.ID == RunID && external.TakesID() {
			continue
		}
		env.Fleeting()
		var data *value.Dict
		err := d.refusal
		if err == nil {
			data, err = d.readExternal(ctx, snapshot, external, env)
		}
		if err != nil {
			return fmt.Errorf("pillar: the external pillar %d, %s: %w", i+1, external.Kind, err)
		}
		if data, err = d.finish(data, nil); err != nil {
			return err
		}
		d.hide(data)
		value.Merge(env.Pillar, data, false)
	}
	return nil
}

func (d *decryption) readExternal(ctx context.Context, snapshot *Snapshot, external stores.External, env *function.Env) (data *value.Dict, err error) {
	all := d.library.config.Stores
	switch {
	case external.IsPython():
		if err = d.awaitPythonTurn(ctx); err == nil {
			d.outside(func() { data, err = d.library.pythonPillar(ctx, snapshot, external, env) })
		}
	case external.Kind == stores.KindVault:
		d.outside(func() { data, err = all.VaultPillar(ctx, external, env) })
	default:
		d.outside(func() { data, err = all.Command(ctx, external, env.ID) })
	}
	return data, err
}

// Read implements function.Vault.
func (d *decryption) Read(ctx context.Context, path string, metadata bool) (data *value.Dict, err error) {
	if d.fleeting(); d.refusal != nil {
		return nil, d.refusal
	}
	d.outside(func() { data, err = d.library.config.Stores.Vault(ctx, path, metadata) })
	if err != nil {
		return nil, err
	}
	d.hide(data)
	return data, nil
}
