package cron

import (
	"regexp"
	"slices"
	"strings"
)

// These marks are Salt's, so that a crontab that Salt wrote is taken over as it stands.
const (
	managedMark    = "# Lines below here are managed by "
	wholeMark      = managedMark + "Salt, do not edit" // Salt knows no other
	identifierMark = "SALT_CRON_IDENTIFIER:"
	noIdentifier   = "NO ID SET"
	disabledMark   = "#DISABLED#"
)

// job is one line of a crontab, with the comment above it.
type job struct {
	schedule, command   string // schedule is five fields, or a word such as @daily
	comment, identifier string
	disabled            bool
}

// entry is a job, or else one line that is kept as it is.
type entry struct {
	job  *job
	line string
	// written is the job's lines as they were read, until it changes.
	written []string
}

// tab is a crontab. Nothing above its mark is ever changed.
type tab struct {
	unmanaged []string // with the mark, if there is one
	marked    bool
	entries   []entry
}

func parseJob(line string) (j job, ok bool) {
	line, j.disabled = strings.CutPrefix(strings.TrimSpace(line), disabledMark)
	if line == "" || !strings.ContainsAny(line[:1], "0123456789*@") {
		return j, false
	}
	width := 5
	if line[0] == '@' {
		width = 1
	}
	fields := strings.Fields(line)
	if len(fields) <= width {
		return j, false
	}
	for _, field := range fields[:width] {
		line = strings.TrimSpace(strings.TrimPrefix(line, field))
	}
	j.schedule, j.command = strings.Join(fields[:width], " "), line
	return j, true
}

// isCommentedJob is true of a job that was turned off by hand, which is no part of the job below it.
func isCommentedJob(line string) bool {
	return commentedJob.MatchString(line) && !strings.Contains(line, identifierMark)
}

var commentedJob = regexp.MustCompile(`^#\s*(@[a-z]+|([\d*][\d*/,-]*\s+){3}\S+\s+\S+)\s+\S`)

// split keeps a carriage return, which to cron is part of the command.
func split(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func parseTab(text []string) *tab {
	mark := slices.IndexFunc(text, func(line string) bool { return strings.HasPrefix(line, managedMark) })
	if mark < 0 {
		return &tab{unmanaged: text}
	}
	t := &tab{unmanaged: text[:mark+1], marked: true}
	for _, line := range text[mark+1:] {
		j, isJob := parseJob(line)
		if !isJob {
			t.entries = append(t.entries, entry{line: line})
			continue
		}
		var comment []string
		written := []string{line}
		for last := len(t.entries) - 1; last >= 0 && strings.HasPrefix(t.entries[last].line, "#"); last-- {
			if isCommentedJob(t.entries[last].line) {
				break
			}
			comment = slices.Insert(comment, 0, strings.TrimSpace(t.entries[last].line[1:]))
			written = slices.Insert(written, 0, t.entries[last].line)
			t.entries = t.entries[:last]
		}
		j.comment, j.identifier, _ = strings.Cut(strings.Join(comment, "\n"), identifierMark)
		j.identifier, _, _ = strings.Cut(j.identifier, "\n")
		j.comment = strings.TrimSpace(j.comment)
		t.entries = append(t.entries, entry{job: &j, written: written})
	}
	return t
}

func (j job) lines() (text []string) {
	comment := j.comment
	if j.identifier != "" {
		comment = strings.TrimSpace(comment + " " + identifierMark + j.identifier)
	}
	for line := range strings.Lines(comment) {
		text = append(text, strings.TrimSpace("# "+line))
	}
	if j.disabled {
		j.schedule = disabledMark + j.schedule
	}
	return append(text, j.schedule+" "+j.command)
}

func (t *tab) lines() []string {
	text := slices.Clone(t.unmanaged)
	if !t.marked && len(t.entries) > 0 {
		text = append(text, wholeMark)
	} else if t.marked && text[len(text)-1] == managedMark+"orch" {
		text[len(text)-1] = wholeMark
	}
	for _, e := range t.entries {
		switch {
		case e.written != nil:
			text = append(text, e.written...)
		case e.job != nil:
			text = append(text, e.job.lines()...)
		default:
			text = append(text, e.line)
		}
	}
	return text
}

// is reports whether e is the job with an identifier, or has none and runs command.
func (e entry) is(identifier, command string) bool {
	if e.job == nil {
		return false
	}
	if e.job.identifier == "" || e.job.identifier == noIdentifier {
		return e.job.command == command
	}
	return e.job.identifier == identifier
}

func (e entry) sets(variable string) bool {
	name, _, found := strings.Cut(e.line, "=")
	return found && strings.TrimSpace(name) == variable
}
