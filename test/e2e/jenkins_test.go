package e2e

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/test/harness"
)

// jenkins asks and judges by the rules of Jenkins' SaltStack plugin, with the gaps that those have.
type jenkins struct {
	t       *testing.T
	web     harness.Web
	session string
}

func logInAsJenkins(t *testing.T, web harness.Web, name, password string) jenkins {
	t.Helper()
	body, err := json.Marshal(map[string]string{"username": name, "password": password, "eauth": "pam"})
	require.NoError(t, err)
	answer := web.As("").Post("/login", string(body), "Accept: application/json").Is(200)
	require.NotEmpty(t, answer.Header.Get("Server"))
	require.NotContains(t, answer.Header.Get("Server"), "TornadoServer")
	var login struct{ Return []struct{ Token string } }
	answer.Decode(&login)
	return jenkins{t, web.As(""), "X-Auth-Token: " + login.Return[0].Token}
}

func (j jenkins) post(path, body string) harness.Answer { return j.web.Post(path, body, j.session) }
func (j jenkins) get(path string) harness.Answer        { return j.web.Get(path, j.session) }

// list returns the list under a key of an answer, with its dicts in their order.
func (j jenkins) list(answer harness.Answer, key string) []any {
	j.t.Helper()
	parsed, err := value.ParseJSON([]byte(answer.Body))
	require.NoError(j.t, err)
	items, _ := value.Items(parsed.(*value.Dict).At(key))
	require.NotEmpty(j.t, items, answer.Body)
	return items
}

// passes is a build that sends one command, and waits for its answer.
func (j jenkins) passes(command string) bool {
	j.t.Helper()
	return jenkinsPasses(j.list(j.post("/", command).Is(200), "return"))
}

func (j jenkins) start(command string) (job string) {
	j.t.Helper()
	return value.Str(j.list(j.post("/minions", command).Is(202), "return")[0].(*value.Dict).At("jid"))
}

// poll returns a job's results so far, and how many it should have.
func (j jenkins) poll(job string) (results *value.Dict, nodes int) {
	j.t.Helper()
	info := j.list(j.get("/jobs/"+job).Is(200), "info")[0].(*value.Dict)
	return info.At("Result").(*value.Dict), len(value.Texts(info.At("Minions")))
}

// passesPolling is a build with "wait for completion". One that has seen only some of the results passes, whatever comes.
func (j jenkins) passesPolling(job string) bool {
	j.t.Helper()
	var results *value.Dict
	var sawSome bool
	harness.Await(j.t, "a result for each node", func() bool {
		var nodes int
		results, nodes = j.poll(job)
		sawSome = sawSome || results.Len() > 0 && results.Len() < nodes
		return results.Len() == nodes
	})
	return sawSome || jenkinsPasses([]any{results})
}

var jenkinsKnows = regexp.MustCompile(strings.Join([]string{
	`/bin/sh: 1: \w+: not found`, `Rendering SLS '[\w:.-]*' failed`, `ERROR: Specified`, ` is not available\.`,
	`The minion function caused an exception`, `No matching sls found for `,
}, "|"))

func jenkinsPasses(entries []any) bool {
	first, _ := value.JSON(entries[0])
	if dict, _ := entries[0].(*value.Dict); dict.Has("Error") || bytes.Contains(first, []byte("TypeError")) {
		return false
	}
	for _, entry := range entries {
		text, _ := value.JSON(entry)
		if dict, isDict := entry.(*value.Dict); isDict && (jenkinsKnows.Match(text) || !holdsNoFailure(dict)) {
			return false
		}
	}
	return true
}

// holdsNoFailure looks only into dicts, and no further in one than a member whose result is null.
func holdsNoFailure(dict *value.Dict) bool {
	for _, member := range dict.All() {
		inner, isDict := member.(*value.Dict)
		switch {
		case !isDict:
		case inner.Has("retcode") && inner.At("retcode") != 0:
			return false
		case inner.Has("result") && inner.At("result") == nil:
			return true
		case inner.At("result") == false, inner.At("success") == false, !holdsNoFailure(inner):
			return false
		}
	}
	return true
}
