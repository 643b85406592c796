package kubernetes

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
)

func outlineOf(kind plan.Kind) plan.Outline {
	spec, _ := kind(value.NewDict()) // it may lack a required argument
	outline, declared := plan.Outline{Conduct: spec.(plan.Operation).Conduct()}, reflect.TypeOf(spec).Elem()
	for _, field := range reflect.VisibleFields(declared) {
		if field.Type == reflect.TypeFor[plan.Target]() {
			outline.Targeted = true
		} else if _, tagged := field.Tag.Lookup("arg"); tagged && !isShared(declared, field) {
			outline.Fields = append(outline.Fields, struct{ Name, Type, Tag string }{field.Name, field.Type.String(), string(field.Tag)})
		}
	}
	return outline
}

func isShared(declared reflect.Type, field reflect.StructField) bool {
	depth := len(field.Index) - 1
	return depth > 0 && declared.FieldByIndex(field.Index[:depth]).Type.PkgPath() == reflect.TypeFor[plan.Target]().PkgPath()
}

func TestTheCatalogIsCurrent(t *testing.T) {
	const file = "../../../internal/kubernetes/planning/catalog.json"
	outlines := map[string]plan.Outline{}
	for name, kind := range Extension().Kinds {
		outlines[name] = outlineOf(kind)
	}
	wanted, err := json.MarshalIndent(outlines, "", "\t")
	require.NoError(t, err)
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.WriteFile(file, append(wanted, '\n'), 0o644))
	}
	stored, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.JSONEq(t, string(wanted), string(stored), "run: go generate ./master/internal/kubernetes")
}

func TestLintRefusesWhatTheMasterRefuses(t *testing.T) {
	outlined := planning.Extension().Kinds
	values := []any{nil, true, 0, 3, "", "v1.34.3", "1.34", "(", "5m", value.NewList("a"), value.NewDict("a", 1)}
	for name, kind := range Extension().Kinds {
		spec, _ := kind(value.NewDict())
		keys := args.Names(args.ParamsOf(spec))
		for _, key := range append(keys, "timeot") {
			for _, v := range values {
				keywords := value.NewDict()
				switch name {
				case "etcd.restore":
					keywords.Set("from", "m1")
				case "kube.set_version", "kube.check":
					keywords.Set("version", "1.34.3")
				}
				keywords.Set(key, v)
				_, wanted := kind(keywords)
				_, got := outlined[name](keywords)
				assert.Equal(t, fmt.Sprint(wanted), fmt.Sprint(got), "%s with %s", name, value.Repr(keywords))
			}
		}
	}
}

func TestValuesThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		kind     string
		keywords *value.Dict
		want     string
	}{
		{"kube.check", value.NewDict("adopt", "v1", "version", "1.34.3"), "give adopt or version, not both"},
		{"kube.wait", value.NewDict("version", 1.34), `in full, such as 1.34.3, not "1.34"`},
		{"kube.rename_node", value.NewDict("matching", "("), "missing closing )"},
		{"etcd.snapshot", value.NewDict("keep", 0), "so it cannot be 0"},
		{"kube.drain", value.NewDict("forse", true), `did you mean "force"?`},
	} {
		_, err := Extension().Kinds[c.kind](c.keywords)
		assert.ErrorContains(t, err, c.want)
	}
}
