package catalog

import (
	"fmt"
	"slices"

	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
)

// variables returns the arguments that e does not know, and that Salt hands to the state's template.
func (e Entry) variables(arguments *value.Dict) []string {
	rendering := []string{"file.managed", "file.recurse", "cmd.script", "cmd.wait_script", "cron.file"}
	if !slices.Contains(rendering, e.Name) || !value.Truthy(arguments.At("template")) {
		return nil
	}
	return slices.DeleteFunc(args.Unknown(e.Params, arguments), IsGlobal)
}

// MoveVariables puts the arguments that are meant for a state's template under its defaults.
func (e Entry) MoveVariables(arguments *value.Dict) {
	names := e.variables(arguments)
	written, isDict := arguments.At("defaults").(*value.Dict)
	if len(names) == 0 || !isDict && arguments.At("defaults") != nil {
		return
	}
	defaults := value.NewDict()
	for _, name := range names {
		defaults.Set(name, arguments.At(name))
	}
	defaults.Update(written)
	arguments.Set("defaults", defaults)
}

// reviewVariable is [Entry.ReviewUnknown] for one of the variables. Names such as node and users
// are common there, so one is a slip only if it could stand for an argument that is left out.
func (e Entry) reviewVariable(name string, arguments *value.Dict) Finding {
	finding, _ := e.ReviewUnknown(name, arguments.At(name))
	leftOut := slices.DeleteFunc(args.Names(e.Params), func(own string) bool { return arguments.Has(own) })
	switch arguments.At(name).(type) {
	case nil, *value.List, *value.Dict:
		leftOut = nil
	}
	if finding.Slip || NearMiss(name, leftOut) != "" {
		return finding
	}
	const format = "%s has no argument %q, so only its template gets it; put it under context"
	return Finding{Argument: name, Message: fmt.Sprintf(format, e.Name, name)}
}
