package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A journal that names a zone must replay on every master.

	"orch/internal/salt/value"
)

const minutesInDay = 24 * 60

// Hours is a maintenance window. It is open whenever the clock on the wall shows a time in it,
// so it opens late where the clocks skip its start, and lasts longer where they repeat an hour.
type Hours struct {
	// days are those on which it opens.
	days [7]bool
	// from and to are minutes after midnight. With to the earlier, it closes on the next day.
	from, to clock
	zone     *time.Location
}

// UnmarshalArg reads a dict of days, from, to and zone.
func (h *Hours) UnmarshalArg(v any) error {
	given, _ := v.(*value.Dict)
	if given.Len() == 0 {
		return fmt.Errorf("want such as {days: [sat, sun], from: '02:00', to: '05:00', zone: Europe/Berlin}, not %.60s", value.Repr(v))
	}
	var written struct {
		Days []string `arg:"days" default:"mon-sun"`
		From clock    `arg:"from" default:"00:00"`
		To   clock    `arg:"to" default:"24:00"`
		Zone string   `arg:"zone" default:"Local"`
	}
	if err := newBinder(reflect.TypeOf(written))(&written, given); err != nil {
		return err
	}
	zone, err := time.LoadLocation(written.Zone)
	switch {
	case err != nil || written.Zone == "":
		return fmt.Errorf("there is no time zone %.60q; want a name such as Europe/Berlin or UTC", written.Zone)
	case written.From == minutesInDay:
		return errors.New("it cannot open at 24:00; write '00:00', and name the next day")
	case written.From == written.To:
		return fmt.Errorf("it opens and closes at %s; for whole days, leave out from and to", written.From)
	}
	*h = Hours{from: written.From, to: written.To, zone: zone}
	return h.readDays(splitCommas(written.Days))
}

// readDays takes such as sat, Sunday and mon-fri.
func (h *Hours) readDays(spans []string) error {
	if len(spans) == 0 {
		return errors.New("with no days it would never open; for every day, leave that key out")
	}
	for _, span := range spans {
		ends := strings.Split(span, "-")
		day, last := weekday(ends[0]), weekday(ends[len(ends)-1])
		if day < 0 || last < 0 || len(ends) > 2 {
			return fmt.Errorf("%.60q is no day of the week; want such as sat, or mon-fri", span)
		}
		for ; day != last; day = (day + 1) % 7 {
			h.days[day] = true
		}
		h.days[last] = true
	}
	return nil
}

// weekday returns -1 for what is none.
func weekday(name string) time.Weekday {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day
		}
	}
	return -1
}

// IsOpen reports whether t is in the window.
func (h *Hours) IsOpen(t time.Time) bool {
	t = t.In(h.zone)
	now := clock(t.Hour()*60 + t.Minute())
	today, yesterday := h.days[t.Weekday()], h.days[(t.Weekday()+6)%7]
	if h.from < h.to {
		return today && h.from <= now && now < h.to
	}
	return today && h.from <= now || yesterday && now < h.to
}

// Opening returns the first time from t on that is in the window, in its zone.
func (h *Hours) Opening(t time.Time) time.Time {
	for !h.IsOpen(t) {
		t = t.Truncate(time.Minute).Add(time.Minute)
	}
	return t.In(h.zone)
}

func (h *Hours) String() string {
	var days []string
	for day := time.Monday; day <= 7 && slices.Contains(h.days[:], false); day++ {
		if h.days[day%7] {
			days = append(days, strings.ToLower((day % 7).String()[:3]))
		}
	}
	text := strings.TrimSpace(fmt.Sprintf("%s %s-%s", strings.Join(days, ","), h.from, h.to))
	if h.zone == time.Local {
		return text
	}
	return text + " " + h.zone.String()
}

// clock is a time of day, in minutes.
type clock int

// UnmarshalArg reads '02:00'.
func (c *clock) UnmarshalArg(v any) error {
	text, isText := v.(string)
	parsed, err := time.Parse("15:04", text)
	switch {
	case !isText:
		return fmt.Errorf("want a time in quotes, such as '22:00', which YAML otherwise reads as a number; not %.60s", value.Repr(v))
	case text == "24:00":
		*c = minutesInDay
	case err != nil:
		return fmt.Errorf("want a time such as '02:00', not %.60q", text)
	default:
		*c = clock(parsed.Hour()*60 + parsed.Minute())
	}
	return nil
}

func (c clock) String() string { return fmt.Sprintf("%02d:%02d", c/60, c%60) }

// Window waits until a maintenance window is open.
type Window struct {
	Common
	Hours Hours `arg:"window,required"`
}
