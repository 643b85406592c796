package jinja

import (
	"sort"
	"strings"
	"sync"

	"orch/internal/salt/mark/standin"
	"orch/internal/salt/source"
)

// Output is a rendered template.
type Output struct {
	Text string

	top     *file
	marks   []mark
	lines   *lineIndex
	secrets []span
}

// span is a part of a text.
type span struct{ start, end int }

// WithoutSecrets returns the text with a stand-in for each printed value that held a secret.
func (o Output) WithoutSecrets() string {
	var out strings.Builder
	done := 0
	for _, printed := range o.secrets {
		out.WriteString(o.Text[done:printed.start])
		out.WriteString(standin.Word)
		done = printed.end
	}
	return out.String() + o.Text[done:]
}

// mark says which template line wrote the output from offset on.
type mark struct {
	place
	offset  int
	literal bool // the text is the template's own, so their lines advance together
}

// lineIndex is built on the first call to Origin, which most outputs never see.
type lineIndex struct {
	once    sync.Once
	starts  []int              // the offset of each output line
	written map[*file][]string // the lines of each template
}

// Origin returns the template line that wrote a line of the output, counted from 1.
func (o Output) Origin(line int) source.Position {
	if o.top == nil {
		return source.Position{}
	}
	o.lines.once.Do(o.index)
	starts := o.lines.starts
	if line < 1 || len(o.marks) == 0 {
		return source.Position{File: o.top.name}
	}
	line = min(line, len(starts))
	start := starts[line-1]
	offset := len(o.Text) - len(strings.TrimLeft(o.Text[start:], " \t"))
	found := o.marks[max(0, sort.Search(len(o.marks), func(i int) bool { return o.marks[i].offset > offset })-1)]
	if found.literal {
		found.line += line - sort.SearchInts(starts, found.offset+1)
	}
	written := o.lines.written[found.file]
	found.line = min(found.line, len(written))
	return source.Position{File: found.file.name, Line: found.line, Text: written[found.line-1]}
}

func (o Output) index() {
	offset := 0
	o.lines.starts = make([]int, 0, strings.Count(o.Text, "\n")+1)
	for line := range strings.Lines(o.Text) {
		o.lines.starts = append(o.lines.starts, offset)
		offset += len(line)
	}
	o.lines.written = map[*file][]string{}
	for _, m := range o.marks {
		if o.lines.written[m.file] == nil {
			o.lines.written[m.file] = strings.Split(m.file.text, "\n")
		}
	}
}

type buffer struct {
	text  strings.Builder
	marks []mark
	// shadow is text with stand-ins for what nodes reported, and nil until there is some.
	shadow []byte
	// secrets is where values that hold one were printed.
	secrets []span
}

func (b *buffer) output(top *file) Output {
	return Output{Text: b.text.String(), top: top, marks: b.marks, lines: &lineIndex{}, secrets: b.secrets}
}

func (r *renderer) write(text string, literal bool) {
	out := r.out
	if text == "" {
		return
	}
	size := out.text.Len()
	checkText(size + len(text))
	r.spend(1 + len(text)/bytesCopiedPerStep)
	switch {
	case !literal && r.captured != nil && r.captured.text.String() == text:
		// A macro's lines come from the macro, not from its call.
		r.spend(len(r.captured.marks))
		for _, m := range r.captured.marks {
			m.offset += size
			out.marks = append(out.marks, m)
		}
	case size == 0 || out.text.String()[size-1] <= ' ' || strings.Contains(text, "\n"):
		r.spend(2)
		out.marks = append(out.marks, mark{r.place, size, literal})
	}
	if !literal && r.env.Secrets.Any() && (r.crumbles > 0 || r.env.Secrets.Holds(text)) {
		out.secrets = append(out.secrets, span{size, size + len(text)})
	}
	r.append(text)
}

func (r *renderer) append(text string) {
	out := r.out
	shadow, isReported := r.env.Reported.Shadow(text)
	if isReported && out.shadow == nil {
		out.shadow = append([]byte{}, out.text.String()...)
	}
	if out.shadow != nil {
		out.shadow = append(out.shadow, shadow...)
	}
	out.text.WriteString(text)
}

// finish gives the text that has been written its shadow.
func (r *renderer) finish() {
	if r.out.shadow != nil {
		r.env.Reported.AddMixed(r.out.text.String(), string(r.out.shadow))
	}
}

// capture returns what body writes.
func (r *renderer) capture(body func()) string {
	outer := r.out
	r.out = &buffer{}
	body()
	r.finish()
	r.captured, r.out = r.out, outer
	return r.captured.text.String()
}
