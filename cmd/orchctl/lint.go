package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/lint"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/states"
)

type lintFlags struct {
	pillar, grains  string
	env             string
	known, ignore   []string
	strict, verbose bool
}

func newLintCommand(c *ctl) *cobra.Command {
	var flags lintFlags
	command := leaf("lint [DIR]...", "Check the folders of a state tree, with no node and no master", 0, -1, func(ctx context.Context, dirs []string) error {
		if len(dirs) == 0 {
			dirs = []string{"."}
		}
		options, err := flags.options(dirs)
		if err != nil {
			return err
		}
		report, err := lint.Tree(ctx, options)
		if err != nil {
			return fmt.Errorf("%s: %w", strings.Join(dirs, ", "), err)
		}
		ok := report.Count(lint.Error) == 0 && (!flags.strict || len(report.Findings) == 0)
		if c.forPeople() {
			c.showLint(report, flags.verbose)
		} else if err := c.document(value.NewDict("ok", ok, "files", report.Files,
			"findings", findingDocuments(report.Findings), "partial", findingDocuments(report.Partial), "missing", value.ListOf(report.Missing))); err != nil {
			return err
		}
		if !ok {
			return exitFailed
		}
		return nil
	})
	command.Example = "  orchctl lint /srv/orch/states --pillar /srv/orch/pillar --known web,db"
	command.Flags().StringVar(&flags.pillar, "pillar", "", "the pillar `folder`, to check it too and to render with it")
	command.Flags().StringVar(&flags.grains, "grains", "", "a YAML `file` of grains to render with, such as id, roles and os")
	command.Flags().Var(environmentName{&flags.env}, "env", "the `environment` that the folders are, for saltenv and the top file's section")
	command.Flags().StringSliceVar(&flags.known, "known", nil, "the `names` of the roles and nodes that top files may use")
	command.Flags().StringSliceVar(&flags.ignore, tree.IgnoreFlag, tree.Litter(), tree.IgnoreUsage)
	command.Flags().BoolVar(&flags.strict, "strict", false, "exit 1 for a warning too")
	command.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "say why a file was checked only in part")
	return command
}

func (f lintFlags) options(dirs []string) (lint.Options, error) {
	var folders []fs.FS
	for _, dir := range dirs {
		if _, err := os.ReadDir(dir); err != nil {
			return lint.Options{}, fmt.Errorf("%w; give the folder of your states", err)
		}
		folders = append(folders, tree.Dir{Path: dir})
	}
	options := lint.Options{States: folders[0], MoreStates: folders[1:], Shipped: states.FS(), Env: f.env, Words: f.known, Ignore: f.ignore}
	if f.pillar != "" {
		if _, err := os.ReadDir(f.pillar); err != nil {
			return options, fmt.Errorf("--pillar: %w", err)
		}
		options.Pillar = tree.Dir{Path: f.pillar}
	}
	if f.grains == "" {
		return options, nil
	}
	data, err := os.ReadFile(f.grains)
	if err != nil {
		return options, fmt.Errorf("--grains: %w", err)
	}
	loaded, err := saltyaml.Load(source.Text(data))
	if err != nil {
		return options, fmt.Errorf("%s: %w", f.grains, err)
	}
	var isDict bool
	if options.Grains, isDict = loaded.(*value.Dict); !isDict {
		return options, fmt.Errorf(`%s must hold grains, as in "os: Ubuntu"`, f.grains)
	}
	return options, nil
}

func (c *ctl) showLint(report lint.Report, verbose bool) {
	show := func(label string, f lint.Finding) {
		c.say("%s", source.Position{File: f.File, Line: f.Line, Text: f.Text}.Errorf("%s: %s", label, f.Message))
	}
	for _, f := range report.Findings {
		show(string(f.Severity), f)
	}
	if verbose {
		for _, f := range report.Partial {
			show("checked in part", f)
		}
	}
	if len(report.Missing) > 0 {
		c.say("Missing functions: %s", strings.Join(report.Missing, ", "))
	}
	c.say("SLS files: %d, errors: %d, warnings: %d", report.Files, report.Count(lint.Error), report.Count(lint.Warning))
	if len(report.Partial) > 0 && !verbose {
		c.say("Checked only in part, for lack of a real node's pillar, grains or functions: %d. --verbose lists them.", len(report.Partial))
	}
}

func findingDocuments(findings []lint.Finding) *value.List {
	list := value.NewList()
	for _, f := range findings {
		list.Append(document.WithAny(value.NewDict("file", f.File, "line", f.Line, "message", f.Message), "severity", string(f.Severity), "text", f.Text))
	}
	return list
}
