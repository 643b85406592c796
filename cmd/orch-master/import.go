package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/daemon/config"
	"orch/internal/view/display"
	"orch/master/saltconfig"
)

func newImportCommand() *cobra.Command {
	var file string
	command := &cobra.Command{Use: "import-salt FOLDER", Short: "Write settings from those of a Salt master, such as /etc/salt, and list what does not carry over"}
	command.Flags().StringVar(&file, config.FileFlag, "", "the `file` to write; if it is there already, FILE.from-salt is written (default "+defaultFile()+")")
	command.RunE = func(command *cobra.Command, words []string) error {
		if len(words) != 1 {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		wanted, err := filepath.Abs(cmp.Or(file, os.Getenv(config.Variable(config.FileFlag)), defaultFile()))
		if err != nil {
			return err
		}
		return importSalt(command.OutOrStdout(), words[0], wanted)
	}
	return command
}

func importSalt(out io.Writer, from, wanted string) error {
	imported, err := saltconfig.Translate(from, filepath.Join(filepath.Dir(wanted), "from-salt"))
	if err != nil {
		return err
	}
	file, steps := wanted, imported.Steps
	if _, err := os.Lstat(wanted); err == nil {
		file += ".from-salt"
		steps = append([]string{fmt.Sprintf("%s was there, and is as it was. Once you have read the new settings: mv %s %[1]s", wanted, file)}, steps...)
	}
	written, err := imported.Write(file)
	if err != nil {
		return err
	}
	list := func(heading string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(out, "%s:\n  %s\n", heading, display.Text(strings.Join(lines, "\n  ")))
		}
	}
	list("Read", imported.Read...)
	list("Wrote", written...)
	list("Does not carry over, or works otherwise", imported.Left...)
	if len(imported.Unneeded) > 0 {
		list("Not needed", strings.Join(imported.Unneeded, ", "))
	}
	list("Next", append(steps, "Start or restart the master. `orchctl lint FOLDER` names what a tree of states needs and orch lacks.")...)
	return nil
}
