package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Windows that join up are followed this far.
const longestWindow = 15 * 24 * time.Hour

// window is hours of some weekdays, by the clock on the wall.
type window struct{ opens, closes cron.Schedule }

// parseWindow reads "02:00-06:00", "sat,sun 02:00-06:00" or "mon-fri 22:00-04:00". The days are those on which it opens.
func parseWindow(text string) (w window, err error) {
	malformed := fmt.Errorf("want a window such as 'sat,sun 02:00-06:00' or '22:00-04:00', not %.60q", text)
	words := strings.Fields(text)
	if len(words) == 0 {
		return w, malformed
	}
	from, to, _ := strings.Cut(words[len(words)-1], "-")
	at := func(clock, days string) (cron.Schedule, error) {
		parsed, err := time.Parse("15:04", clock)
		if err != nil {
			return nil, err
		}
		return parseCron(fmt.Sprintf("%d %d * * %s", parsed.Minute(), parsed.Hour(), days))
	}
	// Cron's week starts on Sunday, so it has no range that ends there.
	days := strings.ReplaceAll(strings.ToLower(strings.Join(words[:len(words)-1], "")), "-sun", "-sat,sun")
	if w.opens, err = at(from, cmp.Or(days, "*")); err == nil {
		w.closes, err = at(strings.Replace(to, "24:00", "00:00", 1), "*")
	}
	if err != nil {
		return w, malformed
	}
	return w, nil
}

// closing returns when the window closes, or t if it is not open then.
func (w window) closing(t time.Time) time.Time {
	// The longest day has 25 hours.
	for opened := nextCron(w.opens, t.Add(-25*time.Hour)); !opened.After(t); opened = nextCron(w.opens, opened) {
		closes := w.closes.Next(opened)
		// If the clocks skip the time at which it closes, it must not stay open for another day.
		if closes.Sub(opened) > w.length(opened)+time.Hour {
			closes = opened.Add(w.length(opened))
		}
		if closes.After(t) {
			return closes
		}
	}
	return t
}

// length is that of the window on a day when the clocks do not change.
func (w window) length(opened time.Time) time.Duration {
	same := time.Date(2001, 1, 1, opened.Hour(), opened.Minute(), 0, 0, time.UTC)
	return w.closes.Next(same).Sub(same)
}

// HasWindows reports whether it may act only at some times.
func (s *Schedule) HasWindows() bool { return len(s.windows) > 0 }

// Closing returns the first time from t on that is in none of the windows.
func (s *Schedule) Closing(t time.Time) time.Time {
	for closing := t.In(s.zone); ; {
		before := closing
		for _, w := range s.windows {
			closing = w.closing(closing)
		}
		if closing.Equal(before) || closing.Sub(t) > longestWindow {
			return closing
		}
	}
}

// opening returns the first time from t on that is in one of the windows.
func (s *Schedule) opening(t time.Time) time.Time {
	if s.Closing(t).After(t) {
		return t
	}
	var openings []time.Time
	for _, w := range s.windows {
		openings = append(openings, nextCron(w.opens, t.In(s.zone)))
	}
	return slices.MinFunc(openings, time.Time.Compare)
}
