package lint

import (
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// sketch is a state as it can be read from a template without rendering it. A star stands for each {{ }}.
type sketch struct {
	module, function string
	// names holds its ID and any name that it is given.
	names     []string
	arguments *value.Dict
	at        source.Position
	argsAt    map[string]source.Position
	// conditional is set under an if, which may be meant for nodes that orch never runs on.
	conditional bool
}

// bareLine is a line with its Jinja taken out.
type bareLine struct {
	text        string
	indent      int
	number      int
	conditional bool
}

// bareLines returns the lines of a template that are YAML, and leaves out what is captured as text or data.
func bareLines(text string) []bareLine {
	const marker = "\x00" // before a line under an if
	var bare strings.Builder
	ifs, captures, from := 0, 0, 0
	keep := func(part string) {
		if captures > 0 {
			part = strings.Repeat("\n", strings.Count(part, "\n"))
		} else if ifs > 0 {
			part = strings.ReplaceAll(part, "\n", "\n"+marker)
		}
		bare.WriteString(part)
	}
	for _, span := range patterns().tag.FindAllStringIndex(text, -1) {
		keep(text[from:span[0]])
		tag := text[span[0]:span[1]]
		if from = span[1]; tag[1] == '{' {
			keep("*")
		}
		keep(strings.Repeat("\n", strings.Count(tag, "\n")))
		if tag[1] == '%' {
			opensIf, opensCapture := nesting(tag)
			ifs, captures = ifs+opensIf, captures+opensCapture
		}
	}
	keep(text[from:])
	var lines []bareLine
	for i, line := range strings.Split(bare.String(), "\n") {
		line, conditional := strings.CutPrefix(line, marker)
		line, _, _ = strings.Cut(line, " #")
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed != "*" && trimmed[0] != '#' {
			lines = append(lines, bareLine{trimmed, strings.Index(line, trimmed), i + 1, conditional})
		}
	}
	return lines
}

// nesting returns 1 for a tag that opens an if or a capture, and -1 for one that closes it.
func nesting(tag string) (ifs, captures int) {
	keyword, _, _ := strings.Cut(strings.Join(strings.Fields(strings.Trim(tag, "{%-+}")), " "), " ")
	keyword, closes := strings.CutPrefix(keyword, "end")
	step := 1
	if closes {
		step = -1
	}
	switch {
	case keyword == "if" || strings.HasPrefix(keyword, "if("):
		return step, 0
	case keyword == "set" && !strings.Contains(tag, "="), keyword == "raw", strings.HasPrefix(keyword, "load"):
		return 0, step
	}
	return 0, 0
}

// sketches returns the states that a template's lines show, in every branch.
func sketches(file, text string) []sketch {
	written := strings.Split(text, "\n")
	at := func(line bareLine) source.Position {
		return source.Position{File: file, Line: line.number, Text: written[line.number-1]}
	}
	var found []sketch
	var id, argument string
	var current *sketch
	functionIndent, argumentIndent := 0, 0
	for _, line := range bareLines(text) {
		item, isItem := strings.CutPrefix(line.text, "- ")
		key, rest, isPair := strings.Cut(item+" ", ": ")
		key, rest = strings.Trim(key, ` "'`), strings.TrimSpace(rest)
		declare := func(name string) {
			module, function, _ := strings.Cut(name, ".")
			found = append(found, sketch{module, function, []string{id}, value.NewDict(), at(line), map[string]source.Position{}, line.conditional})
			current, argumentIndent = &found[len(found)-1], 0
		}
		switch {
		case line.indent == 0:
			id, current, functionIndent = key, nil, 0
			if isItem || !isPair || slices.Contains([]string{"include", "extend", "exclude"}, id) {
				id = ""
			} else if isFunction(rest) {
				declare(rest)
			}
		case id == "":
		case !isItem && (functionIndent == 0 || line.indent <= functionIndent):
			if current, functionIndent = nil, line.indent; isFunction(key) || isPair && rest == "" && !strings.Contains(key, " ") {
				declare(key)
			}
		case current == nil || !isItem:
		case argumentIndent == 0 || line.indent <= argumentIndent:
			argumentIndent, argument = line.indent, key
			current.add(key, rest, isPair, at(line))
		case argument == "names":
			current.names = append(current.names, key)
		}
	}
	return found
}

func isFunction(text string) bool {
	return strings.Count(text, ".") == 1 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_.*") == ""
}

func (s *sketch) add(key, text string, isPair bool, at source.Position) {
	switch {
	case !isPair && s.function == "":
		s.function = key
	case !isPair || strings.Contains(key, "*"):
	case key == "name":
		s.names = append(s.names, strings.Trim(text, `"'`))
	case key == "names" && text != "":
		s.names = append(s.names, "*")
	default:
		v, _ := saltyaml.Load(text) // None, which offends no function, where the value is not known
		s.arguments.Set(key, v)
		s.argsAt[key] = at
	}
}
