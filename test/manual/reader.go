package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience is how long a block with the option retry may take to succeed.
const patience = 2 * time.Minute

// Reader does what pages say, one after another, and remembers the IDs that it has been shown.
type Reader struct {
	// Run runs a bash script on a host, and returns both of its streams and its exit status.
	Run func(t testing.TB, host, script string) (output string, status int)
	// Replace has pairs of a page's text, such as an example's address, and what the test has in its place.
	Replace []string
	// Before has what the test does as it comes to a heading, such as standing in for a block that is not run.
	// Each is removed once it is done.
	Before map[string]func()

	samples Samples
}

// Follow does each block of a page, and requires the exit status and the output that the page gives.
func (r *Reader) Follow(t testing.TB, page string) {
	t.Helper()
	if r.samples == nil {
		r.samples = Samples{}
	}
	for _, block := range Read(t, page) {
		if prepare := r.Before[block.Heading]; prepare != nil {
			delete(r.Before, block.Heading)
			prepare()
		}
		if block.Has("not-run") {
			continue
		}
		for _, host := range block.Hosts {
			r.do(t, block, host)
		}
	}
}

func (r *Reader) do(t testing.TB, block Block, host string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	err := r.try(t, block, host)
	for err != nil && block.Has("retry") && time.Now().Before(deadline) {
		time.Sleep(200 * time.Millisecond)
		err = r.try(t, block, host)
	}
	require.NoError(t, err, "%s, on %s", block.Place, host)
}

func (r *Reader) try(t testing.TB, block Block, host string) error {
	t.Helper()
	replacer := strings.NewReplacer(r.Replace...)
	text := r.samples.fillIn(replacer.Replace(block.Text))
	script := text
	if block.Path != "" {
		script = fmt.Sprintf("install -D -m 644 /dev/stdin %s <<'END OF FILE'\n%sEND OF FILE\n", replacer.Replace(block.Path), text)
	} else if block.Has("agree") {
		script = fmt.Sprintf("typed=$(cat <<'END OF TEXT'\n%sEND OF TEXT\n)\nscript -qec \"set -e; $typed\" /dev/null <<<y\n", text)
	}
	output, status := r.Run(t, host, script)
	t.Logf("%s, on %s:\n%s%s", block.Place, host, text, output)

	want := 0
	if block.Has("fails") {
		want = 1
	} else if block.Has("refused") {
		want = 2
	}
	if status != want {
		return fmt.Errorf("the exit status is %d, and the page says %d", status, want)
	}
	return r.samples.Find(replacer.Replace(block.Shown), output)
}

// Samples has the real value of each ID, and of each text that is cut short by "...", that a page shows.
type Samples map[string]string

// varying matches what differs from one run to the next. Its groups are an ID, a text that is cut short, and a date or a time.
var varying = regexp.MustCompile(`\b([A-Z]*[2-7][A-Z2-7]*)\b|([\w.:]*\w\.\.\.)|(\d{4}-\d\d-\d\d|\d\d:\d\d(?::\d\d)?|\b\d+(?:\.\d+)?m?s\b)| \.\.\.$`)

const shortestID = 6

// Find checks that output has each line that is shown, and notes the values of new samples.
// The order and the spacing do not count, since nodes answer in any order and columns are as wide as their text.
func (s Samples) Find(shown, output string) error {
	output = squeeze(output)
	for line := range strings.SplitSeq(squeeze(shown), "\n") {
		if line == "" || line == "..." {
			continue
		}
		pattern, names := s.pattern(line)
		match := pattern.FindStringSubmatch(output)
		if match == nil {
			return fmt.Errorf("the output has no line %q", line)
		}
		for i, name := range names {
			s[name] = match[i+1]
		}
	}
	return nil
}

// pattern returns what a line that is shown stands for, with a group for each new sample.
func (s Samples) pattern(line string) (_ *regexp.Regexp, names []string) {
	pattern, end := "", 0
	for _, at := range varying.FindAllStringSubmatchIndex(line, -1) {
		pattern += regexp.QuoteMeta(line[end:at[0]])
		part := line[at[0]:at[1]]
		isID, isCut, isTime := at[2] >= 0, at[4] >= 0, at[6] >= 0
		switch {
		case s[part] != "":
			pattern += regexp.QuoteMeta(s[part])
		case isID && len(part) < shortestID:
			pattern += part
		case isID:
			pattern += fmt.Sprintf(`([A-Z2-7]{%d})`, len(part))
			names = append(names, part)
		case isCut:
			pattern += `(\S+)`
			names = append(names, part)
		case isTime:
			pattern += `\d[\d.:µmns-]*`
		default:
			pattern += `.*`
		}
		end = at[1]
	}
	return regexp.MustCompile(`(?m)^` + pattern + regexp.QuoteMeta(line[end:]) + `$`), names
}

func (s Samples) fillIn(text string) string {
	return varying.ReplaceAllStringFunc(text, func(part string) string {
		if value, isKnown := s[part]; isKnown {
			return value
		}
		return part
	})
}

func squeeze(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return strings.Join(lines, "\n")
}
