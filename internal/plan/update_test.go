package plan_test

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/plan"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func readUpdate(t *testing.T, keys string, tree fstest.MapFS) (plan.Update, error) {
	pillar, err := saltyaml.Load("update: {" + keys + "}")
	require.NoError(t, err)
	return plan.ReadUpdate(pillar.(*value.Dict), tree)
}

// In 2026 Berlin's clocks skip from 02:00 to 03:00 on Sunday, 29 March, and go from 03:00 back to 02:00 on Sunday, 25 October.
func TestWhenAWindowOpensAndCloses(t *testing.T) {
	const weekend = "days: [sat, sun], from: '02:00', to: '05:00', zone: Europe/Berlin"
	for _, c := range []struct{ window, now, opens, closes string }{
		{weekend, "03-25 12:00 +01", "03-28 02:00 +01", "03-28 05:00 +01"},
		{weekend, "03-28 04:59 +01", "03-28 04:59 +01", "03-28 05:00 +01"},
		{weekend, "03-28 05:00 +01", "03-29 03:00 +02", "03-29 05:00 +02"},
		{weekend, "03-29 05:00 +02", "04-04 02:00 +02", "04-04 05:00 +02"},
		{weekend, "10-24 05:00 +02", "10-25 02:00 +02", "10-25 05:00 +01"},
		{"days: sun, from: '01:00', to: '02:30', zone: Europe/Berlin", "03-28 12:00 +01", "03-29 01:00 +01", "03-29 03:00 +02"},
		{"days: sun, from: '02:00', to: '02:30', zone: Europe/Berlin", "03-23 12:00 +01", "04-05 02:00 +02", "04-05 02:30 +02"},
		{"days: sun, from: '02:00', to: '02:30', zone: Europe/Berlin", "10-25 02:30 +02", "10-25 02:00 +01", "10-25 02:30 +01"},
		{"days: Saturday, from: '22:00', to: '04:00', zone: Europe/Berlin", "03-28 01:00 +01", "03-28 22:00 +01", "03-29 04:00 +02"},
		{"days: sat, from: '22:00', to: '04:00', zone: Europe/Berlin", "10-25 03:00 +01", "10-25 03:00 +01", "10-25 04:00 +01"},
		{"days: sat, from: '22:00', to: '00:00', zone: UTC", "03-29 00:00 +00", "04-04 22:00 +00", "04-05 00:00 +00"},
		{"days: fri-mon, zone: America/New_York", "03-04 12:00 -05", "03-06 00:00 -05", "03-10 00:00 -04"},
		{"days: sun, to: '03:00', zone: America/Santiago", "09-05 12:00 -04", "09-06 01:00 -03", "09-06 03:00 -03"},
	} {
		const layout = "2006-01-02 15:04 -07"
		update, err := readUpdate(t, "window: {"+c.window+"}", nil)
		require.NoError(t, err)
		now, err := time.Parse(layout, "2026-"+c.now)
		require.NoError(t, err)
		opens := update.Window.Opening(now)
		closes := opens
		for update.Window.IsOpen(closes) {
			closes = closes.Add(time.Minute)
		}
		assert.Equal(t, "2026-"+c.opens, opens.Format(layout), c)
		assert.Equal(t, "2026-"+c.closes, closes.Format(layout), c)
	}
}

func TestABadValueOfUpdateIsRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"window: 'sat 02:00-05:00'":                             "want such as {days:",
		"window: {}":                                            "want such as {days:",
		"window: {day: sat}":                                    `no argument "day"; did you mean "days"?`,
		"window: {days: []}":                                    "it would never open",
		"window: {days: [sat, son]}":                            `"son" is no day`,
		"window: {from: 22:00}":                                 "in quotes",
		"window: {from: '25:00'}":                               `not "25:00"`,
		"window: {from: '24:00', to: '01:00'}":                  "cannot open at 24:00",
		"window: {from: '02:00', to: '02:00'}":                  "opens and closes at 02:00",
		"window: {zone: Mars/Olympus}":                          `no time zone "Mars/Olympus"`,
		"health: [service.status]":                              "a check is such as",
		"health: [{}]":                                          "just one of",
		"health: [{http: 'http://a', function: test.ping}]":     "just one of",
		"health: [{htp: 'http://a'}]":                           `did you mean "http"?`,
		"health: [{http: 'a:80/healthz'}]":                      "begins with http://",
		"health: [{http: 'http://a', expect: 200}]":             "only for a check with function",
		"health: [{prometheus: 'http://a'}]":                    "go together",
		"health: [{http: 'http://a', query: up}]":               "go together",
		"health: [{function: service.statu}]":                   `did you mean "service.status"?`,
		"health: [{function: service.status, kwarg: {nme: a}}]": `no argument "nme"`,
		"health_timeout: soon":                                  "health_timeout",
		"soak: -1m":                                             "soak",
		"on_failure: rolback":                                   `did you mean "rollback"?`,
	} {
		_, err := readUpdate(t, keys, nil)
		assert.ErrorContains(t, err, want, keys)
	}
	_, err := readUpdate(t, "health: [function: shop.ready]", fstest.MapFS{"_modules/shop": {}})
	assert.NoError(t, err, "a function may be the tree's own")
}
