package stores

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// An ID goes where %s stands, inside quotes or not, so it must be one word to a shell either way.
var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+-]*$`) })

// Command returns what the command of an external pillar prints for a node. Its errors go to that node, so they quote nothing.
func (s *Stores) Command(ctx context.Context, e External, id string) (*value.Dict, error) {
	if e.TakesID() && !plainWord().MatchString(id) {
		return nil, fmt.Errorf("the ID %q cannot be put in a command", id)
	}
	output, complaint, err := s.run(ctx, program{args: []string{"/bin/sh", "-c", strings.ReplaceAll(e.command, "%s", id)}})
	if err != nil {
		s.log.Error().Err(err).Str("node", id).Str("stderr", complaint).Msg("the command of an external pillar failed")
		return nil, fmt.Errorf("the command failed: %w; the master's log has its stderr", err)
	}
	var loaded any
	text := source.Text(output)
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the command printed nothing; have it print {} for a node that it has nothing for")
	}
	if e.Kind == KindJSON {
		loaded, err = value.ParseJSON([]byte(text))
	} else {
		loaded, err = saltyaml.Load(text)
	}
	if fault, located := errors.AsType[*saltyaml.Error](err); located {
		return nil, fmt.Errorf("what the command printed is not valid YAML, at line %d", fault.Line)
	} else if err != nil {
		return nil, errors.New("what the command printed is not valid JSON")
	}
	data, isDict := loaded.(*value.Dict)
	if !isDict {
		return nil, fmt.Errorf("the command must print a mapping, and printed a %s", value.TypeName(loaded))
	}
	return data, nil
}
