package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function/args"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

var loadCatalog = sync.OnceValues(catalog.Load)

// Arguments is what a step gives to an execution function.
type Arguments struct {
	Arg   any         `arg:"arg"`
	Kwarg *value.Dict `arg:"kwarg"`
}

// check reads an item of Arg such as "cwd=/tmp" as a keyword, as Salt does, if the function has one of that name.
func (a *Arguments) check(function string) error {
	if !strings.Contains(function, ".") || strings.ContainsAny(function, " \n") {
		return fmt.Errorf("%q is not a function, such as cmd.run", function)
	}
	positional := value.NewList()
	for _, item := range Positional(a.Arg) {
		text, _ := item.(string)
		if key, given, found := strings.Cut(text, "="); found {
			known, err := loadCatalog()
			if err != nil {
				return err
			}
			if slices.Contains(args.Names(known.Functions[function].Params), key) {
				a.Kwarg = a.Kwarg.Clone()
				a.Kwarg.Set(key, saltyaml.ParseArg(given))
				continue
			}
		}
		positional.Append(item)
	}
	a.Arg = positional
	return nil
}

// Positional returns the arguments that "arg" stands for. As in Salt, text is split into words.
func Positional(arg any) []any {
	if items, isList := value.Items(arg); isList || arg == nil {
		return items
	}
	if text, isText := arg.(string); isText {
		return value.ListOf(strings.Fields(text)).Items
	}
	return []any{arg}
}
