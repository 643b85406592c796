package display

import (
	"fmt"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/proto"
)

const shownArguments = 400

// Arguments returns a call's arguments as they may be stored in the clear.
func Arguments(call *proto.Call) string {
	var secrets secret.Set
	secrets.Add(call.GetSecrets()...)
	positional, keywords := wire.Arguments(call)
	var words []string
	for _, v := range positional {
		words = append(words, value.Str(secrets.MaskValue(v)))
	}
	for key, v := range keywords.All() {
		if key == "pillar" {
			v = secret.Masked
		}
		words = append(words, value.Str(key)+"="+value.Str(secrets.MaskValue(v)))
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.*s", shownArguments, strings.Join(words, " ")), "?")
}
