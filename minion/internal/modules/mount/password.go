package mount

import (
	"os"
	"slices"
	"strings"

	"orch/internal/salt/mark/secret"
	"orch/minion/internal/process"
)

// helperFolder is where mount looks for the program of a type of file system.
const helperFolder = "/sbin"

// passwordIn returns the password that an option gives, or "".
func passwordIn(option string) string {
	name, text, _ := strings.Cut(option, "=")
	if !slices.Contains([]string{"password", "pass", "secret"}, name) {
		return ""
	}
	return text
}

func (e entry) maskPasswords(secrets *secret.Set) {
	for option := range strings.SplitSeq(e.options, ",") {
		secrets.Add(passwordIn(option))
	}
}

// mountCommand keeps a share's password off the command line, which every user can read. Only the share's own program takes it otherwise.
func (e entry) mountCommand(helpers string) process.Command {
	options, variables := strings.Split(e.options, ","), []string{"LC_ALL=C"}
	_, err := os.Stat(helpers + "/mount." + e.fstype)
	if err == nil && (e.fstype == "cifs" || e.fstype == "smb3") {
		for _, option := range options {
			if password := passwordIn(option); password != "" {
				variables = []string{"LC_ALL=C", "PASSWD=" + password}
			}
		}
		options = slices.DeleteFunc(options, func(option string) bool { return passwordIn(option) != "" })
	}
	argv := []string{"mount", "--types", e.fstype, "--options", joinOptions(options), "--source", e.device, "--target", e.point}
	return process.Command{Argv: argv, Env: variables}
}
