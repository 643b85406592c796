// Package serializer writes and reads values by the name of a format, with the
// options and the output of Python's json.dumps and yaml.dump.
package serializer

import (
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

const maxIndent = 64

// Load reads a text in the format "yaml", "json" or "toml".
func Load(format, text string) (any, error) {
	switch format {
	case "yaml":
		return saltyaml.LoadData(text)
	case "json":
		return value.ParseJSON([]byte(text))
	case "toml":
		v, _, err := loadTOML(text)
		return v, err
	}
	return nil, unknown(format)
}

// Dump writes v in the format "yaml" or "toml", which end in a newline, or "json", which does not.
func Dump(format string, v any, options *value.Dict) (string, error) {
	switch format {
	case "yaml":
		return dump[yamlStyle](v, options)
	case "json":
		return dump[jsonStyle](v, options)
	case "toml":
		if options.Len() > 0 {
			return "", errors.New("the serializer toml has no options")
		}
		return dumpTOML(v)
	}
	return "", unknown(format)
}

func unknown(format string) error {
	return fmt.Errorf("the serializer %q is not supported; use yaml, json or toml", format)
}

func dump[S interface{ dump(any) (string, error) }](v any, options *value.Dict) (string, error) {
	params := args.Params[S]()
	if unknown := args.Unknown(params, options); len(unknown) > 0 {
		return "", fmt.Errorf("the serializer has no option %q; it takes %s", unknown[0], strings.Join(args.Names(params), ", "))
	}
	style, err := args.Bind[S](params, nil, options)
	if err != nil {
		return "", err
	}
	return style.dump(v)
}

type yamlStyle struct {
	Flow     *bool `arg:"default_flow_style"`
	SortKeys bool  `arg:"sort_keys" default:"true"`
	Indent   int   `arg:"indent"`
	Width    int   `arg:"width"`
	Unicode  bool  `arg:"allow_unicode"`
	Start    bool  `arg:"explicit_start"`
	End      bool  `arg:"explicit_end"`
}

func (s yamlStyle) dump(v any) (string, error) {
	return saltyaml.Dump(v, saltyaml.DumpOptions{
		Flow: s.Flow != nil && *s.Flow, FlowLeaves: s.Flow == nil, SortKeys: s.SortKeys, Indent: s.Indent, Width: s.Width,
		ASCII: !s.Unicode, ExplicitStart: s.Start, ExplicitEnd: s.End,
	})
}

type jsonStyle struct {
	Indent     *int     `arg:"indent"`
	SortKeys   bool     `arg:"sort_keys"`
	ASCII      bool     `arg:"ensure_ascii"`
	Separators []string `arg:"separators"`
}

func (s jsonStyle) dump(v any) (string, error) {
	style := value.JSONStyle{Multiline: s.Indent != nil, SortKeys: s.SortKeys, ASCII: s.ASCII}
	if style.Multiline {
		if *s.Indent < 0 || *s.Indent > maxIndent {
			return "", fmt.Errorf("the indent must be from 0 to %d", maxIndent)
		}
		style.Indent = strings.Repeat(" ", *s.Indent)
	}
	if s.Separators != nil {
		if len(s.Separators) != 2 {
			return "", fmt.Errorf(`want two separators, such as [",", ":"], not %q`, s.Separators)
		}
		style.Comma, style.Colon = s.Separators[0], s.Separators[1]
	}
	return style.Dumps(v)
}
