package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// calendar returns the OnCalendar lines for the times of a crontab.
func calendar(text string) (string, error) {
	parsed, err := cron.ParseStandard(text)
	times, isCalendar := parsed.(*cron.SpecSchedule)
	if err != nil || !isCalendar || times.Location != time.Local {
		return "", fmt.Errorf("cron is five fields, such as '*/15 * * * 1-5', and not %q", text)
	}
	list := func(set uint64, name func(int) string) string {
		var names []string
		for number := range 60 {
			if set&(1<<number) != 0 {
				names = append(names, name(number))
			}
		}
		return strings.Join(names, ",")
	}
	line := func(weekdays, days string) string {
		return fmt.Sprintf("OnCalendar=%s*-%s-%s %s:%s:00\n",
			weekdays, list(times.Month, strconv.Itoa), days, list(times.Hour, strconv.Itoa), list(times.Minute, strconv.Itoa))
	}
	weekdays, days := list(times.Dow, func(day int) string { return time.Weekday(day).String()[:3] })+" ", list(times.Dom, strconv.Itoa)
	const star = 1 << 63
	if times.Dom&star != 0 {
		days = "*"
	}
	if (times.Dom|times.Dow)&star == 0 { // With both, either will do.
		return line(weekdays, "*") + line("", days), nil
	}
	return line(weekdays, days), nil
}
