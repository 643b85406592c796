package git_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/modules/git"
	"orch/minion/internal/process"
	"orch/minion/internal/state/statetest"
)

// repositories is an "origin" with one commit, and the place of its "copy".
type repositories struct {
	*statetest.Bench
	t *testing.T
}

func newRepositories(t *testing.T) repositories {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	r := repositories{statetest.New(t, git.States()), t}
	r.git(".", "init", "--initial-branch=trunk", "origin")
	r.commit("origin", "one")
	return r
}

func (r repositories) git(dir string, arguments ...string) string {
	argv := append([]string{"git", "-C", r.Path(dir), "-c", "user.name=test", "-c", "user.email=test@example.org"}, arguments...)
	out, err := process.Output(r.t.Context(), argv...)
	require.NoError(r.t, err)
	return strings.TrimSpace(out)
}

func (r repositories) commit(dir, content string) string {
	r.Write(dir+"/f", content)
	r.git(dir, "add", "f")
	r.git(dir, "commit", "-m", content)
	return r.git(dir, "rev-parse", "HEAD")
}

func (r repositories) arguments(pairs ...any) []any {
	return append(pairs, "name", "file://"+r.Path("origin"), "target", r.Path("copy"))
}

func (r repositories) reaches(content string, pairs ...any) {
	r.t.Helper()
	r.Converge("git.latest", r.arguments(pairs...)...)
	assert.Equal(r.t, content, r.Read("copy/f"))
}

func (r repositories) refuses(message string, pairs ...any) {
	r.t.Helper()
	_, err := r.Try("git.latest", r.arguments(pairs...)...)
	assert.ErrorContains(r.t, err, message)
}

func TestCloneAndFollow(t *testing.T) {
	r := newRepositories(t)
	_, err := r.Look("git.latest", r.arguments()...)
	require.NoError(t, err)
	require.NoDirExists(t, r.Path("copy"))
	r.reaches("one")
	assert.Equal(t, "origin/trunk", r.git("copy", "rev-parse", "--abbrev-ref", "trunk@{upstream}"))
	r.commit("origin", "two")
	r.reaches("two")
}

func TestTagsCommitsAndBranches(t *testing.T) {
	r := newRepositories(t)
	r.git("origin", "tag", "-am", "first", "v1")
	second := r.commit("origin", "two")
	r.commit("origin", "three")
	r.reaches("one", "rev", "v1")
	r.reaches("two", "rev", second[:10])
	r.reaches("three", "rev", "trunk", "branch", "live")
	assert.Equal(t, "live", r.git("copy", "branch", "--show-current"))
	r.refuses("not a fast-forward", "rev", second)
	r.refuses(`no branch or tag "nope"`, "rev", "nope")
	r.refuses("starts with a dash", "rev", "--help")
}

func TestLocalWorkIsLostOnlyByForce(t *testing.T) {
	r := newRepositories(t)
	r.Write("copy/other", "")
	r.refuses("force_clone")
	r.reaches("one", "force_clone", true)

	r.Write("copy/f", "edited")
	changes, err := r.Try("git.latest", r.arguments("force_reset", "remote-changes")...)
	require.NoError(t, err)
	assert.Zero(t, changes.Len())
	r.commit("origin", "two")
	r.refuses("uncommitted changes")
	r.commit("copy", "mine")
	r.refuses("not a fast-forward")
	assert.Equal(t, "mine", r.Read("copy/f"))
	r.reaches("two", "force_reset", "remote-changes")
	r.Write("copy/f", "edited")
	r.reaches("two", "force_reset", true)
}

func TestAShallowCopyFollows(t *testing.T) {
	r := newRepositories(t)
	r.commit("origin", "two")
	r.reaches("two", "depth", 1)
	assert.Equal(t, "1", r.git("copy", "rev-list", "--count", "HEAD"))
	r.commit("origin", "three")
	r.reaches("three", "depth", 1)
}

func TestAnEmptyRevisionIsNotHead(t *testing.T) {
	r := newRepositories(t)
	_, err := r.Look("git.latest", r.arguments("rev", nil)...)
	assert.ErrorContains(t, err, `"rev" is empty`)
}
