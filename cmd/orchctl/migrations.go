package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/plan/migration"
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newMigrationsCommand(c *ctl) *cobra.Command {
	request := &proto.MigrationsRequest{}
	list := leaf("list", "Show whether each migration is pending, done or failed on each node", 0, 0, func(ctx context.Context, _ []string) error {
		found, err := calls.MigrationsList.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		for _, warning := range found.Warnings {
			c.note("warning: %s", warning)
		}
		if !c.forPeople() {
			return listing(&c.output, found.Migrations, document.Migration, "", nil)
		}
		return listing(&c.output, migrationRows(found.Migrations), nil, "MIGRATION CLUSTER NODE STATUS TO-RUN RUN", func(row []any) []any { return row })
	})
	list.Flags().StringVar(&request.Cluster, "cluster", "", "only this `cluster`")

	var states, target string
	create := leaf("new NAME", "Write the directory of a new migration: FROM-TO, or any name with --tgt", 1, 1, func(_ context.Context, words []string) error {
		written, err := scaffold(states, words[0], target)
		if err != nil {
			return err
		}
		return c.result(value.NewDict("name", words[0], "files", value.ListOf(written)), "%s", strings.Join(written, "\n"))
	})
	create.Example = "  orchctl migrations new v2-v3\n  orchctl migrations new rotate-logs --tgt 'pool and not master'"
	create.Flags().StringVar(&states, "states", "/srv/orch/states", "the `folder` of states to write into")
	create.Flags().StringVar(&target, "tgt", "", "the `target` of a migration that runs once, whatever the release")
	return group("migrations", "List and create migrations", list, create)
}

func migrationRows(migrations []*proto.MigrationInfo) [][]any {
	var rows [][]any
	for _, m := range migrations {
		switch {
		case m.Skipped:
			rows = append(rows, []any{m.Name, m.Cluster, nil, "skipped by pillar", nil, nil})
		case len(m.Nodes) == 0:
			rows = append(rows, []any{m.Name, m.Cluster, nil, "not due", nil, nil})
		}
		for _, node := range m.Nodes {
			rows = append(rows, []any{m.Name, m.Cluster, node.Node, node.Status.Word(), node.Pending, node.Run})
		}
	}
	return rows
}

// scaffold writes a new migration, and returns its files. It never writes into one that exists.
func scaffold(states, name, target string) ([]string, error) {
	files, err := migration.Scaffold(name, target)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(states); err != nil {
		return nil, fmt.Errorf("%w; give the folder of your states with --states", err)
	}
	dir := filepath.Join(states, "migrations", name)
	if _, err := os.Lstat(dir); err == nil {
		return nil, fmt.Errorf("%s is there already; choose another name", dir)
	}
	var written []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(states, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(files[file]), 0o644); err != nil {
			return nil, err
		}
		written = append(written, path)
	}
	return written, nil
}
