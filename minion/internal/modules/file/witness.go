package file

import (
	"context"
	"io/fs"
	"os"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
)

// tellWitness says what would be written to path, and what would be replaced if the diff that is shown does not.
func (p placement) tellWitness(ctx context.Context, env *function.Env, path string, old fs.FileInfo, wanted content, shown string) error {
	if env.Witness == nil {
		return nil
	}
	after, err := gist(ctx, wanted)
	if err != nil {
		return err
	}
	if !p.merged {
		env.Witness.Writes(path, after)
	}
	if disk.IsDiff(shown) {
		return nil
	}
	env.Witness.Unshown(after)
	if old == nil || isLink(old) {
		return nil
	}
	if old.Size() > disk.MaxDiff {
		sum, err := fetch.SumOfFile(path, "sha256")
		env.Witness.Unshown(sum.Hex)
		return err
	}
	before, err := os.ReadFile(path)
	env.Witness.Unshown(string(before))
	return err
}

// gist returns content that is in memory, and the hash of any other.
func gist(ctx context.Context, c content) (string, error) {
	switch c := c.(type) {
	case sourced:
		return gist(ctx, c.content)
	case streamed:
		sum, err := c.source.Sum(ctx)
		return sum.Hex, err
	}
	return string(c.(literal)), nil
}
