package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"orch/proto"
)

const (
	redrawInterval = 100 * time.Millisecond
	// With wrapping off, a line that is too wide still takes one row, so the next frame finds its place.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	eraseBelow      = "\r\x1b[J"
)

// Live is a Screen for a terminal: a frame that is redrawn in place. Failures are written above it, and stay.
type Live struct {
	to      io.Writer
	color   bool
	stop    chan struct{}
	stopped sync.WaitGroup

	mu     sync.Mutex
	view   *proto.RunView
	above  []string // to be written before the next frame
	height int      // of the frame that is on the screen
	told   map[place]bool
}

type place struct{ step, node string }

// NewLive starts to draw on a terminal.
func NewLive(to io.Writer, color bool) *Live {
	l := &Live{to: to, color: color, stop: make(chan struct{}), told: map[place]bool{}}
	l.stopped.Go(func() {
		for {
			select {
			case <-l.stop:
				return
			case <-time.After(redrawInterval):
				l.draw()
			}
		}
	})
	return l
}

// Show implements Screen.
func (l *Live) Show(events []*proto.RunEvent, view *proto.RunView) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view = view
	for _, event := range events {
		// One failure is told again for its node, its step and the run.
		if where := (place{event.Step, event.Node}); event.Failure && event.Step != "" && !l.told[where] {
			l.told[where], l.told[place{step: event.Step}] = true, true
			l.above = append(l.above, Paint(l.color, proto.NodeStatus_NODE_STATUS_FAILED, eventLine(event)))
		}
	}
}

// Note implements Screen.
func (l *Live) Note(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.above = append(l.above, line(text))
}

// Close implements Screen.
func (l *Live) Close() {
	close(l.stop)
	l.stopped.Wait()
	l.Show(nil, nil)
	l.draw()
}

func (l *Live) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out strings.Builder
	if l.height > 0 {
		fmt.Fprintf(&out, "\x1b[%dA", l.height)
	}
	out.WriteString(eraseBelow)
	for _, text := range l.above {
		out.WriteString(text + "\n")
	}
	var rows []string
	if l.view != nil {
		width, height := l.size()
		// A frame that reaches the top row is pushed into the scrollback at each redraw.
		rows = frame(l.view, width, height-2, l.color)
		out.WriteString(wrapOff + strings.Join(rows, "\n") + "\n" + wrapOn)
	}
	l.above, l.height = nil, len(rows)
	fmt.Fprint(l.to, out.String())
}

func (l *Live) size() (width, height int) {
	if file, isFile := l.to.(*os.File); isFile {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}
