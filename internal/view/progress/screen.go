package progress

import (
	"fmt"
	"io"
	"time"

	"orch/proto"
)

// Screen shows a run as it goes.
type Screen interface {
	// Show takes the events since the last call, and how the run stands after them.
	Show(events []*proto.RunEvent, view *proto.RunView)
	// Note shows something that is not part of the run.
	Note(text string)
	// Close makes room for the report.
	Close()
}

// Lines is a Screen for a pipe: one plain line for each event.
type Lines struct{ To io.Writer }

// Show implements Screen.
func (l Lines) Show(events []*proto.RunEvent, _ *proto.RunView) {
	for _, event := range events {
		fmt.Fprintln(l.To, eventLine(event))
	}
}

// Note implements Screen.
func (l Lines) Note(text string) {
	fmt.Fprintln(l.To, eventLine(&proto.RunEvent{TimeMs: time.Now().UnixMilli(), Text: text}))
}

// Close implements Screen.
func (Lines) Close() {}

func eventLine(event *proto.RunEvent) string {
	return time.UnixMilli(event.TimeMs).Format(time.TimeOnly) + " " + line(event.Text)
}
