package builtin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/serializer"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

type strategyArgs struct {
	Strategy   string `arg:"strategy" default:"smart" doc:"smart, recurse, overwrite, list or none."`
	Renderer   string `arg:"renderer" doc:"No effect."`
	MergeLists bool   `arg:"merge_lists"`
}

func slsutilFunctions() []function.Func {
	return []function.Func{
		pure("slsutil.update", "Lay one dict over another, which is changed and returned.", func(a struct {
			Dest       *value.Dict `arg:"dest,required"`
			Update     *value.Dict `arg:"upd,required"`
			Recursive  bool        `arg:"recursive_update" default:"true"`
			MergeLists bool        `arg:"merge_lists"`
		}) (any, error) {
			if a.Recursive {
				value.Merge(a.Dest, a.Update, a.MergeLists)
			} else {
				a.Dest.Update(a.Update)
			}
			return a.Dest, nil
		}),
		pure("slsutil.merge", "Return one dict laid over a copy of another.", func(a struct {
			Under *value.Dict `arg:"obj_a,required"`
			Over  *value.Dict `arg:"obj_b,required"`
			strategyArgs
		}) (any, error) {
			return a.merge(a.Under, a.Over)
		}),
		pure("slsutil.merge_all", "Return a list of dicts merged, each over those before it.", func(a struct {
			Dicts []*value.Dict `arg:"lst,required"`
			strategyArgs
		}) (_ any, err error) {
			merged := value.NewDict()
			for _, dict := range a.Dicts {
				if merged, err = a.merge(merged, dict); err != nil {
					return nil, err
				}
			}
			return merged, nil
		}),
		pure("slsutil.boolstr", "Return one of two texts, by whether a value is true.", func(a struct {
			Value any `arg:"value,required"`
			True  any `arg:"true" default:"\"true\""`
			False any `arg:"false" default:"\"false\""`
		}) (any, error) {
			if value.Truthy(a.Value) {
				return a.True, nil
			}
			return a.False, nil
		}),
		pure("slsutil.banner", "Return a comment block that warns against editing a managed file.", banner),
		pure("slsutil.serialize", "Return a value as YAML or JSON.", serialize),
		reads("slsutil.deserialize", "Read YAML or JSON.", func(env *function.Env, a struct {
			Format string `arg:"serializer,required"`
			Text   string `arg:"stream_or_string,required"`
		}) (any, error) {
			if env.Reported.Has(a.Text) && !env.Reported.IsAll(a.Text) {
				parse := saltyaml.ParseRendered
				if a.Format == "json" {
					parse = saltyaml.ParseRenderedJSON
				}
				if _, err := parse(a.Text, env.Reported, nil); err != nil {
					return nil, err
				}
			}
			return serializer.Load(a.Format, a.Text)
		}),
		function.HeedsTest("slsutil.renderer", "Render a salt:// file or a text as an SLS file is rendered.", render),
	}
}

func serialize(a struct {
	Format  string      `arg:"serializer,required"`
	Value   any         `arg:"obj,required"`
	Options *value.Dict `arg:"**kwargs" doc:"Such as indent, sort_keys and default_flow_style."`
}) (any, error) {
	text, err := serializer.Dump(a.Format, a.Value, a.Options)
	return strings.TrimSuffix(text, "\n"), err
}

func render(ctx context.Context, env *function.Env, a struct {
	Path      string      `arg:"path"`
	Text      string      `arg:"string"`
	Renderers string      `arg:"default_renderer" default:"jinja|yaml"`
	Vars      *value.Dict `arg:"**kwargs" doc:"Variables for the template."`
}) (_ any, err error) {
	if (a.Path == "") == (a.Text == "") {
		return nil, errors.New("slsutil.renderer takes either path or string")
	}
	if _, err := env.ReadPillar(); err != nil {
		return nil, err
	}
	if env.Reported.Has(a.Text) {
		return nil, errors.New("slsutil.renderer does not run what a node reported; hand it over as a variable, or read it with load_yaml")
	}
	ctx, release, err := function.Nested(ctx)
	defer release()
	if err != nil {
		return nil, err
	}
	name := "<string>"
	if a.Path != "" {
		if name, a.Text, err = readTree(env, a.Path); err != nil {
			return nil, err
		}
	}
	rendered, err := sls.Render(ctx, env, name, source.Text([]byte(a.Text)), a.Renderers, a.Vars)
	return value.Ordered(rendered), err
}

func (a strategyArgs) merge(under, over *value.Dict) (*value.Dict, error) {
	merged := value.DeepCopy(under)
	switch a.Strategy {
	case "aggregate":
		return nil, errors.New(`the strategy "aggregate" needs Salt's yamlex, which is not supported; use "recurse" with merge_lists`)
	case "list":
		for key, v := range under.All() {
			if other, found := over.Get(key); found {
				merged.Set(key, value.NewList(v, other))
			}
		}
	case "overwrite":
		merged.Update(over)
	default: // Salt takes any other name for "recurse", and formulas pass what the pillar says.
		value.Merge(merged, over, a.MergeLists && a.Strategy != "none")
	}
	return merged, nil
}

func banner(a struct {
	Width      int    `arg:"width" default:"72"`
	Comment    string `arg:"commentchar" default:"#"`
	Border     string `arg:"borderchar" default:"#"`
	BlockStart any    `arg:"blockstart"`
	BlockEnd   any    `arg:"blockend"`
	Title      string `arg:"title" default:"THIS FILE IS MANAGED BY ORCH - DO NOT EDIT"`
	Text       string `arg:"text" default:"Changes made here are lost the next time that its state is applied."`
	Newline    bool   `arg:"newline"`
}) (any, error) {
	left, right := strings.TrimRight(a.Comment, " "), strings.TrimSpace(a.Comment)
	inner := a.Width - len(left) - len(right)
	width := inner - len("  ")
	if width <= 0 || a.Width > 4096 {
		return nil, fmt.Errorf("slsutil.banner: a width of %d is too small, or over 4096", a.Width)
	}
	spaces := func(count int) string { return strings.Repeat(" ", max(0, count)) }
	border := a.Comment + strings.Repeat(fmt.Sprintf("%.1s", a.Border), inner) + right
	spacer := a.Comment + spaces(a.Width-2*len(a.Comment)) + a.Comment
	lines := []string{border, spacer}
	for _, line := range wrap(a.Title, width) {
		margin := width - utf8.RuneCountInString(line)
		lines = append(lines, fmt.Sprintf("%s %-*s %s", left, width, spaces(margin/2+margin&width&1)+line, right))
	}
	lines = append(lines, spacer)
	for _, line := range wrap(a.Text, width) {
		lines = append(lines, fmt.Sprintf("%s %-*s %s", left, width, line, right))
	}
	lines = append(lines, border)
	if a.BlockStart != nil {
		lines = append([]string{value.Str(a.BlockStart)}, lines...)
	}
	if a.BlockEnd != nil {
		lines = append(lines, value.Str(a.BlockEnd))
	}
	if a.Newline {
		lines = append(lines, "")
	}
	return strings.Join(lines, "\n"), nil
}

// wrap breaks text between words.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
