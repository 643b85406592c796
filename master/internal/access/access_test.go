package access

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/proto"
)

func grantOf(rules ...*proto.Rule) Grant {
	return Grant{Operator: &proto.Operator{Name: "ann", Rules: rules, SinceMs: 100}, Parse: func(text string) (*target.Expr, error) { return target.Parse(text, nil) }}
}

func nodes(ids ...string) (all []*fleet.Node) {
	for _, id := range ids {
		all = append(all, &fleet.Node{Key: &proto.Key{Id: id}, Grains: value.NewDict()})
	}
	return all
}

func callOf(t *testing.T, words ...string) *proto.Call {
	t.Helper()
	positional, keywords, err := saltyaml.ParseArgs(words[1:])
	require.NoError(t, err)
	call, err := wire.NewCall(words[0], positional, keywords)
	require.NoError(t, err)
	return call
}

func TestARuleWithStatesAllowsNoOthersHoweverTheyAreAskedFor(t *testing.T) {
	grant := grantOf(&proto.Rule{Target: "*", States: []string{"shop", "shop/*"}, Functions: []string{"s*"}})
	for _, words := range [][]string{
		{"state.apply", "shop"}, {"state.sls", "shop/db, shop.web"}, {"state.apply", "mods=shop", "test=true"}, {"service.restart", "x"}, {"test.ping"},
	} {
		assert.NoError(t, grant.Job(callOf(t, words...), nodes("w1")), words)
	}
	for _, words := range [][]string{
		{"state.apply"}, {"state.apply", ""}, {"state.apply", ","}, {"state.apply", "[]"}, {"state.apply", "mods=None"}, {"state.highstate"}, {"state.highstate", "shop"},
		{"state.apply", "shop,other"}, {"state.apply", "[shop, other]"}, {"state.apply", "shop", "mods=other"}, {"state.apply", "shop/../other"},
		{"state.apply", "shop.*"}, {"state.apply", "shop", "pillar={a: 1}"}, {"state.apply", "shop", "true", "{a: 1}"}, {"state.apply", "shop", "exclude=shop.guard"},
		{"state.single", "cmd.run", "id"}, {"state.sls_id", "x", "shop"}, {"state.show_sls", "shop"}, {"cmd.run", "id"}, {"pillar.items"},
	} {
		assert.ErrorContains(t, grant.Job(callOf(t, words...), nodes("w1")), "ann is not allowed to", words)
	}
}

func TestRulesAreNotMixed(t *testing.T) {
	grant := grantOf(&proto.Rule{Target: "w*", Functions: []string{"cmd.run"}}, &proto.Rule{Target: "db*", States: []string{"highstate"}, Overrides: true},
		&proto.Rule{Target: "not N@gone", Functions: []string{"*"}})
	assert.NoError(t, grant.Job(callOf(t, "test.ping"), nodes("w1", "db1")))
	assert.NoError(t, grant.Job(callOf(t, "state.apply", "pillar={a: 1}"), nodes("db1")))
	assert.ErrorContains(t, grant.Job(callOf(t, "cmd.run", "id"), nodes("w1", "db1", "db2")), "run cmd.run on db1 and 1 more")
	assert.ErrorContains(t, grant.Job(callOf(t, "state.apply"), nodes("w1")), "apply highstate on w1")
	assert.Error(t, grant.Job(callOf(t, "state.apply", "highstate"), nodes("db1")), "an SLS of that name is not the highstate")
}

func TestWithoutAReviewAFunctionReadsOnlyWhereARuleNamesIt(t *testing.T) {
	grant := grantOf(&proto.Rule{Target: "dev*", Functions: []string{"file.read"}}, &proto.Rule{Target: "db*", Functions: []string{"*"}})
	read := callOf(t, "file.read", "/etc/shadow")
	assert.NoError(t, grant.Job(read, nodes("db1")))
	grant.NeedsReview = new(true)
	assert.NoError(t, grant.Job(read, nodes("dev1")))
	assert.ErrorContains(t, grant.Job(read, nodes("db1")), "run file.read on db1")
	assert.NoError(t, grant.Job(callOf(t, "state.apply", "test=true"), nodes("db1")))
	assert.NoError(t, grant.Job(callOf(t, "grains.items"), nodes("dev1", "db1")))
}

func TestGrainsCannotBeLaidOverANodes(t *testing.T) {
	call := callOf(t, "pillar.items")
	call.Grains = &proto.Value{}
	assert.ErrorContains(t, grantOf(&proto.Rule{Target: "*", Functions: []string{"*"}}).Job(call, nodes("w1")), "lay grains")
}

func TestAJobCannotMakeANodeForgetAHook(t *testing.T) {
	call := callOf(t, "state.apply")
	call.Forgets = []*proto.HookRun{{Migration: "v1-v2", Hook: "init"}}
	assert.ErrorContains(t, grantOf(&proto.Rule{Target: "*", Functions: []string{"*"}}).Job(call, nodes("w1")), "as not done")
}

func TestAPlanIsOnePlanInEachSpelling(t *testing.T) {
	grant := grantOf(&proto.Rule{Target: "w*", Plans: []string{"deploy", "orch/shop.*"}})
	for _, name := range []string{"deploy", "orch.deploy", "orch/deploy.sls", "shop/db"} {
		assert.NoError(t, grant.Run(&proto.RunRequest{Plan: name}, nodes("w1")), name)
	}
	for _, name := range []string{"update", "shop/../update", "shop.*", "deploy.x"} {
		assert.Error(t, grant.Run(&proto.RunRequest{Plan: name}, nodes("w1")), name)
	}
	assert.ErrorContains(t, grant.Run(&proto.RunRequest{Plan: "deploy"}, nodes("w1", "db1")), "--limit")
	assert.Error(t, grant.Run(&proto.RunRequest{Plan: "deploy"}, nil))
}

func TestAJobIsAnOperatorsOwnOnlyUnderTheRulesThatItHas(t *testing.T) {
	acting, reading := grantOf(&proto.Rule{Target: "*", Functions: []string{"*"}}), grantOf(&proto.Rule{Target: "*"})
	assert.True(t, acting.ReadsJob(&proto.Job{Operator: "ann", CreatedMs: 100, Function: "pillar.items"}))
	assert.False(t, acting.ReadsJob(&proto.Job{Operator: "ann", CreatedMs: 99, Function: "pillar.items"}))
	assert.False(t, acting.ReadsJob(&proto.Job{Operator: "bob", CreatedMs: 100, Function: "pillar.items"}))
	assert.False(t, reading.ReadsJob(&proto.Job{Operator: "ann", CreatedMs: 100, Function: "pillar.items"}))
	assert.True(t, reading.ReadsJob(&proto.Job{Operator: "ann", CreatedMs: 100, Function: "test.ping"}))
}
