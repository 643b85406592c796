package sls

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"orch/internal/salt/function"
	"orch/internal/salt/source/suggest"
)

// Exist refuses the first of names that stands for no SLS file in a tree.
func Exist(files fs.FS, names []string) error {
	t := newTree(context.Background(), &function.Env{Files: files})
	for _, name := range names {
		_, err := t.find(name)
		if errors.Is(err, errNoSLS) && suggest.Nearest(dotted(name), t.names()) == "" {
			return fmt.Errorf("%w; add it to a folder that the master serves with --states", t.explain(name, err))
		} else if err != nil {
			return t.explain(name, err)
		}
	}
	return nil
}
