// Package planning is what it takes to check a plan for Kubernetes, with no cluster and no client.
package planning

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
)

// catalog outlines the kinds of step. `go generate ./master/internal/kubernetes` writes it.
//
//go:embed catalog.json
var catalog []byte

// Extension returns the part of Kubernetes that plans see. Its steps can be checked, but not done.
func Extension() plan.Extension {
	var outlines map[string]plan.Outline
	_ = json.Unmarshal(catalog, &outlines) // a test holds it to the real kinds
	kinds := map[string]plan.Kind{}
	for name, outline := range outlines {
		kinds[name] = outline.Kind("", false, 0, []string{}, time.Second, Version(""), Pattern(""), Kept(0))
	}
	return plan.Extension{
		Kinds: kinds, Due: "replace", ToRelease: true,
		UpdateKeys: args.Names(args.Params[updatePillar]()), CheckUpdate: checkUpdate, Differs: differingContents, Adoption: adoption,
	}
}

// Version is a kubelet's, with no leading "v", or empty.
type Version string

// UnmarshalArg implements args.Unmarshaler.
func (w *Version) UnmarshalArg(v any) error {
	*w = Version(strings.TrimPrefix(value.Str(v), "v"))
	if *w != "" && !regexp.MustCompile(`^\d+\.\d+\.\d+([-+]\S+)?$`).MatchString(string(*w)) {
		return fmt.Errorf("version is that of the kubelet in full, such as 1.34.3, not %.60q", *w)
	}
	return nil
}

// Pattern is a regular expression for the whole of a name.
type Pattern string

// UnmarshalArg implements args.Unmarshaler.
func (p *Pattern) UnmarshalArg(v any) error {
	switch v.(type) {
	case *value.List, *value.Dict:
		return fmt.Errorf("want text, not %.60s", value.Repr(v))
	}
	*p = Pattern(value.Str(v))
	_, err := regexp.Compile(string(*p))
	return err
}

// Matches reports whether p takes a name.
func (p Pattern) Matches(name string) bool {
	whole, _ := regexp.MatchString(`^(?:`+string(p)+`)$`, name) // it was compiled when it was read
	return whole
}

// Kept is how many snapshots are kept.
type Kept int

// UnmarshalArg implements args.Unmarshaler.
func (k *Kept) UnmarshalArg(v any) error {
	count, err := strconv.Atoi(strings.TrimSuffix(value.Str(v), ".0"))
	if err != nil {
		return fmt.Errorf("want a whole number, not %.60s", value.Repr(v))
	} else if count < 1 {
		return fmt.Errorf("keep counts the new snapshot too, so it cannot be %d", count)
	}
	*k = Kept(count)
	return nil
}
