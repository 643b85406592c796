package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

// detail is how much less than usual is shown of states, in text.
type detail struct {
	terse       bool
	changesOnly bool
}

// addTo takes the command's --verbose, which Salt's flags may set.
func (d *detail) addTo(command *cobra.Command, verbose *bool) {
	flags := command.Flags()
	flags.BoolVar(&d.terse, "terse", false, "one line for each state, and more only if it failed")
	flags.BoolVar(&d.changesOnly, "changes-only", false, "leave out the nodes on which the states had nothing to do")
	flags.Func("state-output", "", func(style string) error {
		switch style {
		case "full":
			*verbose = true
		case "terse", "mixed":
			d.terse = true
		case "changes":
		default:
			return errors.New("it is full, terse, mixed or changes; orch's own flags are --verbose, --terse and --changes-only")
		}
		return nil
	})
	flags.Func("state-verbose", "", func(text string) (err error) {
		*verbose, err = strconv.ParseBool(text)
		return err
	})
	flags.Lookup("state-output").Hidden = true
	flags.Lookup("state-verbose").Hidden = true
}

// hides reports whether a node is left out. One that did not succeed never is.
func (d detail) hides(outcome *proto.Outcome) bool {
	return d.changesOnly && outcome.Status == proto.NodeStatus_NODE_STATUS_OK && outcome.Comment == "" && display.IsQuiet(document.Return(outcome))
}
