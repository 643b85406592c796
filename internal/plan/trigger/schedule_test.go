package trigger

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // for a machine with no zones

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func scheduleOf(t *testing.T, timing string) *Schedule {
	t.Helper()
	set := Parse(Files{"s.yaml": "schedule:\n  s: {function: test.ping, tgt: '*', " + timing + "}"}, nil)
	require.Empty(t, set.Faults)
	return set.Schedules[0]
}

// at reads a time of 2026 in UTC. March 7 is a Saturday, and Berlin's clocks skip 02:00 on March 29.
func at(text string) time.Time {
	parsed, _ := time.Parse("2006-01-02 15:04", "2026-"+text)
	return parsed
}

func TestWhenAScheduleIsDue(t *testing.T) {
	for _, c := range []struct{ timing, last, now, due string }{
		{"hours: 1, minutes: 30", "", "03-04 10:00", "03-04 11:30"},
		{"hours: 1", "03-04 10:00", "03-04 10:07", "03-04 11:00"},
		{"hours: 1", "03-01 10:00", "03-04 10:07", "03-04 11:07"},
		{"cron: '30 2 * * sat', timezone: UTC", "", "03-04 10:00", "03-07 02:30"},
		{"cron: '30 2 * * sat', timezone: Europe/Berlin", "", "03-04 10:00", "03-07 01:30"},
		{"hours: 1, window: 'sat-sun 02:00-06:00', timezone: UTC", "", "03-04 10:00", "03-07 02:00"},
		{"hours: 1, window: 'Sat, Sun 02:00-06:00', timezone: UTC", "", "03-07 03:10", "03-07 04:10"},
		{"hours: 1, window: 'sat,sun 02:00-06:00', timezone: UTC", "", "03-07 05:00", "03-08 02:00"},
		{"hours: 1, window: 'fri 22:00-04:00', timezone: UTC", "", "03-07 01:00", "03-07 02:00"},
		{"hours: 1, window: 'sun 02:00-06:00', timezone: Europe/Berlin", "", "03-28 10:00", "03-29 01:00"},
		{"hours: 1, window: ['mon 08:00-09:00', 'thu 00:00-24:00'], timezone: UTC", "", "03-04 10:00", "03-05 00:00"},
	} {
		s := scheduleOf(t, c.timing)
		assert.Equal(t, at(c.due), s.Due(s.Next(at(c.last), at(c.now))).UTC(), c)
	}
}

func TestWhenAWindowCloses(t *testing.T) {
	for _, c := range []struct{ timing, now, closing string }{
		{"window: 'sat 02:00-06:00', timezone: UTC", "03-07 02:00", "03-07 06:00"},
		{"window: 'sat 02:00-06:00', timezone: UTC", "03-07 07:00", "03-07 07:00"},
		{"window: 'sat,sun 00:00-24:00', timezone: UTC", "03-07 07:00", "03-09 00:00"},
		{"window: 'sun 01:00-02:30', timezone: Europe/Berlin", "03-29 00:10", "03-29 01:30"},
		{"window: 'sun 02:00-06:00', timezone: Europe/Berlin", "03-29 01:10", "03-29 04:00"},
	} {
		assert.Equal(t, at(c.closing), scheduleOf(t, "days: 1, "+c.timing).Closing(at(c.now)).UTC(), c)
	}
}

func TestSplayVariesAndStaysInItsWindow(t *testing.T) {
	s, dues := scheduleOf(t, "days: 1, splay: 10h, window: '02:00-04:00', timezone: UTC"), map[time.Time]bool{}
	for range 100 {
		due := s.Due(at("03-04 10:00"))
		require.WithinRange(t, due, at("03-05 02:00"), at("03-05 03:00"))
		dues[due] = true
	}
	assert.Greater(t, len(dues), 50)
}

func TestOnlyACronEntryWithNoWindowIsMissed(t *testing.T) {
	due, later := at("03-07 02:00"), at("03-09 10:00")
	assert.True(t, scheduleOf(t, "cron: '0 2 * * sat'").Missed(due, later))
	assert.False(t, scheduleOf(t, "cron: '0 2 * * sat'").Missed(due, at("03-07 02:05")))
	assert.False(t, scheduleOf(t, "cron: '0 2 * * sat', window: '02:00-04:00'").Missed(due, later))
	assert.False(t, scheduleOf(t, "days: 7").Missed(due, later))
}

func TestAnEntryThatMayBeCutShortDoesNotRun(t *testing.T) {
	const schedules = "schedule:\n  whole:\n    function: test.ping\n    tgt: '*'\n    days: 1\n  cut:\n    function: state.orch\n    args: [patch]\n    days: 1\n\n"
	for _, stray := range []string{"window: sat 02:00-06:00", " window: sat 02:00-06:00", "  window: sat 02:00-06:00", "  kwargs: {test: true}",
		"<<<<<<< HEAD\n    kwargs: {test: true}", "// only on Saturdays\n    window: sat 02:00-06:00", "\twindow: sat 02:00-06:00"} {
		set := Parse(Files{"e.yaml": schedules + stray + "\n"}, nil)
		assert.Empty(t, set.Schedules, stray)
		assert.NotEmpty(t, set.Faults, stray)
	}
	for _, stray := range []string{"operator: ci", " operator: ci", "  operator: ci", "    operator: ci"} {
		set := Parse(Files{"e.yaml": "reactor:\n  - a:\n      sls: salt://a.sls\n" + stray + "\n"}, nil)
		assert.Empty(t, set.Rules, stray)
	}
	set := Parse(Files{"e.yaml": "schedule:\n  s: {function: test.ping, tgt: '*', days: 1, splay: 9223372036854775807ns}"}, nil)
	assert.Empty(t, set.Schedules)
}

func TestAFileThatIsNotYAMLKeepsItsEarlierEntries(t *testing.T) {
	const sound = "schedule:\n  one: {function: test.ping, tgt: '*', hours: 1}\n"
	const broken = sound + "  two:\n    function: test.ping\n    tgt: *\n    hours: 1\n"
	names := func(set *Set) (names []string) {
		for _, schedule := range set.Schedules {
			names = append(names, schedule.Name)
		}
		return names
	}
	for _, text := range []string{broken, strings.ReplaceAll(broken, "\n", "\r\n")} {
		files := Files{"e.yaml": text, "f.yaml": strings.ReplaceAll(sound, "one", "other")}
		first := Parse(files, nil)
		assert.Equal(t, []string{"other"}, names(first))
		assert.Regexp(t, `(?s)e.yaml:5: .*none of its entries is used`, errors.Join(first.Faults...))

		edited := Parse(files, Parse(Files{"e.yaml": sound}, nil).Taken)
		editedAgain := Parse(files, edited.Taken)
		assert.Equal(t, []string{"one", "other"}, names(editedAgain))
		assert.Regexp(t, `(?s)e.yaml:5: .*stay as they were`, errors.Join(editedAgain.Faults...))
		assert.Empty(t, Parse(Files{}, editedAgain.Taken).Schedules, "deleting a file ends its entries")
	}
}
