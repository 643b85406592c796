package file

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type decodeArgs struct {
	Name       disk.Path `arg:"name,required" doc:"The file."`
	Data       string    `arg:"encoded_data" doc:"Its content in base64."`
	FromPillar string    `arg:"contents_pillar" doc:"The pillar key that holds that."`
	Encoding   string    `arg:"encoding_type" default:"base64" doc:"Only base64 is supported."`
	Checksum   string    `arg:"checksum" doc:"Has no effect: the content itself is compared."`
}

func decode(ctx context.Context, env *function.Env, args decodeArgs) (state.Change, error) {
	switch {
	case args.Encoding != "base64":
		return state.Change{}, fmt.Errorf("only base64 is supported, not %.40q", args.Encoding)
	case (args.Data == "") == (args.FromPillar == ""):
		return state.Change{}, errors.New("give one of encoded_data and contents_pillar")
	case args.FromPillar != "":
		v, _ := value.Lookup(env.Pillar, args.FromPillar, ":")
		if args.Data, _ = v.(string); args.Data == "" {
			return state.Change{}, fmt.Errorf("the pillar has no text under %q", args.FromPillar)
		}
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(args.Data), ""))
	if err != nil {
		return state.Change{}, fmt.Errorf("the content of %s: %w", args.Name, err)
	}
	// It shows no diff, as in Salt: what is given this way is mostly a key.
	file := placement{Name: args.Name, Create: true, FollowSymlinks: true, secret: env.Secrets.Holds(args.Data)}
	return file.look(ctx, env, true, func() (content, error) { return literal(data), nil })
}
