package ini

import (
	"slices"
	"strings"
)

// entry is a heading, an option with the lines that continue it, or a line that is neither.
type entry struct {
	lines []string
	// section is the one that the entry is in or opens, and "" before the first.
	section   string
	isHeading bool
	// key is "" except in an option. lead is the option's text up to its value.
	key, lead, value string
}

type document struct {
	entries   []entry
	separator string
	// tight leaves out the blanks around the separator of a new option.
	tight bool
}

func parse(lines []string, separator string) *document {
	d := &document{separator: separator}
	section := ""
	for _, line := range lines {
		text, last := strings.TrimSpace(line), len(d.entries)-1
		e := entry{lines: []string{line}, section: section}
		switch {
		case text == "" || text[0] == '#' || text[0] == ';':
		case last >= 0 && d.entries[last].key != "" && indent(line) > indent(d.entries[last].lead):
			d.entries[last].lines = append(d.entries[last].lines, line)
			d.entries[last].value += "\n" + line
			continue
		case text[0] == '[' && strings.HasSuffix(text, "]"):
			section = text[1 : len(text)-1]
			e.section, e.isHeading = section, true
		default:
			e.key, e.lead, e.value = d.cut(line)
		}
		d.entries = append(d.entries, e)
	}
	return d
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func (d *document) cut(line string) (key, lead, text string) {
	key, text, found := strings.Cut(line[indent(line):], d.separator)
	if !found {
		return "", "", ""
	}
	text = strings.TrimLeft(text, " \t")
	return strings.TrimSpace(key), strings.TrimSuffix(line, text), strings.TrimSpace(text)
}

func (d *document) lines() []string {
	var lines []string
	for _, e := range d.entries {
		lines = append(lines, e.lines...)
	}
	return lines
}

// last returns the index of the last entry of a section for which is returns true, or -1.
func (d *document) last(section string, is func(entry) bool) int {
	for i, e := range slices.Backward(d.entries) {
		if e.section == section && is(e) {
			return i
		}
	}
	return -1
}

// addSection reports whether the section was missing.
func (d *document) addSection(section string) bool {
	if section == "" || d.last(section, func(e entry) bool { return e.isHeading }) >= 0 {
		return false
	}
	if count := len(d.entries); count > 0 && !d.entries[count-1].isBlank() {
		d.entries = append(d.entries, entry{lines: []string{""}, section: d.entries[count-1].section})
	}
	d.entries = append(d.entries, entry{lines: []string{"[" + section + "]"}, section: section, isHeading: true})
	return true
}

func (e entry) isBlank() bool { return strings.TrimSpace(e.lines[0]) == "" }

// set returns the value that the option had, or nil. A new option takes the place of its commented-out line, or else ends its section.
func (d *document) set(section, key, text string) any {
	if at := d.last(section, func(e entry) bool { return e.key == key }); at >= 0 {
		old := d.entries[at]
		if old.value != text {
			d.entries[at].value, d.entries[at].lines = text, strings.Split(old.lead+text, "\n")
		}
		return old.value
	}
	lead := key + d.separator
	if strings.TrimSpace(d.separator) != "" && !d.tight {
		lead = key + " " + d.separator + " "
	}
	if at := d.last(section, func(e entry) bool { return e.key != "" }); at >= 0 {
		neighbour := d.entries[at].lead
		lead = neighbour[:indent(neighbour)] + lead
	}
	added := entry{lines: strings.Split(lead+text, "\n"), section: section, key: key, lead: lead, value: text}
	at := d.last(section, func(e entry) bool {
		commented, _, _ := d.cut(strings.TrimLeft(e.lines[0], "#"))
		return strings.HasPrefix(e.lines[0], "#"+key) && commented == key
	})
	if at >= 0 {
		d.entries[at] = added
		return nil
	}
	at = d.last(section, func(e entry) bool { return !e.isBlank() })
	d.entries = slices.Insert(d.entries, at+1, added)
	return nil
}

// remove drops the entries of a section for which is returns true, and returns them.
func (d *document) remove(section string, is func(entry) bool) (removed []entry) {
	d.entries = slices.DeleteFunc(d.entries, func(e entry) bool {
		goes := e.section == section && is(e)
		if goes {
			removed = append(removed, e)
		}
		return goes
	})
	return removed
}
