package etcd

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/value"
	"orch/master/internal/step"
	"orch/proto"
)

// shelves is a fleet in which each node's folder of snapshots is a folder of the test.
type shelves struct {
	*fleet
	t     *testing.T
	root  string
	saved int
	// garbles is set where pieces are lost on their way.
	garbles bool
}

func newShelves(t *testing.T, ids string) (*shelves, *step.Env) {
	f, env := newFleet(ids, "master")
	s := &shelves{fleet: f, t: t, root: t.TempDir()}
	env.Minions, env.Run = s, &proto.RunStarted{Preview: &proto.RunPreview{Release: "v2"}}
	return s, env
}

func (s *shelves) write(node, name, content string) {
	require.NoError(s.t, os.MkdirAll(filepath.Join(s.root, node), 0o700))
	require.NoError(s.t, os.WriteFile(filepath.Join(s.root, node, name), []byte(content), 0o600))
}

// read returns the contents of a node's files that match a pattern, by name.
func (s *shelves) read(node, pattern string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(s.root, node, pattern))
	require.NoError(s.t, err)
	found := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(s.t, err)
		found[filepath.Base(path)] = string(content)
	}
	return found
}

// Call saves a snapshot that holds its own number.
func (s *shelves) Call(_ context.Context, minion, _ string, _ *value.Dict) (any, error) {
	s.saved++
	name := fmt.Sprintf("etcd-20260101T0000%02d.000Z.db", s.saved)
	s.write(minion, name, fmt.Sprint(s.saved))
	return quorum.SnapshotFolder + "/" + name, nil
}

func (s *shelves) Carry(ctx context.Context, minion, _ string, keywords *value.Dict) (any, error) {
	script := value.Str(keywords.At("cmd"))
	if s.garbles {
		script = strings.Replace(script, "gzip -1", "head -c 1 | gzip", 1)
	}
	command := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	for name, text := range keywords.At("env").(*value.Dict).All() {
		command.Env = append(command.Env, fmt.Sprintf("%s=%s", name, text))
	}
	var stderr strings.Builder
	command.Env = append(command.Env, "FOLDER="+filepath.Join(s.root, minion))
	command.Stdin, command.Stderr = strings.NewReader(value.Str(keywords.At("stdin"))), &stderr
	stdout, _ := command.Output()
	return value.NewDict("retcode", command.ProcessState.ExitCode(), "stdout", strings.TrimSpace(string(stdout)), "stderr", stderr.String()), nil
}

func TestOnlyTheFirstSnapshotOnTheWayToAReleaseIsKept(t *testing.T) {
	s, env := newShelves(t, "m1 m2")
	snapshot := func(release string, behind bool, without ...string) {
		env.Run.Preview = &proto.RunPreview{Release: release, Due: []*proto.DueNode{{Node: "m1", Behind: behind}}}
		_, err := (&Snapshot{Keep: 2, Without: without}).Do(t.Context(), env)
		require.NoError(t, err)
	}
	snapshot("v1", false)
	snapshot("v2", true)
	snapshot("v2", true)
	snapshot("v2", true, "m1")
	assert.Equal(t, map[string]string{"etcd-20260101T000002.000Z.before-update-to-v2.db": "2"}, s.read("m1", "*before*"))
	assert.Empty(t, s.read("m2", "*before*"))

	snapshot("v3", true)
	snapshot("4/x", true)
	assert.Equal(t, map[string]string{
		"etcd-20260101T000005.000Z.before-update-to-v3.db":    "5",
		"etcd-20260101T000006.000Z.before-update-to-4%2Fx.db": "6",
	}, s.read("m1", "*before*"))
}

func TestSnapshotsOutliveTheirMachine(t *testing.T) {
	s, env := newShelves(t, "m1 m2 m3 m4")
	s.nodes[2].Grains.Set("release", "v2")
	large := rand.Text() + strings.Repeat("\x00", pieceSize) + rand.Text()
	const awkward = "-it's $mine "
	for name, content := range map[string]string{"a.db": large, "b.db": large, awkward: "own", "taken.db": "ours", "empty": ""} {
		s.write("m1", name, content)
	}
	s.write("m3", "taken.db", "theirs")
	env.Node, s.garbles = "m1", true

	_, err := new(HandOver).Do(t.Context(), env)
	require.ErrorContains(t, err, "differs from it")
	assert.Len(t, s.read("m3", "*"), 1)

	s.garbles = false
	result, err := new(HandOver).Do(t.Context(), env)
	require.NoError(t, err)
	assert.Len(t, result.Changes, 5)
	held := s.read("m3", "*")
	assert.True(t, held["a.db"] == large && held["b.db"] == large)
	assert.Equal(t, "own", held[awkward])
	assert.Equal(t, "theirs", held["taken.db"])
	assert.Len(t, s.read("m3", "*-taken.db"), 1)

	result, err = new(HandOver).Do(t.Context(), env)
	require.NoError(t, err)
	assert.Empty(t, result.Changes)

	s.nodes = s.nodes[:1]
	_, err = new(HandOver).Do(t.Context(), env)
	assert.ErrorContains(t, err, "no other control-plane node")
}
