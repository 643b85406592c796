package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Check is one check of a node's health. It has one of Function, HTTP and Prometheus.
type Check struct {
	// Function is called on the node.
	Function string `arg:"function"`
	Arguments
	Expect *any `arg:"expect"`
	// HTTP is a URL that the node asks.
	HTTP string `arg:"http"`
	// Prometheus is a server that the master asks for Query.
	Prometheus string `arg:"prometheus"`
	Query      string `arg:"query"`
}

// UnmarshalArg reads a dict.
func (c *Check) UnmarshalArg(v any) error {
	given, isDict := v.(*value.Dict)
	if !isDict {
		return fmt.Errorf("a check is such as {http: URL}, {function: NAME} or {prometheus: URL, query: TEXT}, not %.60s", value.Repr(v))
	}
	if err := newBinder(reflect.TypeFor[Check]())(c, given); err != nil {
		return err
	}
	kinds := slices.DeleteFunc([]string{c.Function, c.HTTP, c.Prometheus}, func(text string) bool { return text == "" })
	switch {
	case len(kinds) != 1:
		return errors.New("a check has just one of function, http and prometheus; give each its own item of the list")
	case c.Function == "" && slices.ContainsFunc([]any{"arg", "kwarg", "expect"}, given.Has):
		return errors.New("arg, kwarg and expect are only for a check with function")
	case (c.Prometheus == "") != (strings.TrimSpace(c.Query) == ""):
		return errors.New("prometheus and query go together, in one item of the list")
	case c.Function != "":
		return c.check(c.Function)
	}
	address, err := url.Parse(kinds[0])
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		// The text may hold a password.
		return errors.New("http and prometheus take a URL that begins with http:// or https:// and names a host")
	}
	return nil
}

// String names the check, without any password.
func (c Check) String() string {
	if c.Function != "" {
		return c.Function
	}
	address, _ := url.Parse(c.HTTP + c.Prometheus) // it was parsed when it was read
	return address.Redacted()
}

// checkCall refuses a call that would fail on every node. Only a node knows the functions of a tree's _modules.
func (c Check) checkCall(tree fs.FS) error {
	if _, err := fs.Stat(tree, "_modules"); c.Function == "" || err == nil {
		return nil
	}
	known, err := loadCatalog()
	if err != nil {
		return err
	}
	entry, exists := known.Functions[c.Function]
	if !exists {
		return fmt.Errorf("there is no function %q%s", c.Function, suggest.Hint(c.Function, slices.Collect(maps.Keys(known.Functions))))
	}
	if unknown := args.Unknown(entry.Params, c.Kwarg); len(unknown) > 0 {
		return fmt.Errorf("%s has no argument %q%s", c.Function, unknown[0], suggest.Hint(unknown[0], args.Names(entry.Params)))
	}
	return nil
}

// Soak is where a canary's turn waits for the soak of its orch.rolling, while its checks must go on passing.
type Soak struct {
	Common
	Checks []Check `arg:"checks"`
	// Timeout is how long one check may take.
	Timeout time.Duration `arg:"timeout" default:"60"`
}

// Undo undoes the jobs of a node's turn, in the rollback plan of an orch.rolling.
type Undo struct {
	Common
	Timeout time.Duration `arg:"timeout"`
}
