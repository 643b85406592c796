package process_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
	"orch/test/harness"
)

// runConfined returns what a script did in dir, and what it was refused.
func runConfined(t *testing.T, dir, script string, change ...func(*process.Command)) (process.Result, string) {
	t.Helper()
	command := process.Shell(script)
	command.Dir, command.Confined = dir, true
	for _, apply := range change {
		apply(&command)
	}
	ctx, denials := function.WithDenials(t.Context())
	result, err := command.Run(ctx)
	require.NoError(t, err)
	return result, strings.Join(denials.Notes(), "\n")
}

func describeTree(t *testing.T, dir string) (lines []string) {
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		lines = append(lines, fmt.Sprint(path, info.Mode(), info.Size(), info.ModTime()))
		return err
	}))
	return lines
}

func TestAConfinedCommandChangesNoFileAndWhatItTriedIsNoted(t *testing.T) {
	t.Parallel()
	for script, attempt := range map[string]string{
		"touch new":           "write @/new",
		"echo x >> file":      "write @/file",
		": > @/file":          "write @/file",
		"sed -i s/a/b/ file":  "write @/sed",
		"truncate -s 0 file":  "write @/file",
		"touch -c file":       "change the times of @/file",
		"chmod 777 file":      "change the mode of @/file",
		"chown $(id -u) file": "change the owner of @/file",
		"rm file":             "remove @/file",
		"rmdir folder":        "remove @/folder",
		"mkdir new/":          "create @/new",
		"mkfifo new":          "create @/new",
		"ln -s file new":      "create @/new",
		"mv file $TMPDIR":     "rename @/file to",
		"ln file $TMPDIR":     "link @/file to",
		"ln -s @/file $TMPDIR/l && chmod 777 $TMPDIR/l": "change the mode of @/file",
		"cd $TMPDIR && sh -c 'touch ../..@/new'":        "write @/new",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "file"), []byte("a\n"), 0o600))
		require.NoError(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
		before := describeTree(t, dir)
		result, denied := runConfined(t, dir, "exec 2>/dev/null; "+strings.ReplaceAll(script, "@", dir))
		assert.NotZero(t, result.Code, script)
		assert.Contains(t, denied, strings.ReplaceAll(attempt, "@", dir))
		assert.Equal(t, before, describeTree(t, dir), script)
	}
	assert.NoError(t, os.WriteFile(filepath.Join(t.TempDir(), "own"), nil, 0o600), "the minion itself is not confined")
}

func TestAConfinedCommandReadsAndHasAFolderOfItsOwn(t *testing.T) {
	t.Parallel()
	result, denied := runConfined(t, t.TempDir(), `set -e
		grep -q root /etc/passwd; getent passwd root >/dev/null; kill -0 $PPID; mkdir -p "$PWD"; rm -f absent
		f=$(mktemp); echo a > "$f"; chmod +x "$f"; touch "$f"; mkdir "$f.d"; mv "$f" "$f.d/g"; cp -p "$f.d/g" "$f"
		sleep 60 & kill $!; timeout 0.01 sleep 60 || true
		echo said > /dev/stderr; echo "$TMPDIR" > /dev/stdout`)
	require.Zero(t, result.Code, result.Stderr)
	assert.Empty(t, denied)
	assert.Contains(t, result.Stderr, "said")
	assert.Contains(t, result.Stdout, "orch-test-")
	assert.NoDirExists(t, strings.TrimSpace(result.Stdout))
}

func TestAConfinedCommandRunsAsAnotherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	result, denied := runConfined(t, "/", `id -un > $TMPDIR/who && cat $TMPDIR/who`, func(c *process.Command) { c.User = "nobody" })
	assert.Equal(t, "nobody\n", result.Stdout, result.Stderr)
	assert.Empty(t, denied)
}

func TestAConfinedCommandSignalsNoOtherAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	other := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	result, denied := runConfined(t, "/", fmt.Sprintf("kill -9 %d", other.Process.Pid))
	assert.NotZero(t, result.Code)
	assert.Contains(t, denied, fmt.Sprint("signal the process ", other.Process.Pid))
	assert.True(t, running(other.Process.Pid))

	result, _ = runConfined(t, "/", `mkfifo $TMPDIR/up
		setsid sh -c 'echo $$ > $TMPDIR/up; while :; do sleep 1; done' >/dev/null 2>&1 &
		cat $TMPDIR/up`)
	daemon, err := strconv.Atoi(strings.TrimSpace(result.Stdout))
	require.NoError(t, err)
	assert.Eventually(t, func() bool { return !running(daemon) }, 30*time.Second, 5*time.Millisecond)
}

// Each command has namespaces of its own, so that none could change this machine.
func TestAConfinedCommandSetsNothingInTheKernel(t *testing.T) {
	t.Parallel()
	harness.Need(t, "unshare")
	harness.Need(t, "ip")
	if exec.Command("unshare", "--net", "true").Run() != nil {
		t.Skip("namespaces cannot be made here")
	}
	for script, attempt := range map[string]string{
		"unshare --net ip link show lo":                                "",
		"unshare --net ip link set lo up":                              "change the network's settings",
		"unshare --net sh -c 'echo 1 > /proc/sys/net/ipv4/ip_forward'": "write /proc/sys/net/ipv4/ip_forward",
		"unshare --uts hostname other":                                 "set the host's name",
		"unshare --mount true":                                         "mount or unmount",
	} {
		result, denied := runConfined(t, "/", script)
		assert.Equal(t, attempt == "", result.Code == 0, "%s: %s", script, result.Stderr)
		assert.Equal(t, attempt == "", denied == "", denied)
		assert.Contains(t, denied, attempt)
	}
}

func TestAConfinedCommandOnlyAsksOverDBus(t *testing.T) {
	t.Parallel()
	harness.Need(t, "dbus-daemon")
	harness.Need(t, "busctl")
	socket := filepath.Join(t.TempDir(), "bus")
	bus := exec.Command("dbus-daemon", "--session", "--nofork", "--address=unix:path="+socket)
	require.NoError(t, bus.Start())
	defer func() { _, _ = bus.Process.Kill(), bus.Wait() }()
	call := "busctl --address=unix:path=" + socket + " call org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus "
	require.Eventually(t, func() bool { return exec.Command("sh", "-c", call+"ReloadConfig").Run() == nil }, time.Minute, 20*time.Millisecond)

	result, denied := runConfined(t, "/", call+"ListNames")
	assert.Zero(t, result.Code, result.Stderr)
	assert.Empty(t, denied)
	result, denied = runConfined(t, "/", call+"ReloadConfig")
	assert.NotZero(t, result.Code)
	assert.Contains(t, denied, "call ReloadConfig over D-Bus")
}
