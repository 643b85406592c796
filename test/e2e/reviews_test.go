package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const reviewTree = `
-- pillar/top.sls --
base: {'*': [app]}
-- pillar/app.sls --
port: 80
tokens: {usual: !secret usual-horse, other: !secret other-horse}
-- states/app.sls --
config:
  file.managed:
    - name: @DIR@/{{ grains.id }}.conf
    - contents: |
        name {{ grains.id }}
        port {{ pillar.port }}
reload:
  cmd.run: [name: 'echo {{ grains.id }} >> @DIR@/reloads', onchanges: [file: config]]
-- states/token.sls --
@DIR@/{{ grains.id }}.token:
  file.managed: [contents_pillar: 'tokens:{{ grains.get("token", "usual") }}']
-- states/follow.sls --
make: {cmd.run: [name: 'touch @DIR@/made', creates: @DIR@/once]}
asked: {cmd.run: [name: 'touch @DIR@/asked', stateful: [test_name: echo changed=no]]}
@DIR@/made: file.absent
-- states/orch/deploy.sls --
roll: {orch.rolling: [tgt: 'w*', sls: orch.turn, batch: 1, max_failures: 2]}
-- states/orch/turn.sls --
note: {salt.function: [name: cmd.run, arg: ['echo {{ node }} {{ grains.get("word", "plain") }} >> @DIR@/turns']]}
prepare: {salt.function: [name: cmd.run, arg: ['echo prepared > @DIR@/{{ node }}.conf']]}
app: {salt.state: [sls: app]}
`

type reviewGroup struct {
	Nodes         []string
	Name, Status  string
	Changes       map[string]any
	Unpredictable bool
	DiffersUnseen bool `json:"differs_unseen"`
}

type reviewDocument struct {
	Review, Status, Applied string
	ApprovedBy              []string `json:"approved_by"`
	Groups                  []reviewGroup
}

func reviewOf(result harness.Result) (review reviewDocument) {
	result.Exits(0).Decode(&review)
	return review
}

// configure gives the nodes of reviewTree an old configuration, and forgets what was done to them.
func configure(t *testing.T, f *harness.Fleet, ids ...string) {
	for _, id := range ids {
		f.WriteFile(id+".conf", "name "+id+"\nport 79\n")
	}
	require.NoError(t, os.RemoveAll(f.Path("reloads")))
	require.NoError(t, os.RemoveAll(f.Path("turns")))
}

func sortedLines(f *harness.Fleet, name string) []string {
	return slices.Sorted(slices.Values(strings.FieldsFunc(f.Read(name), func(r rune) bool { return r == '\n' })))
}

func TestReviews(t *testing.T) {
	t.Parallel()
	f := harness.New(t, reviewTree, "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1", "w2", "w3")
	for _, part := range []struct {
		name  string
		check func(*testing.T, *harness.Fleet)
	}{
		{"groups", checkGroups},
		{"the reviewed tree is applied once", checkAppliedOnce},
		{"a node that differs changes nothing", checkLookingAgain},
		{"secrets", checkReviewedSecrets},
		{"what an earlier state makes necessary", checkFollowOns},
		{"a run", checkReviewedRun},
		{"before a drain", checkLookBeforeDrain},
		{"nodes that the test did not take", checkUntestedNodes},
		{"a second operator", checkApproval},
		{"what an approver sees", checkArgumentsShown},
		{"no other road", checkNoOtherRoad},
		{"no reaction", checkNoReaction},
		{"a restart", checkReviewsAfterRestart},
		{"refusals", checkReviewRefusals},
	} {
		f.Write(reviewTree)
		configure(t, f, "w1", "w2", "w3")
		t.Run(part.name, func(t *testing.T) { part.check(t, f) })
	}
}

