package display

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// A heading names this many nodes.
const namedNodes = 12

// Groups writes the documents that package review makes of a test, each under its nodes. all is the nodes of the test.
func Groups(w io.Writer, groups *value.List, all []string, o Options) {
	p := printer{w, o}
	var last any
	for _, item := range groups.Items {
		group := item.(*value.Dict)
		if nodes := group.At("nodes"); !value.Equal(nodes, last) {
			p.line(p.paint(cyan, "On "+nodesOf(value.Texts(nodes), all)+":"))
			last = nodes
		}
		p.indented().group(group)
	}
}

// Unchanged names those of a test's nodes that are in no group, or only in those with warnings.
func Unchanged(w io.Writer, groups *value.List, all []string) {
	grouped := map[string]bool{}
	for _, item := range groups.Items {
		if group := item.(*value.Dict); group.Has("status") || outcomeOf(group) != unchanged {
			for _, node := range value.Texts(group.At("nodes")) {
				grouped[node] = true
			}
		}
	}
	rest := slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(node string) bool { return grouped[node] })
	if len(rest) > 0 {
		fmt.Fprintln(w, Text("Nothing would change on "+nodesOf(rest, all)+"."))
	}
}

// nodesOf names the few that are left out, where that is shorter. nodes is sorted.
func nodesOf(nodes, all []string) string {
	if len(nodes) <= namedNodes {
		return strings.Join(nodes, ", ")
	}
	rest := slices.DeleteFunc(slices.Clone(all), func(node string) bool {
		_, found := slices.BinarySearch(nodes, node)
		return found
	})
	switch {
	case len(rest)+len(nodes) != len(all) || len(rest) > namedNodes:
		return fmt.Sprintf("%d nodes, %s and %d more", len(nodes), strings.Join(nodes[:namedNodes], ", "), len(nodes)-namedNodes)
	case len(rest) == 0:
		return fmt.Sprintf("all %d nodes", len(nodes))
	}
	return fmt.Sprintf("%d nodes, all but %s", len(nodes), strings.Join(rest, ", "))
}

func (p printer) group(group *value.Dict) {
	details := p.indented()
	if status, ranNoState := group.Get("status"); ranNoState {
		p.line(p.paint(red, oneLine(status)))
		for _, key := range []string{"comment", "return"} {
			if v, said := group.Get(key); said {
				details.value(v, 1)
			}
		}
		return
	}
	module, function, _ := strings.Cut(value.Str(group.At("function")), ".")
	p.state(strings.Join([]string{module, value.Str(group.At("id")), function}, keySeparator), group, 0)
	if group.At("unpredictable") == true {
		details.block(yellow, "its effect cannot be predicted")
	}
	if group.At("differs_unseen") == true {
		details.block(yellow, "on other nodes it differs in what is not shown, such as a secret or a new file's content")
	}
}
