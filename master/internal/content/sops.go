package content

import (
	"context"
	"errors"
	"path"
	"strings"

	"orch/internal/salt/source"
	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
)

// openSOPS returns a SOPS file as templates see it, with a stand-in for each text that was encrypted.
func (d *decryption) openSOPS(ctx context.Context, file encrypted.SOPSFile) ([]byte, error) {
	text, err := d.readSOPS(ctx, file)
	if err != nil {
		// A template may pass over a file that it cannot read.
		d.fail(source.Position{File: file.Path}.Errorf("%w", err))
		return nil, errUndecrypted
	}
	return text, nil
}

var errUndecrypted = errors.New("it was not decrypted")

func (d *decryption) readSOPS(ctx context.Context, file encrypted.SOPSFile) (plain []byte, err error) {
	if d.refusal != nil {
		return nil, d.refusal
	} else if file.Format == "binary" && path.Ext(file.Path) == ".sls" {
		return nil, errors.New("sops has encrypted it as one blob; decrypt it, and encrypt it with `--input-type yaml --output-type yaml`")
	}
	config := d.library.config
	d.outside(func() { plain, err = config.Stores.SOPS(ctx, file.Format, file.Data, config.Keyring.ageKeys()) })
	if err != nil {
		return nil, err
	} else if !encrypted.IsStructured(file.Format) {
		return []byte(value.Str(d.hide(string(plain)))), nil
	}
	data, err := value.ParseJSON(plain)
	if err != nil {
		return nil, errors.New("what sops made of it is not JSON")
	}
	return value.JSON(d.hideEncrypted(data, file.Written))
}

// hideEncrypted hides the values of plain, but for those that the file has in the clear.
func (d *decryption) hideEncrypted(plain, written any) any {
	switch plain := plain.(type) {
	case *value.Dict:
		others, _ := written.(*value.Dict)
		for _, key := range plain.Keys() {
			plain.Set(key, d.hideEncrypted(plain.At(key), others.At(key)))
		}
		return plain
	case *value.List:
		others, _ := value.Items(written)
		if len(others) != len(plain.Items) {
			return d.hide(plain)
		}
		for i, item := range plain.Items {
			plain.Items[i] = d.hideEncrypted(item, others[i])
		}
		return plain
	}
	if written != nil && !strings.HasPrefix(value.Str(written), encrypted.SOPSValue) {
		return plain
	}
	return d.hide(plain)
}
