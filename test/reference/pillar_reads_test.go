package reference

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// reading is one place where the code reads a key of the pillar.
type reading struct {
	key   string // with * for a name that the operator chooses
	where string
	// schema is what pillar.read was given for the key, if it is read that way.
	schema *value.Dict
	// fallback is the default in the tag of a Go field.
	fallback string
}

// readings returns every key that the shipped states and plans read. example must turn all of them on.
func readings(t *testing.T, example *value.Dict) (all []reading) {
	tree := os.DirFS(path.Join(root, "states"))
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || slices.Contains([]string{".go", ".md", ".yaml"}, path.Ext(name)) {
			return err
		}
		text := read(t, path.Join("states", name))
		all = append(all, spelledOut(name, text)...)
		if strings.Contains(text, "pillar.read") {
			all = append(all, schemasOf(t, tree, name, text, example)...)
		}
		return nil
	}))
	all = append(all, fieldsOf(t, "internal/plan/update.go", "Update", "update:")...)
	all = append(all, fieldsOf(t, "internal/kubernetes/planning/pillar.go", "updatePillar", "update:")...)
	return append(all, fieldsOf(t, "master/internal/kubernetes/replace/cloud.go", "settings", "update:replace:")...)
}

// spelledOut finds the keys that a template names in any of the ways that the shipped ones have.
func spelledOut(name, text string) (found []reading) {
	for _, way := range []struct{ prefix, pattern string }{
		{"", `pillar\.(?:get|read)'\]\('([\w:-]+?):?'`},
		{"", `\bpillar\.get\('(\w+)'`},
		{"", `\bpillar\.(\w+)[^\w('` + "`]"},
		{"", `\bpillar\['(\w+)'\]`},
		{"", `'(\w+)' (?:not )?in pillar\b`},
		{"update:", `[^.\w]update\.(?:get\(')?(\w+)`},
		{"releases:*:", `\bpillar\.releases(?:\[[^]]*\]|\.get\([^)]*\) or \{\}\))\.(?:get\(')?(\w+)`},
	} {
		for _, match := range regexp.MustCompile(way.pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, reading{key: way.prefix + match[1], where: name})
		}
	}
	return found
}

type readArgs struct {
	Key    string      `arg:"key"`
	Schema *value.Dict `arg:"schema"`
}

// schemasOf renders a template as far as it goes without a node, and notes what it gives to pillar.read.
func schemasOf(t *testing.T, tree fs.FS, name, text string, example *value.Dict) (found []reading) {
	worker := value.NewDict("id", "ID", "os_family", "Debian")
	controlPlane := value.NewDict("id", "ID", "os_family", "Debian", "roles", value.NewList("master"), "kubernetes_api", "10.0.0.1:6443")
	plain := &function.Env{Pillar: example, Secrets: &secret.Set{}, Functions: function.NewTable(builtin.Functions())}
	asked := map[string]bool{}
	noting := function.Reads("pillar.read", "", func(ctx context.Context, _ *function.Env, args readArgs) (any, error) {
		asked[args.Key] = true
		found = append(found, flatten(args.Key, name, args.Schema)...)
		conformed, err := plain.Call(ctx, "pillar.read", []any{args.Key, args.Schema}, nil)
		assert.NoError(t, err, "%s refuses the examples in %s", name, declaration)
		return conformed, err
	})
	for _, grains := range []*value.Dict{worker, controlPlane} {
		env := &function.Env{
			ID: "ID", Grains: grains, Pillar: example, Files: tree, Memo: &sync.Map{}, Secrets: &secret.Set{},
			Functions: function.NewTable(builtin.Functions(), []function.Func{noting}),
		}
		// Past its reads a template may need a node, and then fails. The loop below finds a read that it did not reach.
		_, _ = sls.Template(t.Context(), env, name, text, nil)
	}
	for _, match := range regexp.MustCompile(`read(?:'\])?\('([\w:-]+)',`).FindAllStringSubmatch(text, -1) {
		assert.True(t, asked[match[1]], "the examples in %s do not lead %s to read %s", declaration, name, match[1])
	}
	return found
}

// flatten returns a key and all that its schema names under it.
func flatten(key, where string, schema *value.Dict) (found []reading) {
	if !strings.HasSuffix(key, ":*") {
		found = append(found, reading{key: key, where: where, schema: schema})
	}
	keys, _ := schema.At("keys").(*value.Dict)
	for name, inner := range keys.All() {
		found = append(found, flatten(key+":"+value.Str(name), where, inner.(*value.Dict))...)
	}
	if each, given := schema.At("each").(*value.Dict); given {
		found = append(found, flatten(key+":*", where, each)...)
	}
	return found
}

// fieldsOf returns the keys that are bound to a Go struct. It reads the source, since some are private to the master.
func fieldsOf(t *testing.T, file, structName, prefix string) (found []reading) {
	parsed, err := parser.ParseFile(token.NewFileSet(), file, read(t, file), 0)
	require.NoError(t, err)
	for node := range ast.Preorder(parsed) {
		if spec, isType := node.(*ast.TypeSpec); isType && spec.Name.Name == structName {
			for _, field := range spec.Type.(*ast.StructType).Fields.List {
				tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
				key := strings.TrimSuffix(tag.Get("arg"), ",required")
				found = append(found, reading{key: prefix + key, where: file, fallback: tag.Get("default")})
			}
		}
	}
	require.NotEmpty(t, found, "%s has no struct %s", file, structName)
	return found
}
