package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

func parseCron(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("the zone goes in timezone")
	}
	fields := strings.Fields(text)
	if len(fields) == 5 {
		days := strings.Split(fields[4], ",")
		for i, span := range days {
			days[i] = sundayAsZero(span)
		}
		fields[4] = strings.Join(days, ",")
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err == nil && parsed.Next(time.Now()).IsZero() {
		err = fmt.Errorf("%q never comes", text)
	}
	return parsed, err
}

// sundayAsZero lists the weekdays of a span that ends on a Sunday, such as 7, 5-7 or fri-sun. The library knows Sunday only as 0.
func sundayAsZero(span string) string {
	const sunday = 7
	days, stride, _ := strings.Cut(strings.ToLower(span), "/")
	from, to, _ := strings.Cut(days, "-")
	first, err := strconv.Atoi(from)
	if err != nil {
		first = slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, from)
	}
	last, _ := strconv.Atoi(cmp.Or(to, from))
	step, _ := strconv.Atoi(cmp.Or(stride, "1"))
	if endsOnSunday := last == sunday || to == "sun" && first > 0; !endsOnSunday || first < 0 || first > sunday || step < 1 {
		return span
	}
	var listed []string
	for day := first; day <= sunday; day += min(step, sunday+1) {
		listed = append(listed, strconv.Itoa(day%sunday))
	}
	return strings.Join(listed, ",")
}

// nextCron returns the start that follows now. An entry for certain hours goes by the clock on the wall, so
// a time that the clocks repeat comes once, and one that they skip comes that much later.
func nextCron(schedule cron.Schedule, now time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if spec, ok := schedule.(*cron.SpecSchedule); !ok || spec.Hour&everyHour == everyHour {
		return schedule.Next(now)
	}
	for wall := schedule.Next(onTheWall(now)); !wall.IsZero(); wall = schedule.Next(wall) {
		if next := firstShowing(wall, now.Location()); next.After(now) {
			return next
		}
	}
	return time.Time{}
}

// onTheWall returns the time in UTC that reads as t does in its zone.
func onTheWall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstShowing returns when a zone's clocks first show a time, or would have if they had not been changed.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	byOffsetAt := func(t time.Time) time.Time {
		_, offset := t.In(zone).Zone()
		return wall.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	before, after := byOffsetAt(wall.AddDate(0, 0, -1)), byOffsetAt(wall.AddDate(0, 0, 1))
	if !onTheWall(before).Equal(wall) && onTheWall(after).Equal(wall) {
		return after
	}
	return before
}