func checkGroups(t *testing.T, f *harness.Fleet) {
	f.WriteFile("w2.conf", "name w2\nport 1\n")
	text := f.Ctl("apply", "*", "app", "--test").Exits(0).Stdout
	assert.Regexp(t, `(?s)^On w2:.*-port 1\n.*On w1, w3:.* name <id>\n.*On w1, w2, w3:.*cannot be predicted.*apply --reviewed`, text)
	assert.Equal(t, 1, strings.Count(text, "-port 79"))

	review := reviewOf(f.JSON("apply", "*", "app", "--test"))
	require.Len(t, review.Groups, 3)
	assert.Equal(t, []string{"w2"}, review.Groups[0].Nodes)
	assert.Equal(t, f.Path("<id>.conf"), review.Groups[1].Name)
	assert.Equal(t, []bool{false, true}, []bool{review.Groups[1].Unpredictable, review.Groups[2].Unpredictable})
	assert.Equal(t, review.Groups, reviewOf(f.JSON("reviews", "show", review.Review)).Groups)
	web := f.Web()
	for _, path := range []string{"/api/v1/jobs/", "/api/v1/reviews/"} {
		var served reviewDocument
		web.Get(path + review.Review).Is(http.StatusOK).Decode(&served)
		assert.Equal(t, review.Groups, served.Groups, path)
	}
}

func checkAppliedOnce(t *testing.T, f *harness.Fleet) {
	id := reviewOf(f.JSON("apply", "w* and not w3", "app", "--test", "--pillar", "port=81")).Review
	f.WriteFile("states/app.sls", "broken: [\n")
	f.WriteFile("pillar/app.sls", "broken: [\n")
	first, second := f.StartCtl("apply", "--reviewed", id), f.StartCtl("apply", "--reviewed", strings.ToLower(id))
	results := []harness.Result{first.Wait(), second.Wait()}
	assert.ElementsMatch(t, []int{0, 2}, []int{results[0].Status, results[1].Status})
	assert.Contains(t, results[0].Stderr+results[1].Stderr, "has already been applied, by admin")
	assert.Equal(t, "name w2\nport 81\n", f.Read("w2.conf"))
	assert.Equal(t, []string{"w1", "w2"}, sortedLines(f, "reloads"))
}

func checkLookingAgain(t *testing.T, f *harness.Fleet) {
	f.WriteFile("w3.conf", "name w3\nport 80\n")
	id := reviewOf(f.JSON("apply", "*", "app", "--test")).Review
	f.WriteFile("w1.conf", "name w1\nport 80\n")
	f.WriteFile("w2.conf", "name w2\nport 79\nhotfix\n")
	f.WriteFile("w3.conf", "name w3\nport 3\n")
	job := f.JSON("apply", "--reviewed", id).Exits(1).Job()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "failed", "w3": "failed"}, job.Nodes.Statuses(), "less than was reviewed is fine")
	assert.Regexp(t, `(?s)config: the review showed another change.*-hotfix`, fmt.Sprint(job.Nodes["w2"].Return))
	assert.Contains(t, fmt.Sprint(job.Nodes["w3"].Return), "cmd.run reload: the review showed no change")
	assert.Contains(t, f.Read("w2.conf"), "hotfix")
	assert.Empty(t, f.Read("reloads"))
}

func checkReviewedSecrets(t *testing.T, f *harness.Fleet) {
	f.Ctl("exec", "w3", "grains.setval", "token", "other").Exits(0)
	f.WriteFile("w1.token", "old-horse\n")
	f.WriteFile("w2.token", "old-horse\n")
	f.WriteFile("w3.token", "old-horse\n")
	tested := f.JSON("apply", "*", "token", "--test")
	review := reviewOf(tested)
	require.Len(t, review.Groups, 2)
	assert.Equal(t, []string{"w3"}, review.Groups[0].Nodes)
	assert.True(t, review.Groups[0].DiffersUnseen)

	f.Ctl("exec", "w1", "grains.setval", "token", "other").Exits(0)
	f.WriteFile("w2.token", "new-horse\n")
	applied := f.JSON("apply", "--reviewed", review.Review).Exits(1)
	assert.Equal(t, map[string]string{"w1": "failed", "w2": "failed", "w3": "ok"}, applied.Job().Nodes.Statuses())
	assert.Equal(t, "old-horse\nnew-horse\nother-horse\n", f.Read("w1.token")+f.Read("w2.token")+f.Read("w3.token"))
	assert.NotContains(t, tested.Stdout+applied.Stdout+f.Ctl("reviews", "show", review.Review).Exits(0).Stdout, "horse")
}

