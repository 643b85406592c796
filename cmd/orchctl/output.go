package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/internal/view/display"
)

// output writes results to stdout, and everything else to stderr.
type output struct {
	format         string
	stdout, stderr io.Writer
	terminal       bool // stdout is one
	color          bool
	detail         detail
}

func newOutput() output {
	terminal := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
	return output{stdout: os.Stdout, stderr: os.Stderr, terminal: terminal, color: terminal && os.Getenv("NO_COLOR") == ""}
}

func (o *output) checkFormat() error {
	if o.format != "text" && o.format != "json" && o.format != "yaml" {
		return fmt.Errorf("--output is text, json or yaml, not %q", o.format)
	}
	return nil
}

// forPeople reports whether the output is text and not a document.
func (o *output) forPeople() bool { return o.format == "text" }

// say writes a line of text. Whatever is in it stays text.
func (o *output) say(format string, args ...any) {
	fmt.Fprintln(o.stdout, display.Text(fmt.Sprintf(format, args...)))
}

// note is say for what is not the result.
func (o *output) note(format string, args ...any) {
	fmt.Fprintln(o.stderr, display.Text(fmt.Sprintf(format, args...)))
}

// document writes v as JSON or YAML.
func (o *output) document(v any) error {
	if o.format == "yaml" {
		text, err := saltyaml.Dump(v, saltyaml.DumpOptions{Width: -1})
		if err == nil {
			_, err = io.WriteString(o.stdout, text)
		}
		return err
	}
	compact, err := value.JSON(v)
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, compact, "", "  "); err != nil {
		return err
	}
	_, err = fmt.Fprintln(o.stdout, display.JSON(indented.String()))
	return err
}

// result writes v as a document, or for people, a sentence.
func (o *output) result(v any, format string, args ...any) error {
	if !o.forPeople() {
		return o.document(v)
	}
	o.say(format, args...)
	return nil
}

// listing writes items as a document, or for people, as a table.
func listing[T any](o *output, items []T, document func(T) *value.Dict, header string, row func(T) []any) error {
	if !o.forPeople() {
		list := value.NewList()
		for _, item := range items {
			list.Append(document(item))
		}
		return o.document(list)
	}
	table := tabwriter.NewWriter(o.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, v := range row(item) {
			cells = append(cells, cell(v))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// cell returns a value as one short line.
func cell(v any) string {
	const widest = 60
	if list, isList := v.([]string); isList {
		v = strings.Join(list, ",")
	}
	text := []rune(strings.Join(strings.Fields(value.Str(v)), " "))
	if v == nil || len(text) == 0 {
		return "-"
	} else if len(text) > widest {
		text = append(text[:widest-1], '…')
	}
	return display.Text(string(text))
}

func localTime(ms int64) string { return time.UnixMilli(ms).Format(time.DateTime) }
