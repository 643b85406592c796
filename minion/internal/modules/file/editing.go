package file

import (
	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

// Editing returns the change that takes a text file, which may be missing, through transform.
// transform sees and writes LF alone, and the file keeps its own line endings.
func Editing(env *function.Env, name disk.Path, transform func(text string) (string, error)) (state.Change, error) {
	if info, err := lstat(string(name)); err == nil && info == nil {
		if text, err := transform(""); text == "" {
			return state.None("%s is not there", name), err
		}
	}
	return edit{name: name, create: true}.look(env, transform)
}

// EditingLines is [Editing] for lines without their endings.
func EditingLines(env *function.Env, name disk.Path, transform func([]string) []string) (state.Change, error) {
	return Editing(env, name, func(text string) (string, error) {
		return lines.Rewrite(text, transform(lines.Split(text))), nil
	})
}