func checkFollowOns(t *testing.T, f *harness.Fleet) {
	id := reviewOf(f.JSON("apply", "w1", "follow", "--test")).Review
	assert.Regexp(t, `(?s)it did not remove .*made, since the review did not show that.*1 failed`, f.Ctl("apply", "--reviewed", id).Exits(1).Stdout)
	assert.FileExists(t, f.Path("made"))
	assert.NoFileExists(t, f.Path("asked"))

	f.Ctl("apply", "--reviewed", reviewOf(f.JSON("apply", "w1", "follow", "--test")).Review).Exits(0)
	assert.NoFileExists(t, f.Path("made"))
}

func checkReviewedRun(t *testing.T, f *harness.Fleet) {
	review := reviewOf(f.JSON("run", "deploy", "--test"))
	require.Len(t, review.Groups, 2)
	assert.Equal(t, []string{"w1", "w2", "w3"}, review.Groups[0].Nodes)
	assert.Contains(t, f.Ctl("apply", "--reviewed", review.Review).Exits(2).Stderr, "orchctl run --reviewed")
	assert.Contains(t, f.Ctl("run", "--reviewed", review.Review, "--limit", "w1").Exits(2).Stderr, "leave out --limit")

	f.Ctl("exec", "w1", "grains.setval", "word", "odd").Exits(0)
	assert.Contains(t, f.Ctl("run", "--reviewed", review.Review).Exits(2).Stderr, "take other steps in orch.turn on w1")
	f.Ctl("exec", "w1", "grains.setval", "word", "plain").Exits(0)

	f.WriteFile("states/orch/turn.sls", "broken: [\n")
	f.WriteFile("w2.conf", "hotfix\n")
	f.Join("pool", "w4")
	first, second := f.StartCtl("-o", "json", "run", "--reviewed", review.Review), f.StartCtl("-o", "json", "run", "--reviewed", review.Review)
	ran, refused := first.Wait(), second.Wait()
	if ran.Status == 2 {
		ran, refused = refused, ran
	}
	assert.Contains(t, refused.Exits(2).Stderr, "has already been applied")
	run := ran.Exits(1).Run()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "failed", "w3": "ok"}, run.Step("roll").Nodes.Statuses())
	assert.Contains(t, run.Step("roll").Nodes["w2"].Comment, "-hotfix")
	assert.Equal(t, []string{"w1 plain", "w3 plain"}, sortedLines(f, "turns"))
	assert.Equal(t, "name w1\nport 80\n", f.Read("w1.conf"), "a later step follows from what an earlier one did")

	configure(t, f, "w2")
	f.Ctl("runs", "resume", run.Run, "--watch").Exits(0)
	assert.Equal(t, []string{"w2 plain"}, sortedLines(f, "turns"), "a resume keeps the tree of the review")
	f.Ctl("keys", "delete", "w4").Exits(0)
}

func checkLookBeforeDrain(t *testing.T, f *harness.Fleet) {
	f.Write(`
-- states/orch/drained.sls --
drain: {kube.drain: [tgt: w1]}
app: {salt.state: [tgt: w1, sls: app]}
`)
	id := reviewOf(f.JSON("run", "drained", "--test")).Review
	f.WriteFile("w1.conf", "hotfix\n")
	web := f.Web()
	web.Post("/api/v1/reviews/"+id+"/apply", `{"batch": 1}`).Is(http.StatusBadRequest)
	run := web.Post("/api/v1/reviews/"+id+"/apply", "").Is(http.StatusAccepted).Text("run")
	assert.Contains(t, f.JSON("runs", "watch", run).Exits(1).Run().Step("drain").Nodes["w1"].Comment, "-hotfix")
}

