package fetch

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// Template holds the arguments that say how to render a source.
type Template struct {
	Engine   string      `arg:"template" doc:"Set to jinja or py to render the content as a template."`
	Context  *value.Dict `arg:"context" doc:"Variables for the template."`
	Defaults *value.Dict `arg:"defaults" doc:"Variables for the template that context may override."`
}

var tag = regexp.MustCompile(`\{[{%#]`)

// isOtherEncoding tells text in UTF-16, or in Latin-1 and its like, from UTF-8 and from binary data.
func isOtherEncoding(text string) bool {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return true
	}
	return !utf8.ValidString(text) && !strings.ContainsAny(text, "\x00\x01\x02\x03\x04\x05\x06")
}

// Render renders text, or returns it as it is when there is no engine. vars may be nil, and is taken over.
func (t Template) Render(ctx context.Context, env *function.Env, name, text string, vars *value.Dict) (string, error) {
	switch t.Engine {
	case "", "False":
		return text, nil
	case "jinja", "py":
	default:
		return "", fmt.Errorf("the template engine %q is not supported; use jinja or py", t.Engine)
	}
	if isOtherEncoding(text) && tag.MatchString(strings.ReplaceAll(text, "\x00", "")) {
		return "", fmt.Errorf("the template %s is not UTF-8; save it as UTF-8", name)
	}
	if !utf8.ValidString(text) {
		return text, nil // A folder of templates may hold a picture too.
	}
	if _, err := env.ReadPillar(); err != nil {
		return "", fmt.Errorf("%s is a template, and %w", name, err)
	}
	if vars == nil {
		vars = value.NewDict()
	}
	for _, given := range []*value.Dict{t.Defaults, t.Context} {
		if given != nil {
			vars.Update(value.Ordered(given))
		}
	}
	if t.Engine == "py" {
		env.AwaitAll()
		merged := t.Defaults.Clone()
		merged.Update(t.Context)
		vars.Set("context", merged)
		return sls.PythonTemplate(ctx, env, name, text, vars)
	}
	return sls.Template(ctx, env, name, text, vars)
}

// Render returns the source's content as t renders it.
func (f *File) Render(ctx context.Context, t Template, vars *value.Dict) (string, error) {
	text, err := f.RenderWhole(ctx, t, vars)
	return strings.TrimPrefix(text, "\ufeff"), err
}

// RenderWhole is [File.Render] for a source that becomes a whole file, and so keeps its byte order mark.
func (f *File) RenderWhole(ctx context.Context, t Template, vars *value.Dict) (string, error) {
	text, err := f.Text(ctx)
	if err != nil {
		return "", err
	}
	body := strings.TrimPrefix(text, "\ufeff")
	rendered, err := t.Render(ctx, f.env, cmp.Or(f.inTree, f.String()), body, vars)
	return text[:len(text)-len(body)] + rendered, err
}
