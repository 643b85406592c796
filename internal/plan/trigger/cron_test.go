package trigger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSundayIsAlsoWeekdaySeven(t *testing.T) {
	for weekdays, want := range map[string]string{
		"7": "Su", "0": "Su", "5-7": "FrSaSu", "1,7": "MoSu", "0-7": "MoTuWeThFrSaSu", "1-7/2": "MoWeFrSu", "2-7/2": "TuThSa", "Fri-Sun": "FrSaSu", "sun-tue": "MoTuSu",
	} {
		parsed, err := parseCron("0 12 * * " + weekdays)
		require.NoError(t, err, weekdays)
		monday, got := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), ""
		for next := parsed.Next(monday); next.Before(monday.AddDate(0, 0, 7)); next = parsed.Next(next) {
			got += next.Weekday().String()[:2]
		}
		assert.Equal(t, want, got, weekdays)
	}
	for _, weekdays := range []string{"8", "5-8", "8-7", "x-7", "5-7/0"} {
		_, err := parseCron("0 12 * * " + weekdays)
		assert.Error(t, err, weekdays)
	}
}

func TestAnHourComesOnceWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"Europe/Berlin", "30 2 * * *", "2024-03-30T12:00:00Z", "31 03:30 CEST, 01 02:30 CEST, "},
		{"America/New_York", "30 2 * * *", "2024-03-09T12:00:00Z", "10 03:30 EDT, 11 02:30 EDT, "},
		{"Europe/Berlin", "30 2 * * *", "2024-10-26T12:00:00Z", "27 02:30 CEST, 28 02:30 CET, "},
		{"America/New_York", "30 1 * * *", "2024-11-02T12:00:00Z", "03 01:30 EDT, 04 01:30 EST, "},
		{"Europe/Berlin", "30 * * * *", "2024-10-27T00:00:00Z", "27 02:30 CEST, 27 02:30 CET, "},
	} {
		set := Parse(Files{"s.yaml": "schedule: {a: {function: test.ping, tgt: w1, timezone: " + c.zone + ", cron: '" + c.cron + "'}}"}, nil)
		require.Empty(t, set.Faults)
		now, err := time.Parse(time.RFC3339, c.from)
		require.NoError(t, err)
		var got string
		for range 2 {
			now = set.Schedules[0].Next(now, now)
			got += now.Format("02 15:04 MST, ")
		}
		assert.Equal(t, c.want, got, c)
	}
}
