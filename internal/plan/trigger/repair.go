package trigger

import (
	"errors"
	"math"
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
)

// A file with more faults of YAML is given up on.
const maxRepairs = 20

// parseYAML leaves out each entry that is not valid YAML.
func (s *Set) parseYAML(name, text string) saltyaml.Document {
	lines := slices.Collect(strings.Lines(text))
	for range maxRepairs {
		document, err := saltyaml.Parse(strings.Join(lines, ""))
		fault, failed := errors.AsType[*saltyaml.Error](err)
		if !failed {
			return document
		}
		s.fault(source.At(name, text, fault.Line).Errorf("%s", fault.Message))
		if fault.Line < 1 || fault.Line > len(lines) {
			break
		}
		start, end := entryAround(lines, fault.Line-1)
		if start == fault.Line-1 {
			s.strays = append(s.strays, fault.Line)
		}
		copy(lines[start:end], slices.Repeat([]string{"\n"}, end-start))
	}
	s.fault(source.Position{File: name}.Errorf("none of its entries is used"))
	return saltyaml.Document{}
}

// dropCutShort leaves out the entry above each stray line of a file. That line
// may have been its window, its test or its operator, and it must not run without.
func (s *Set) dropCutShort(name, text string) {
	lines := slices.Collect(strings.Lines(text))
	for _, stray := range s.strays {
		above := stray - 2
		for above >= 0 && depth(lines[above]) == blank {
			above--
		}
		if above < 0 {
			continue
		}
		start, _ := entryAround(lines, above)
		isCut := func(at source.Position) bool {
			// One that is all on a line has a bracket to end it.
			cut := at.File == name && at.Line == start+1 && start < above
			if cut {
				s.fault(at.Errorf("this entry is not used, since line %d may belong to it", stray))
			}
			return cut
		}
		s.Rules = slices.DeleteFunc(s.Rules, func(rule *Rule) bool { return isCut(rule.At) })
		s.Schedules = slices.DeleteFunc(s.Schedules, func(schedule *Schedule) bool { return isCut(schedule.At) })
	}
	s.strays = nil
}

const blank = math.MaxInt

// depth is a line's indentation, with a list's item just under a key in its column. 0 is a section.
func depth(line string) int {
	content := strings.TrimLeft(line, " ")
	switch indent := len(line) - len(content); {
	case strings.TrimSpace(content) == "" || content[0] == '#' || content[0] == '\t':
		return blank
	case content[0] == '-':
		return 2*indent + 1
	default:
		return 2 * indent
	}
}

// entryAround returns the lines of the entry that holds lines[at], or of the section that starts there.
func entryAround(lines []string, at int) (start, end int) {
	// Entries are as deep as the section's first.
	entry := 0
	for i := at; i >= 0 && depth(lines[i]) > 0; i-- {
		if depth(lines[i]) < blank {
			entry = depth(lines[i])
		}
	}
	for start = at; start > 0 && depth(lines[start]) > entry; {
		start--
	}
	for end = at + 1; end < len(lines) && depth(lines[end]) > entry; {
		end++
	}
	return start, end
}
