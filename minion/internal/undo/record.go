package undo

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// State names the state that makes a change.
type State struct{ Module, Function, ID, Name string }

// entry is one line of a job's record, which is only ever appended to.
type entry struct {
	Begun *step   `json:",omitempty"`
	Ended *ending `json:",omitempty"`
	// Restoring comes before a part is put back, and Undone after.
	Restoring *place `json:",omitempty"`
	Undone    *place `json:",omitempty"`
}

// place is a part of a step. Its paths together are part 0.
type place struct{ Step, Part int }

// step is one change, as things stood before it.
type step struct {
	Number  int
	State   State
	Watched []State `json:",omitempty"`
	Paths   []path  `json:",omitempty"`
	Trees   []text  `json:",omitempty"`
	Whole   bool    `json:",omitempty"`
	Parts   []part  `json:",omitempty"`
	// Lost says what of it cannot be undone.
	Lost []string `json:",omitempty"`
	// Secrets are those in its names, which an undo has no pillar to tell.
	Secrets []string `json:",omitempty"`

	// viewer, if set, knows the folders above its paths, which the change leaves as they are.
	viewer *viewer
	ended  *ending
	undone map[int]bool
	// due is set while something that it watched is back, and it has not reacted.
	due bool
}

type part struct {
	Kind   string
	Name   string
	Data   text            `json:",omitempty"`
	Before map[string]text `json:",omitempty"`
}

// ending is how a step left things. It holds only what differs.
type ending struct {
	Step int
	// Unchanged is set if the state reported no change.
	Unchanged bool              `json:",omitempty"`
	Paths     []path            `json:",omitempty"`
	After     []map[string]text `json:",omitempty"`
	// Unknown says why it is not known how the step ended.
	Unknown string `json:",omitempty"`
}

// text keeps bytes that are not UTF-8, which JSON would replace.
type text string

func (t text) MarshalText() ([]byte, error) {
	if !strings.ContainsFunc(string(t), func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		return []byte(t), nil
	}
	quoted := strconv.AppendQuote(nil, string(t))
	return quoted[1 : len(quoted)-1], nil
}

func (t *text) UnmarshalText(data []byte) error {
	plain, err := strconv.Unquote(`"` + string(data) + `"`)
	*t = text(plain)
	return err
}

// record is a job's file of entries.
type record struct {
	file *os.File
	// Between size and padded the file has zeros.
	size, padded int64
}

// A record grows by this many zeros at a time. To sync an entry that is written over them takes no commit of the file system's journal.
const padding = 64 << 10

func (r *record) sync() error { return unix.Fdatasync(int(r.file.Fd())) }

// append writes at the end of the last whole line, and leaves no half of one.
func (r *record) append(e entry) (written int64, err error) {
	line, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	line = append(line, '\n')
	if end := r.size + int64(len(line)); end > r.padded {
		// This also cuts off what a crash has left after the last whole line.
		if err := r.file.Truncate(r.size); err != nil {
			return 0, err
		}
		zeros, _ := r.file.WriteAt(make([]byte, padding), end) // The line may fit without them.
		r.padded = end + int64(zeros)
	}
	if _, err := r.file.WriteAt(line, r.size); err != nil {
		r.padded = 0
		return 0, errors.Join(err, r.file.Truncate(r.size))
	}
	r.size += int64(len(line))
	return int64(len(line)), nil
}

// close drops the zeros.
func (r *record) close() {
	if r.padded > r.size {
		_ = r.file.Truncate(r.size) // They only take room.
	}
	_ = r.file.Close() // What matters has been synced.
}

// openRecord returns a record with its steps, up to a line that a crash has left unfinished.
func openRecord(name string) (*record, []*step, error) {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	r, lines := &record{file: file}, bufio.NewReader(file)
	var steps []*step
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) || slices.Contains(line, 0) {
			return r, steps, nil
		}
		var e entry
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err == nil {
			steps, err = e.applyTo(steps)
		}
		if err != nil {
			return nil, nil, errors.Join(fmt.Errorf("%s is damaged at byte %d", name, r.size), file.Close())
		}
		r.size += int64(len(line))
	}
}

func (e entry) applyTo(steps []*step) ([]*step, error) {
	known := func(number int) bool { return number >= 0 && number < len(steps) }
	switch {
	case e.Begun != nil && e.Begun.Number == len(steps):
		e.Begun.undone = map[int]bool{}
		return append(steps, e.Begun), nil
	case e.Ended != nil && known(e.Ended.Step):
		steps[e.Ended.Step].ended = e.Ended
	case e.Restoring != nil && known(e.Restoring.Step):
		// Also through a state between, as a unit watches the daemon-reload that follows its file.
		affected := map[State]bool{steps[e.Restoring.Step].State: true}
		for _, watcher := range steps {
			if slices.ContainsFunc(watcher.Watched, func(watched State) bool { return affected[watched] }) {
				watcher.due, affected[watcher.State] = true, true
			}
		}
	case e.Undone != nil && known(e.Undone.Step):
		s := steps[e.Undone.Step]
		if e.Undone.Part == reacted {
			s.due = false
		} else {
			s.undone[e.Undone.Part] = true
		}
	default:
		return nil, errors.ErrUnsupported
	}
	return steps, nil
}

// reacted stands for the part of a step that is its reaction to a watch, which may come due again.
const reacted = -1
