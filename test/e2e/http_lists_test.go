package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestHTTPListsAndActions(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, pageFleetTree+pageTree)
	deploy := web.As(httpOperator(f, "deploy", "--target", "web", "--state", "motd"))
	allowed := func(as harness.Web, query string) []string {
		var actions struct{ Allowed []string }
		as.Get("/api/v1/actions?" + query).Is(200).Decode(&actions)
		return actions.Allowed
	}
	const apply = `{"target": "web", "function": "state.apply", "args": ["motd"]}`
	admins, own := finishedJob(web, apply), finishedJob(deploy, apply)
	test := finishedJob(web, `{"target": "*", "function": "state.apply", "kwargs": {"test": true}}`)

	t.Run("the documents are those of orchctl", func(t *testing.T) {
		assert.JSONEq(t, f.JSON("keys", "list").Exits(0).Stdout, web.Get("/api/v1/keys").Is(200).Body)
		assert.JSONEq(t, f.JSON("drift").Exits(1).Stdout, web.Get("/api/v1/drift").Is(200).Body)
		assert.JSONEq(t, `{"warnings": [], "migrations": `+f.JSON("migrations", "list").Exits(0).Stdout+"}", web.Get("/api/v1/migrations").Is(200).Body)
		var printed, sent []map[string]any
		f.JSON("audit").Exits(0).Decode(&printed)
		web.Get("/api/v1/audit").Is(200).Decode(&sent)
		slices.Reverse(sent)
		assert.Equal(t, printed, sent)
	})

	t.Run("a search finds only what the operator is shown", func(t *testing.T) {
		found := func(as harness.Web, query string) (ids []string) {
			var jobs []struct{ Job string }
			as.Get("/api/v1/jobs?" + query).Is(200).Decode(&jobs)
			for _, job := range jobs {
				ids = append(ids, job.Job)
			}
			return ids
		}
		assert.Equal(t, []string{own, admins}, found(web, "search=MOTD+web"))
		assert.Equal(t, []string{own}, found(deploy, "search=motd"))
		assert.Equal(t, []string{own, admins}, found(deploy, "search=apply&before="+test))
		web.Get("/api/v1/jobs?before=NONE").Is(404)
		assert.Contains(t, web.Get(fmt.Sprintf("/api/v1/jobs?search=%0257d", 0)).Is(400).Text("error"), "256 bytes")
	})

	t.Run("actions follow the rules and the state", func(t *testing.T) {
		assert.Equal(t, []string{"test_states"}, allowed(deploy, ""))
		assert.Equal(t, []string{"undo"}, allowed(deploy, "job="+own))
		assert.Empty(t, allowed(deploy, "job="+admins))
		assert.Empty(t, allowed(web, "job="+test))
		assert.Empty(t, allowed(deploy, "review="+test))
		assert.Equal(t, []string{"apply"}, allowed(web, "review="+test))
		assert.Empty(t, allowed(deploy, "node=db1"))
		assert.Empty(t, allowed(deploy, "target=db1"))
		assert.Empty(t, allowed(web, "run=NONE"))
		web.Get("/api/v1/actions?job=A&run=B").Is(400)
		deploy.Get("/api/v1/audit").Is(403)
	})

	t.Run("a run whose failed node another has taken can go on only without it", func(t *testing.T) {
		f.WriteFile("broken-w1", "")
		failed := web.Post("/api/v1/runs", `{"plan": "check"}`).Is(202).Text("run")
		web.Get("/api/v1/runs/" + failed + "?wait=true").Is(200)
		assert.Equal(t, []string{"abort", "resume", "skip"}, allowed(web, "run="+failed))
		assert.Empty(t, allowed(deploy, "run="+failed))
		awaitApproval(t, web, web.Post("/api/v1/runs", `{"plan": "roll", "limit": "w1"}`).Is(202).Text("run"))
		assert.Equal(t, []string{"abort", "skip"}, allowed(web, "run="+failed))
		web.Post("/api/v1/runs/"+failed+"/resume", "").Is(409)
		web.Post("/api/v1/runs/"+failed+"/resume", `{"skip": ["w1"]}`).Is(200)
	})

	t.Run("a key is decided on only as it was listed", func(t *testing.T) {
		f.Minion("new1").Launch()
		var waiting []struct {
			Key string `json:"key"`
		}
		harness.Await(t, "the key", func() bool {
			web.Get("/api/v1/keys?waiting=true").Is(200).Decode(&waiting)
			return len(waiting) == 1
		})
		listed, err := json.Marshal(waiting[0])
		require.NoError(t, err)
		deploy.Post("/api/v1/keys/new1/accept", string(listed)).Is(403)
		web.Post("/api/v1/keys/new1/accept", `{"key": "another"}`).Is(409)
		assert.Equal(t, "accepted", web.Post("/api/v1/keys/new1/accept", string(listed)).Is(200).Text("state"))
		web.Post("/api/v1/keys/new1/reject", string(listed)).Is(409)
	})
}
