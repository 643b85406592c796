package etcd

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// The lab runs these functions against etcd. Here a stand-in gives the answers that etcd gives only in trouble.

const manifest = `# The operator's note.
spec:
  containers:
  - name: etcd
    image: registry.example.org:5000/etcd:3.5.21-0
    command:
    - etcd
    - --name=n1
    - --data-dir=/data/etcd
    - --experimental-initial-corrupt-check=true
    - --experimental-watch-progress-notify-interval=5s
    - --initial-advertise-peer-urls=https://127.0.0.1:2380
    - --advertise-client-urls=URL
    - --trusted-ca-file=ROOT/crt
    - --cert-file=ROOT/crt
    - --key-file=ROOT/key
    volumeMounts:
    - {name: data, mountPath: /data}
  volumes:
  - {name: data, hostPath: {path: ROOT}}
`

// cluster is members with the IDs 1, 2 and so on. The node has the first.
type cluster struct {
	host
	mutex   sync.Mutex
	listed  []fields
	answers map[string]string // by member and method, as "2 kv/range"
	removed []string
}

func newCluster(t *testing.T, size int, answers map[string]string) *cluster {
	t.Helper()
	c := &cluster{host: host{Root: t.TempDir()}, answers: answers}
	for id := size; id > 0; id-- {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serve(id, w, r) }))
		t.Cleanup(server.Close)
		c.listed = slices.Insert(c.listed, 0, fields{"ID": fmt.Sprint(id), "name": fmt.Sprint("n", id), "clientURLs": []string{server.URL}})
		key, err := certificate.KeyPEM(server.TLS.Certificates[0].PrivateKey.(crypto.Signer))
		require.NoError(t, err)
		write(t, c.Root+"/key", key)
		write(t, c.Root+"/crt", certificate.PEM(server.Certificate().Raw))
		write(t, c.running("etcd"), strings.NewReplacer("URL", server.URL, "ROOT", c.Root).Replace(manifest))
	}
	return c
}

func (c *cluster) serve(id int, w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	method := strings.TrimPrefix(r.URL.Path, "/v3/")
	answer, given := c.answers[fmt.Sprint(id, " ", method)]
	switch {
	case given:
		if strings.HasPrefix(answer, `{"message"`) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, answer)
	case method == "cluster/member/list":
		_ = json.NewEncoder(w).Encode(fields{"members": c.listed})
	case method == "cluster/member/remove":
		var request struct{ ID string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		c.removed = append(c.removed, fmt.Sprint(request.ID, " through ", id))
		fmt.Fprint(w, "{}")
	default:
		fmt.Fprint(w, statusOf(id, 70, ""))
	}
}

func statusOf(id, index int, more string) string {
	return fmt.Sprintf(`{"header": {"member_id": "%d"}, "leader": "1", "raftIndex": "%d", "raftAppliedIndex": "%[2]d"%s}`, id, index, more)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

const down = `{"message": "it is down"}`

func TestHealthAsksEveryMember(t *testing.T) {
	for want, answers := range map[string]map[string]string{
		"":                                    nil,
		"n3 does not answer":                  {"3 maintenance/status": down},
		"n2 cannot serve a current read":      {"2 kv/range": down},
		"n1 is behind, at raft index 9 of 70": {"1 maintenance/status": statusOf(1, 9, "")},
		"n2 has the ID 2, but ff answers":     {"2 maintenance/status": statusOf(255, 70, "")},
		"n3 reports alarm:NOSPACE":            {"3 maintenance/status": statusOf(3, 70, `, "errors": ["alarm:NOSPACE"]`)},
		"etcd lists no members":               {"1 cluster/member/list": "{}"},
	} {
		_, err := health(t.Context(), nil, healthArgs{Strict: true, host: newCluster(t, 3, answers).host})
		if want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestRemovalKeepsTheQuorum(t *testing.T) {
	remove := func(c *cluster, id string) error {
		_, err := removeMember(t.Context(), &function.Env{}, removeArgs{ID: id, host: c.host})
		return err
	}
	c := newCluster(t, 3, map[string]string{"3 maintenance/status": down})
	assert.ErrorContains(t, remove(c, "2"), "without n2 etcd would have no quorum")
	assert.ErrorContains(t, remove(c, "n3"), "is not a member's ID")
	require.NoError(t, remove(c, "abc"))
	require.NoError(t, remove(c, "3"))
	assert.Equal(t, []string{"3 through 1"}, c.removed)

	c = newCluster(t, 3, nil)
	require.NoError(t, remove(c, "1"))
	assert.Equal(t, []string{"1 through 2"}, c.removed)
}

func stream(parts ...[]byte) (text string) {
	for _, part := range parts {
		message, _ := json.Marshal(fields{"result": fields{"blob": part}})
		text += string(message) + "\n"
	}
	return text
}

func TestOnlyAVerifiedSnapshotReplacesOlderOnes(t *testing.T) {
	page := bytes.Repeat([]byte("etcd"), 16<<10)
	sum := sha256.Sum256(slices.Concat(page, page))
	dir := t.TempDir()
	before := []string{"etcd-20200101T000000.000Z.db", "etcd-20990101T000000.000Z.db", "etcd-mine.db"}
	for _, name := range before {
		write(t, filepath.Join(dir, name), "")
	}
	take := func(sent string) (any, error) {
		c := newCluster(t, 1, map[string]string{"1 maintenance/snapshot": sent})
		return snapshot(t.Context(), &function.Env{}, snapshotArgs{Keep: 2, shelf: shelf{dir}, host: c.host})
	}
	files := func() (names []string) {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}

	for sent, want := range map[string]string{
		"":                               "does not end with its own checksum",
		stream(page, page):               "does not end with its own checksum",
		stream(page, page[1:], sum[:]):   "does not end with its own checksum",
		stream(page, page, sum[:])[:999]: "unexpected EOF",
		stream(page) + `{"error": {"message": "etcd is stopping"}}`: "etcd is stopping",
	} {
		_, err := take(sent)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, before, files())
	}

	path, err := take(stream(page, nil, page, sum[:]))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{filepath.Base(value.Str(path)), before[1], before[2]}, files())
	saved, err := os.ReadFile(value.Str(path))
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(page, page, sum[:]), saved)
	info, err := os.Stat(value.Str(path))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())

	const kept = "etcd-20990101T000000.000Z.before-update-to-v2.db"
	listed := func() any {
		paths, err := snapshots(t.Context(), nil, shelf{dir})
		require.NoError(t, err)
		return paths
	}
	write(t, filepath.Join(dir, kept), "")
	assert.Equal(t, value.NewList(path, filepath.Join(dir, before[1])), listed(), "a snapshot with two names is listed once")
	require.NoError(t, os.Remove(filepath.Join(dir, before[1])))
	next, err := take(stream(page, page, sum[:]))
	require.NoError(t, err)
	assert.Equal(t, value.NewList(path, next, filepath.Join(dir, kept)), listed(), "the kept one is not counted, and stays")
}