func checkUntestedNodes(t *testing.T, f *harness.Fleet) {
	f.Minions["w3"].Stop()
	f.AwaitConnected(false, "w3")
	id := reviewOf(f.JSON("run", "deploy", "--test", "--skip-unreachable")).Review
	f.Minions["w3"].Start()
	f.AwaitConnected(true, "w3")
	run := f.JSON("run", "--reviewed", id).Exits(0).Run()
	assert.Equal(t, map[string]string{"w1": "ok", "w2": "ok", "w3": "skipped"}, run.Step("roll").Nodes.Statuses())
	assert.Equal(t, []string{"w1 plain", "w2 plain"}, sortedLines(f, "turns"))

	f.Write(`
-- states/orch/late.sls --
first: {salt.function: [tgt: w1, name: test.ping]}
wait: orch.approve
roll: {orch.rolling: [tgt: 'G@late:yes', sls: orch.elsewhere, max_failures: 1]}
drain: {kube.drain: [tgt: 'G@late:yes']}
-- states/orch/elsewhere.sls --
note: {salt.function: [tgt: w1, name: cmd.run, arg: ['touch @DIR@/elsewhere']]}
`)
	late := detachRun(f, "--reviewed", reviewOf(f.JSON("run", "late", "--test")).Review)
	f.Ctl("exec", "w2", "grains.setval", "late", "'yes'").Exits(0)
	harness.Await(t, "the gate", func() bool { return f.Ctl("runs", "approve", late).Status == 0 })
	run = f.JSON("runs", "watch", late).Exits(1).Run()
	for _, step := range []string{"roll", "drain"} {
		assert.Contains(t, run.Step(step).Nodes["w2"].Comment, "the review did not name it", step)
	}
	assert.NoFileExists(t, f.Path("elsewhere"))
}

func checkArgumentsShown(t *testing.T, f *harness.Fleet) {
	f.Write(`
-- states/orch/say.sls --
say: {salt.function: [tgt: w1, name: cmd.run, arg: ['echo {{ pillar.word }} {{ pillar.tokens.usual }}'], kwarg: {runas: nobody}]}
`)
	dora := addOperator(t, f, "dora", "--admin", "--needs-review")
	pillar := []string{"--test", "--pillar", "word=hello", "--pillar", "a:b=!secret typed-horse"}
	plan, states := append([]string{"-o", "json", "run", "say"}, pillar...), append([]string{"-o", "json", "apply", "w1", "app"}, pillar...)
	show := func(tested harness.Result) string {
		return f.Ctl("reviews", "show", reviewOf(tested).Review).Exits(0).Stdout
	}
	ofPlan, ofStates := show(dora.ctl(plan...)), show(dora.ctl(states...))
	assert.Contains(t, ofPlan, "run cmd.run 'echo hello **********' runas='nobody'")
	for _, shown := range []string{ofPlan, ofStates} {
		assert.Contains(t, shown, "the pillar word='hello', a:b='**********'.")
		assert.NotContains(t, shown, "horse")
	}
	assert.Contains(t, show(f.Ctl(states...)), "the pillar word, a:b.", "nobody has to approve this one")
}

func checkApproval(t *testing.T, f *harness.Fleet) {
	rule := []string{"--target", "w*", "--state", "app", "--plan", "deploy", "--needs-review"}
	ann, bob := addOperator(t, f, "ann", rule...), addOperator(t, f, "bob", rule...)
	eve := addOperator(t, f, "eve", "--target", "w1", "--state", "app")
	id := reviewOf(ann.ctl("-o", "json", "apply", "*", "app", "--test")).Review
	ann.isRefused("until another operator", "apply", "--reviewed", id)
	ann.isRefused("its own review", "reviews", "approve", id)
	eve.isRefused("could not have made", "reviews", "approve", id)
	eve.isRefused("could not have made", "reviews", "show", id)
	eve.isRefused("apply app on w2", "apply", "--reviewed", id)
	assert.Contains(t, bob.ctl("reviews", "show", id).Exits(0).Stdout, "+port 80")
	bob.ctl("reviews", "approve", id).Exits(0)
	bob.isRefused("until another operator", "apply", "--reviewed", id)

	f.Ctl("operators", "set", "bob", "--target", "w*", "--state", "app", "--plan", "deploy").Exits(0)
	bob.isRefused("needs a review", "apply", "*", "app")
	ann.isRefused("until another operator", "apply", "--reviewed", id)
	web := f.Web()
	bobs, anns := web.As(strings.TrimSpace(bob.ctl("http", "token").Stdout)), web.As(strings.TrimSpace(ann.ctl("http", "token").Stdout))
	assert.Equal(t, "approved", bobs.Post("/api/v1/reviews/"+id+"/approve", "").Is(http.StatusOK).Text("status"))
	job := anns.Post("/api/v1/reviews/"+id+"/apply", "", "Idempotency-Key: k").Is(http.StatusAccepted).Text("job")
	assert.Equal(t, job, anns.Post("/api/v1/reviews/"+id+"/apply", "", "Idempotency-Key: k").Is(http.StatusAccepted).Text("job"))
	anns.Post("/api/v1/reviews/"+id+"/apply", "").Is(http.StatusConflict)
	assert.Contains(t, anns.Get("/api/v1/jobs/"+job+"?wait=true").Is(http.StatusOK).Body, `"ok":true`)
	var listed []reviewDocument
	bobs.Get("/api/v1/reviews?last=1").Is(http.StatusOK).Decode(&listed)
	assert.Equal(t, []reviewDocument{{Review: id, Status: "applied", Applied: job, ApprovedBy: []string{"bob"}}}, listed)

	plan := reviewOf(ann.ctl("-o", "json", "run", "deploy", "--test")).Review
	ann.isRefused("until another operator", "run", "--reviewed", plan)
	bob.ctl("reviews", "approve", plan).Exits(0)
	ann.ctl("run", "--reviewed", plan).Exits(0)
	var started []string
	for _, entry := range auditLog(f, "--operator", "ann") {
		if entry.Started != "" {
			started = append(started, entry.Request)
		}
	}
	assert.Subset(t, started, []string{"review " + id + " by ann, approved by bob: state.apply on *", "review " + plan + " by ann, approved by bob: orch.deploy"})
}

