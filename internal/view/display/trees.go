package display

import (
	"fmt"
	"slices"
	"strings"

	"orch/proto"
)

// Trees returns lines that say where states and pillar came from. trees may be nil.
// Unless whole, only the first repository is named, and those that did not answer.
func Trees(trees *proto.Pinned, whole bool) (lines []string) {
	if trees == nil {
		return nil
	}
	heading := "Environment: " + trees.Environment.GetStates()
	if pillar := trees.Environment.GetPillar(); pillar != trees.Environment.GetStates() {
		heading += ", with the pillar of " + pillar
	}
	if len(trees.Nodes) > 0 {
		heading += fmt.Sprintf(", on %.200s", strings.Join(trees.Nodes, ", "))
	}
	if !whole && len(trees.Commits) > 0 {
		heading += fmt.Sprintf(" (%s at %.12s)", trees.Commits[0].Tree, trees.Commits[0].Hash)
	}
	lines = []string{Text(heading)}
	for _, commit := range trees.Commits {
		line := fmt.Sprintf("  %s %s#%s %s", commit.Tree, commit.Remote, commit.Ref, commit.Hash)
		if commit.Stale {
			line += " (stale: the remote did not answer)"
		}
		if line = Text(line); (whole || commit.Stale) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
