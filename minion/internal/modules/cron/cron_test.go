package cron

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/minion/internal/lines"
	"orch/minion/internal/state/statetest"
)

const inherited = `0 0 * * * by hand
` + managedMark + `Salt
MAILTO=ops
# two
# lines SALT_CRON_IDENTIFIER:backup
17 3 * * * backup  --all
#DISABLED#@daily old
`

func wanted(command string, identifier any, minute string) presentArgs {
	return presentArgs{jobArgs: jobArgs{tabArgs: tabArgs{Name: command}, Identifier: identifier}, Minute: minute, Hour: "3", DayMonth: "*", Month: "*", DayWeek: "*"}
}

func TestACrontabFromSaltIsTakenOver(t *testing.T) {
	crontab, env := parseTab(lines.Split(inherited)), &function.Env{ID: "n1"}
	require.NoError(t, present(crontab, env, wanted("backup  --all", "backup", "random")))
	assert.Equal(t, inherited, lines.Join(crontab.lines()))

	require.NoError(t, present(crontab, env, wanted("backup --new", "backup", "random:5-5")))
	require.NoError(t, absent(crontab, env, wanted("old", false, "").jobArgs))
	require.NoError(t, absent(crontab, env, wanted("by hand", nil, "").jobArgs))
	require.NoError(t, envPresent(crontab, env, envArgs{tabArgs: tabArgs{Name: "MAILTO"}}))
	assert.Equal(t, []string{"0 0 * * * by hand", managedMark + "Salt", `MAILTO=""`, "# two", "# lines SALT_CRON_IDENTIFIER:backup", "5 3 * * * backup --new"}, crontab.lines())
}

func TestOtherJobsStayByteForByte(t *testing.T) {
	const others = "1 1 * * * dos\r\n" + managedMark + "Salt\nPATH = /bin\n#tight\n#\n0  4\t* * *   spaced\n#0 5 * * * turned off by hand\n"
	crontab, env := parseTab(split(others+"# SALT_CRON_IDENTIFIER:a\n1   3 * * * a\n")), &function.Env{}
	require.NoError(t, envPresent(crontab, env, envArgs{tabArgs{Name: "PATH"}, "/bin"}))
	require.NoError(t, present(crontab, env, wanted("a", nil, "1")))
	assert.Equal(t, others+"# SALT_CRON_IDENTIFIER:a\n1   3 * * * a\n", lines.Join(crontab.lines()))
	require.NoError(t, absent(crontab, env, wanted("a", nil, "").jobArgs))
	assert.Equal(t, others, lines.Join(crontab.lines()))
}

func TestAJobIsOneLine(t *testing.T) {
	for _, args := range []presentArgs{wanted("a\nb", nil, "1"), wanted("a", "x\ny", "1"), wanted("a", nil, "1 2"), wanted("", nil, "1"), wanted("a", nil, "random:9-1")} {
		assert.Error(t, present(parseTab(nil), &function.Env{}, args), "%+v", args)
	}
}

func TestAnEmptyArgumentIsNotEveryMinuteOrRoot(t *testing.T) {
	for _, name := range []string{"minute", "hour", "user"} {
		_, err := statetest.New(t, States()).Look("cron.present", "name", "backup", name, nil)
		assert.ErrorContains(t, err, name+`" is empty`)
	}
}
