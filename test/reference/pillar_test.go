package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

const declaration = "test/reference/pillar.yaml"

// pillarPage is the declaration, which explains its own fields.
type pillarPage struct {
	About    string
	Sections []struct {
		Name, About, Example string
		Keys                 []pillarKey
	}
}

type pillarKey struct {
	Key, Type, Default, Doc string
	UsedIn                  string `yaml:"used_in"`
}

// matches reports whether key, as the code reads it, is k. A level in capitals stands for any name.
func (k pillarKey) matches(key string) bool {
	return slices.EqualFunc(strings.Split(k.Key, ":"), strings.Split(key, ":"), func(declared, level string) bool {
		return declared == level || declared == strings.ToUpper(declared)
	})
}

func loadPillarPage(t *testing.T) (page pillarPage, all []reading) {
	decoder := yaml.NewDecoder(strings.NewReader(read(t, declaration)))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&page))
	example := value.NewDict()
	for _, section := range page.Sections {
		part, err := saltyaml.Load(cmp.Or(section.Example, "{}"))
		require.NoError(t, err, section.Name)
		value.Merge(example, part.(*value.Dict), false)
	}
	return page, readings(t, example)
}

func TestThePillarKeysThatAreReadAreTheDocumentedOnes(t *testing.T) {
	page, all := loadPillarPage(t)
	var documented []pillarKey
	for _, section := range page.Sections {
		documented = append(documented, pillarKey{Key: section.Name})
		documented = append(documented, section.Keys...)
		for _, k := range section.Keys {
			isRead := slices.ContainsFunc(all, func(r reading) bool { return k.matches(r.key) })
			if k.UsedIn != "" {
				isRead = strings.Contains(read(t, k.UsedIn), `"`+k.Key[strings.LastIndex(k.Key, ":")+1:]+`"`)
			}
			assert.True(t, isRead, "%s has %s, which nothing reads", declaration, k.Key)
		}
	}
	for _, r := range all {
		isDocumented := slices.ContainsFunc(documented, func(k pillarKey) bool { return k.matches(r.key) })
		assert.True(t, isDocumented, "%s reads the pillar %s; describe it in %s", r.where, r.key, declaration)
	}
}

func TestThePillarPageIsCurrent(t *testing.T) {
	page, all := loadPillarPage(t)
	var text strings.Builder
	fmt.Fprintf(&text, "<!-- Written by `make generate` from %s and the shipped states. Do not edit. -->\n\n", declaration)
	text.WriteString("# Pillar keys\n\n" + page.About)
	for _, section := range page.Sections {
		fmt.Fprintf(&text, "\n## %s\n\n%s\n", section.Name, section.About)
		if section.Example != "" {
			fmt.Fprintf(&text, "```yaml\n%s```\n\n", section.Example)
		}
		text.WriteString("| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
		for _, k := range section.Keys {
			k = completed(t, k, all)
			fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", k.Key, k.Type, k.Default, strings.TrimSpace(k.Doc))
		}
	}
	keepCurrent(t, "docs/reference/pillar.md", text.String())
}

// completed takes a key's type and default from the code. A default in the declaration may only say more.
func completed(t *testing.T, k pillarKey, all []reading) pillarKey {
	for _, r := range all {
		if !k.matches(r.key) {
			continue
		}
		k.Type = cmp.Or(k.Type, typeOf(r.schema))
		fallback := cmp.Or(defaultIn(r.schema), code(r.fallback))
		k.Default = cmp.Or(k.Default, fallback)
		assert.Contains(t, k.Default, fallback, "the default of %s in %s", k.Key, r.where)
	}
	assert.NotEmpty(t, k.Type, "%s has no schema, so give it a type in %s", k.Key, declaration)
	assert.NotEmpty(t, k.Doc, k.Key)
	return k
}

func typeOf(schema *value.Dict) string {
	kind, _ := schema.At("type").(string)
	each, _ := schema.At("each").(*value.Dict)
	switch {
	case schema.Has("keys"):
		return "mapping"
	case schema.Has("choices"):
		return "one of `" + joined(schema.At("choices"), "`, `") + "`"
	case schema.Has("pattern"):
		return "text"
	case kind == "list":
		return "list (" + typeOf(each) + ")"
	}
	return map[string]string{
		"text": "text", "int": "integer", "bool": "boolean", "dict": "mapping", "address": "IPv4 address", "subnet": "IPv4 subnet",
	}[kind]
}

func defaultIn(schema *value.Dict) string {
	if value.Truthy(schema.At("required")) {
		return "required"
	}
	switch fallback := schema.At("default").(type) {
	case nil, *value.Dict:
		return ""
	case *value.List:
		return code(joined(fallback, "`, `"))
	case bool:
		return code(fmt.Sprint(fallback))
	default:
		return code(value.Str(fallback))
	}
}

func joined(list any, separator string) string {
	items, _ := value.Items(list)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = value.Str(item)
	}
	return strings.Join(texts, separator)
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
