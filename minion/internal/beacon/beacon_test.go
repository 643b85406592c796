package beacon

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

func beaconOf(t *testing.T, text string, node Node) *beacon {
	t.Helper()
	beacons, faults := parse("beacons.yaml", "beacons:\n  "+text, node)
	require.Empty(t, faults)
	if beacons[0].files != nil {
		beacons[0].files.open()
		t.Cleanup(beacons[0].files.close)
	}
	return beacons[0]
}

func news(t *testing.T, b *beacon) (lines []string) {
	t.Helper()
	events, err := b.look(t.Context())
	require.NoError(t, err)
	for _, found := range events {
		lines = append(lines, found.tag+" "+value.Repr(found.data))
	}
	return lines
}

func TestFilesAreWatchedThroughReplacementAndIntoNewFolders(t *testing.T) {
	dir := t.TempDir()
	write := func(name string) { require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600)) }
	write("conf")
	b := beaconOf(t, strings.ReplaceAll("inotify: [files: {D/conf: {mask: [modify]}, D/tree: {mask: [close_write], recurse: true, exclude: ['*.swp']}}]", "D", dir), Node{})
	changes := func() string { return strings.ReplaceAll(strings.Join(news(t, b), "\n"), dir, "") }
	write("conf")
	write("other")
	write("conf")
	assert.Equal(t, "/conf {'path': '/conf', 'change': 'IN_MODIFY'}", changes())
	for range 2 {
		write("other")
		require.NoError(t, os.Rename(dir+"/other", dir+"/conf"))
		assert.Equal(t, "/conf {'path': '/conf', 'change': 'IN_MOVED_TO'}", changes())
	}

	for _, name := range []string{"tree/a", "tree/a/b"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, name), 0o700))
		assert.Empty(t, changes())
		write(name + "/file")
		write(name + "/file.swp")
		assert.Equal(t, "/"+name+" {'path': '/"+name+"/file', 'change': 'IN_CLOSE_WRITE'}", changes())
	}

	write("conf")
	b.files.mute(true)
	write("tree/a/file")
	b.files.mute(false)
	assert.Equal(t, "/conf {'path': '/conf', 'change': 'IN_MODIFY'}", changes())
}

func TestChangesThatNoWatchSawAreFound(t *testing.T) {
	dir := t.TempDir()
	shell := func(script string) { require.NoError(t, exec.Command("sh", "-ec", "cd '"+dir+"'; "+script).Run()) }
	shell("mkdir tree real; touch tree/old real/conf; ln -s real/conf link")
	b := beaconOf(t, strings.ReplaceAll("inotify: [files: {D/link: {}, D/tree: {mask: [close_write], recurse: true}}]", "D", dir), Node{})
	assert.Empty(t, news(t, b))
	for _, c := range [][2]string{
		{"mkdir tree/new; touch tree/new/site", "tree/new/site"},
		{"mv tree tree.old; mkdir tree; touch tree/other", "tree/other"},
		{"touch plain; mv plain link", "link"},
	} {
		shell(c[0])
		assert.Contains(t, strings.Join(news(t, b), "\n"), "'"+dir+"/"+c[1]+"', 'change': 'IN_MOVED_TO'")
		assert.Empty(t, news(t, b))
	}
}

func TestAChangeOutlivesAnEditOfTheBeacons(t *testing.T) {
	dir, sent := t.TempDir(), make(chan string, 10)
	set := &Set{File: dir + "/beacons.yaml", Node: Node{ID: "w1", Send: func(ctx context.Context, tag string, _ *value.Dict) error {
		if ctx.Err() == nil {
			sent <- tag
		}
		return ctx.Err()
	}}}
	require.NoError(t, os.WriteFile(set.File, []byte("beacons: {inotify: [interval: 3600, files: {"+dir+"/conf: {}}]}"), 0o600))
	set.Reload(t.Context())
	require.NoError(t, os.WriteFile(dir+"/conf", nil, 0o600))
	require.NoError(t, os.Remove(set.File))
	set.Reload(t.Context())
	select {
	case tag := <-sent:
		assert.Equal(t, "salt/beacon/w1/inotify/"+dir+"/conf", tag)
	case <-time.After(time.Minute):
		t.Fatal("the change was not sent")
	}
}

func TestAServiceIsNewsWhenItChanges(t *testing.T) {
	running := true
	node := Node{Running: func(context.Context, string) (bool, error) { return running, nil }}
	b := beaconOf(t, "service: [services: {a: {}, b: {emitatstartup: false}, c: {onchangeonly: false}}]", node)
	line := func(name, status string) string {
		return name + " {'" + name + "': {'running': " + status + "}, 'service_name': '" + name + "'}"
	}
	assert.Equal(t, []string{line("a", "True"), line("c", "True")}, news(t, b))
	assert.Equal(t, []string{line("c", "True")}, news(t, b))
	running = false
	assert.Equal(t, []string{line("a", "False"), line("b", "False"), line("c", "False")}, news(t, b))
}

func TestADelayHidesARestart(t *testing.T) {
	s, began := service{OnChange: new(true), Delay: 30 * time.Second}, time.Now()
	for i, running := range []bool{true, false, true, true, true, false, false} {
		assert.False(t, s.isNews(running, began.Add(time.Duration(i)*20*time.Second)), i)
	}
	assert.True(t, s.isNews(false, began.Add(140*time.Second)))
}

func TestADiskIsNewsOncePastItsLimit(t *testing.T) {
	b := beaconOf(t, "diskusage: ['^/proc$': 0%, /sys: 50%]", Node{})
	assert.Equal(t, []string{" {'diskusage': 0.0, 'mount': '/proc'}"}, news(t, b))
	assert.Empty(t, news(t, b))
}

func TestABrokenBeaconLeavesTheOthers(t *testing.T) {
	beacons, faults := parse("beacons.yaml", "beacons:\r\n  inotfy: []\r\n  reboot_required:\r\n  diskusage:\r\n    - /: full\r\n", Node{})
	require.Len(t, beacons, 1)
	require.Len(t, faults, 2)
	assert.ErrorContains(t, faults[0], `beacons.yaml:2: the beacon inotfy: the kinds are`)
	assert.ErrorContains(t, faults[1], `beacons.yaml:4: the beacon diskusage: want a path and a percentage`)
}