func TestDataOfAMemberThatWasNotStoppedStays(t *testing.T) {
	c := newCluster(t, 1, nil)
	write(t, c.Root+"/etcd/member/wal", "old")
	write(t, c.Root+"/etcd/restored/member/wal", "new")

	_, err := restore(t.Context(), &function.Env{}, restoreArgs{host: c.host})
	assert.ErrorContains(t, err, "is running, so its data is left alone")

	_, err = stop(t.Context(), &function.Env{}, podsArgs{host: c.host})
	require.NoError(t, err)
	assert.NoFileExists(t, c.running("etcd"))
	_, err = restore(t.Context(), &function.Env{}, restoreArgs{LeftOut: []string{"127.0.0.1"}, host: c.host})
	assert.ErrorContains(t, err, "an etcd member still runs at 127.0.0.1")
	for range 2 {
		_, err = restore(t.Context(), &function.Env{}, restoreArgs{host: c.host})
		require.NoError(t, err)
	}
	var found []string
	paths, _ := filepath.Glob(c.Root + "/etcd/*/wal")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		found = append(found, filepath.Base(filepath.Dir(path))[:6]+" "+string(text))
	}
	assert.Equal(t, []string{"before old", "member new"}, found)
	assert.FileExists(t, c.running("etcd"))
}

func TestRaiseChangesOnlyTheTagAndTheRenamedFlags(t *testing.T) {
	h := host{Root: t.TempDir()}
	raised := func(tag string) (string, error) {
		write(t, h.running("etcd"), "\ufeff"+strings.ReplaceAll(manifest, "\n", "\r\n"))
		p, err := h.member()
		require.NoError(t, err)
		if err := p.raise(tag); err != nil {
			return "", err
		}
		require.NoError(t, p.save())
		text, err := os.ReadFile(p.path)
		return strings.ReplaceAll(string(text), "\n\n", "\n"), err
	}
	for tag, want := range map[string]string{
		"3.5.9-0":  manifest,
		"3.5.24-0": strings.Replace(manifest, "3.5.21", "3.5.24", 1),
		"3.6.5-0": strings.NewReplacer("3.5.21", "3.6.5",
			"    - --experimental-initial-corrupt-check=true\n    - --experimental-watch-progress-notify-interval=5s\n", "",
			"ROOT/key\n", "ROOT/key\n    - --watch-progress-notify-interval=5s\n    - --feature-gates=InitialCorruptCheck=true\n").Replace(manifest),
	} {
		text, err := raised(tag)
		require.NoError(t, err)
		assert.Equal(t, want, text, tag)
	}
	_, err := raised("3.7.0-0")
	assert.ErrorContains(t, err, "cannot skip a minor version")
	_, err = raised("")
	assert.ErrorContains(t, err, "cannot compare")
}