func checkNoOtherRoad(t *testing.T, f *harness.Fleet) {
	f.Write(`
-- states/orch/fails.sls --
fails: {salt.function: [tgt: w1, name: test.false]}
`)
	failed := f.JSON("run", "fails").Exits(1).Run().Run
	done := f.JSON("apply", "w2", "token").Exits(0).Job().Job
	root := addOperator(t, f, "root", "--admin", "--needs-review")
	touch := "touch " + f.Path("touched")
	for _, args := range [][]string{
		{"apply", "*", "app"}, {"run", "deploy"}, {"runs", "resume", failed}, {"runs", "abort", failed}, {"jobs", "undo", done},
		{"exec", "w1", "cmd.run", touch, "test=True"}, {"exec", "w1", "state.apply", "app", "test='False'"},
		{"exec", "w1", "state.apply", "app", "False", "test=True"},
		{"exec", "w1", "state.single", "test.nop", "x", "unless=" + touch, "test=True"},
		{"exec", "w1", "event.send", "deploy"}, {"exec", "w1", "file.read", f.Path("master/admin.key")},
		{"operators", "add", "twin", "--admin", "--file", f.Path("twin.yaml")}, {"operators", "set", "ann", "--admin"},
		{"token", "create", "--role", "pool"}, {"nodes", "set", "w1", "--role", "master"}, {"keys", "delete", "w1"},
	} {
		root.isRefused("needs a review", args...)
	}
	root.ctl("exec", "w1", "test.ping").Exits(0)
	token := strings.TrimSpace(root.ctl("http", "token").Exits(0).Stdout)
	web := f.Web().As(token)
	web.Post("/api/v1/jobs", fmt.Sprintf(`{"target": "w1", "function": "cmd.run", "args": [%q]}`, touch)).Is(http.StatusForbidden)
	salt := web.Post("/", fmt.Sprintf(`{"client": "local", "tgt": "w1", "fun": "cmd.run", "arg": [%q]}`, touch), "X-Auth-Token: "+token)
	assert.Contains(t, salt.Body, "needs a review")
	assert.NoFileExists(t, f.Path("touched"))
	assert.Empty(t, f.Read("reloads"))
}

func checkNoReaction(t *testing.T, f *harness.Fleet) {
	f.Write(`
-- states/_events/reactor.yaml --
reactor:
  - 'salt/job/*/ret/w1': [salt://reactor/note.sls]
-- states/reactor/note.sls --
note: {local.cmd.run: [tgt: w2, arg: ['echo {{ data.fun }} >> @DIR@/reacted']]}
`)
	defer func() { require.NoError(t, os.RemoveAll(f.Path("states/_events"))) }()
	carl := addOperator(t, f, "carl", "--target", "w1", "--state", "app", "--needs-review")
	carl.ctl("exec", "w1", "test.ping").Exits(0)
	id := reviewOf(carl.ctl("-o", "json", "apply", "w1", "app", "--test")).Review
	f.Ctl("exec", "w1", "test.true").Exits(0)
	awaitLines(t, f, "reacted", 1)
	assert.Equal(t, "test.true\n", f.Read("reacted"))
	assert.Len(t, storedEvents(t, f, "orch/review/"+id+"/waiting"), 1)
}

