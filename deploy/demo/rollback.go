package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// showRollback updates a fleet at v2 to a release whose service answers with errors.
func showRollback(ctx context.Context, f *fleet) error {
	heading("Update to v4, which is broken: the first node is rolled back, and no other starts")
	err := f.show(ctx, "run", "update", "--pillar", "release=v4")
	if exit, exited := errors.AsType[*exec.ExitError](err); !exited || exit.ExitCode() != 1 {
		return errors.Join(errors.New("the update to a broken release did not exit 1"), err)
	}
	releases, err := f.ask(ctx, "exec", "*", "grains.get", "release")
	if err != nil || strings.Count(releases, "v2") != len(nodes()) {
		return errors.Join(fmt.Errorf("not every node has kept its release:\n%s", releases), err)
	}
	heading("Ask each node's service again")
	return f.prove("2.0.1", 1)
}
