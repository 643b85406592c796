package jinja

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// date is a moment in local time.
type date struct{ time.Time }

func dateFilters(t table) {
	t.define("strftime|date_format(date=None, format='%Y-%m-%d')", func(c *call) any { return c.moment().format(c.renderer, c.str(1)) })
}

// moment reads the subject as now, seconds since 1970, or a date with the year first.
func (c *call) moment() *date {
	if !c.given(0) || c.args[0] == "now" {
		c.fleeting()
		return &date{time.Now()}
	}
	if seconds, ok := c.toFloat(0); ok && math.Abs(seconds) < 1e11 {
		return &date{time.UnixMicro(int64(math.Round(seconds * 1e6)))}
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.RFC3339, "2006/01/02"} {
		if parsed, err := time.ParseInLocation(layout, c.printed(0), time.Local); err == nil {
			return &date{parsed}
		}
	}
	c.refuse(0, "None, seconds since 1970 or a date such as 2002-12-25")
	return nil
}

// Strftime is C's, for a layout that is no template's work.
func Strftime(moment time.Time, layout string) string {
	return (&date{moment}).write(layout, func(out *strings.Builder, text string) { out.WriteString(text) })
}

// format is C's strftime.
func (d *date) format(r *renderer, layout string) string {
	return d.write(layout, func(out *strings.Builder, text string) {
		r.spend(stepsPerCall)
		r.add(out, text)
	})
}

func (d *date) write(layout string, add func(*strings.Builder, string)) string {
	var out strings.Builder
	for c := (cursor{layout}); c.rest != ""; {
		if add(&out, c.before("%")); c.oneOf("%") == 0 {
			break
		}
		unpadded := c.oneOf("-") != 0
		field := d.field(c.oneOf("aAbBcCdDeFfGhHIjklmMnpPrRsStTuUVwWxXyYzZ%"))
		for unpadded && len(field) > 1 && (field[0] == '0' || field[0] == ' ') {
			field = field[1:]
		}
		add(&out, field)
	}
	return out.String()
}

func (d *date) field(letter byte) string {
	const letters = "aAbBcdDeFhHIjmMpPrRSTxXyY"
	if at := strings.IndexByte(letters, letter); at >= 0 {
		return d.Format([len(letters)]string{
			"Mon", "Monday", "Jan", "January", time.ANSIC, "02", "01/02/06", "_2", time.DateOnly, "Jan", "15", "03", "002",
			"01", "04", "PM", "pm", "03:04:05 PM", "15:04", "05", time.TimeOnly, "01/02/06", time.TimeOnly, "06", "2006",
		}[at])
	}
	weekYear, week := d.ISOWeek()
	fromSunday, fromMonday := int(d.Weekday()), (int(d.Weekday())+6)%7
	switch letter {
	case 'C':
		return fmt.Sprintf("%02d", d.Year()/100)
	case 'f':
		return fmt.Sprintf("%06d", d.Nanosecond()/1000)
	case 'G':
		return fmt.Sprint(weekYear)
	case 'k':
		return fmt.Sprintf("%2d", d.Hour())
	case 'l':
		return fmt.Sprintf("%2s", d.Format("3"))
	case 's':
		return fmt.Sprint(d.Unix())
	case 'u':
		return fmt.Sprint(fromMonday + 1)
	case 'w':
		return fmt.Sprint(fromSunday)
	case 'U':
		return fmt.Sprintf("%02d", (d.YearDay()+6-fromSunday)/7)
	case 'W':
		return fmt.Sprintf("%02d", (d.YearDay()+6-fromMonday)/7)
	case 'V':
		return fmt.Sprintf("%02d", week)
	case 'n':
		return "\n"
	case 't':
		return "\t"
	case 'z', 'Z': // Salt's dates have no zone
		return ""
	}
	return "%"
}