func checkReviewsAfterRestart(t *testing.T, f *harness.Fleet) {
	applied := reviewOf(f.JSON("apply", "w1", "app", "--test")).Review
	f.Ctl("apply", "--reviewed", applied).Exits(0)
	open := reviewOf(f.JSON("apply", "w2", "app", "--test")).Review
	passCheckpoint(f, "w3")
	f.WriteFile("pillar/app.sls", "port: 1\n")
	f.Master.Kill()
	f.StartMaster()
	f.AwaitConnected(true, "w1", "w2", "w3")
	assert.Contains(t, f.Ctl("apply", "--reviewed", applied).Exits(2).Stderr, "already been applied")
	f.Ctl("apply", "--reviewed", open, "--confirm", "1m").Exits(0)
	assert.Equal(t, "name w2\nport 80\n", f.Read("w2.conf"))
}

func checkReviewRefusals(t *testing.T, f *harness.Fleet) {
	refusal := func(args ...string) string {
		return f.Ctl(append([]string{"apply", "--reviewed"}, args...)...).Exits(2).Stderr
	}
	f.WriteFile("states/bad.sls", "bad: test.fail_without_changes\n")
	failed := f.JSON("apply", "*", "bad", "--test").Exits(1).Job().Job
	assert.Contains(t, refusal(failed), "has the status failed on w")
	f.Ctl("reviews", "approve", failed).Exits(2)
	assert.Contains(t, refusal(f.JSON("exec", "w1", "test.ping").Job().Job), "there is no review")
	assert.Contains(t, refusal(""), "is empty")

	id := reviewOf(f.JSON("apply", "*", "app", "--test")).Review
	assert.Contains(t, refusal(id, "w1", "--test"), "leave out w1 --test")
	f.Ctl("keys", "delete", "w3").Exits(0)
	assert.Contains(t, refusal(id), "the node w3 has been deleted")
	assert.Empty(t, f.Read("reloads"))
}

func TestAReviewedUpdateRunsAsItWasTested(t *testing.T) {
	f := fleetAtV1(t, "", "m1", "w1")
	tooEarly := reviewOf(f.JSON("run", "update", "--test", "--pillar", "update:restart=auto")).Review
	f.WriteFile("nodes/w1/conf/grains", "release: v1\nboot_id: first\nreboot_required: true\n")
	f.Ctl("exec", "w1", "grains.items").Exits(0)
	assert.Contains(t, f.Ctl("run", "--reviewed", tooEarly).Exits(2).Stderr, "did not show: reboot w1")

	id := reviewOf(f.JSON("run", "update", "--test", "--pillar", "update:restart=auto")).Review
	f.WriteFile("pillar/release.sls", "release: v3\nreleases: {v1: {}, v2: {}, v3: {}}\n")
	f.Ctl("run", "--reviewed", id).Exits(0)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2"}, runLog(f))
	assert.Equal(t, "w1\n", f.Read("reboots"))
}

func TestAMinionOfTheReleaseAppliesNoReview(t *testing.T) {
	released := filepath.Join(releasedPrograms(t), "orch-minion")
	t.Parallel()
	f := harness.New(t, reviewTree)
	f.Join("pool", "w1")
	before := reviewOf(f.JSON("apply", "w1", "app", "--test")).Review
	w1 := f.Minions["w1"]
	w1.Stop()
	w1.Program = released
	w1.Start()
	assert.Contains(t, f.Ctl("apply", "--reviewed", before).Exits(1).Stdout, "reviewed.state.apply")

	review := reviewOf(f.JSON("apply", "w1", "app", "--test"))
	assert.Len(t, review.Groups, 2)
	assert.Contains(t, f.Ctl("apply", "--reviewed", review.Review).Exits(2).Stderr, "the minion of w1 is too old")
	assert.NoFileExists(t, f.Path("w1.conf"))
}
