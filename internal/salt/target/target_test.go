package target_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

func dict(t testing.TB, text string) *value.Dict {
	v, err := value.ParseJSON([]byte(text))
	require.NoError(t, err)
	return v.(*value.Dict)
}

func webNode(t testing.TB) target.Node {
	pillar := dict(t, `{"kubernetes": {"master": null, "pool": {}}, "app": {"tier": "Gold", "port": 80}}`)
	return target.Node{ID: "web1.example.com", Pillar: func() *value.Dict { return pillar }, Grains: dict(t, `{
		"os": "CentOS Stream", "roles": ["pool", "web"], "virtual": true, "mac": "aa:bb:cc", "path": "/usr/bin",
		"ipv4": ["127.0.0.1", "10.1.2.3"], "ipv6": ["fe80::1"], "disks": [{"name": "sda"}, {"name": "sdb"}],
		"place": {"site": "oslo-2", "racks": {"a": {"row": 4}}}}`)}
}

func groups() target.Groups {
	return target.Groups{"either": "master or web", "outer": "N@either", "loop": "N@loop", "bad": "a b"}
}

func TestMatch(t *testing.T) {
	node := webNode(t)
	for want, expressions := range map[bool][]string{
		true: {
			"*", " web* ", "web?.example.com", "web[0-4]*", "web[!2]*", "web1.example.com", "pool", "pool and not master",
			"pool not master", "not not pool", "pool or master and etcd", "(master or pool)and(web)", "not(master)", "( pool )",
			"G@os:centos*", `G@"os:CentOS Stream"`, "G@roles:web", "G@roles:1:web", "G@roles:-1:web", "G@virtual:True", "G@mac:aa:bb:cc",
			"G|@mac|aa:bb:cc", "G@path:*bin", "G@disks:name:sdb", "G@place:site", "G@place:*", "G@place:*:oslo-2", "G@place:racks:*:row:4", "G@*:oslo* or G@*:web",
			`P@place:site:(rome|OSLO)-\d`, `P@os:\D+$`, "P@place:site:(?:oslo)", "I@kubernetes:master", "I@kubernetes:pool", "I@app:port:80", "J@app:tier:go",
			"L@db1,web1.example.com", `(E@web(1|2))`, `E@web[)\d]`, "S@10.0.0.0/8", "S@10.1.2.3", "S@10.1.0.0/255.255.0.0", "S@fe80::/10", "N@outer",
		},
		false: {
			"WEB*", "web1", "master", "pool not web", "not pool and master", "(pool or master) and etcd", "not (master or pool)",
			"G@OS:centos*", "G@os:centos", "G@roles:0:web", "G@roles:9:web", "G@absent:*", "G@place:oslo-2", "P@os:stream", "I@kubernetes:etcd",
			"I@kubernetes:pool:*", "L@web1", "L@pool", `L@""`, "E@example", "E@WEB", "S@10.2.0.0/16", "S@::1", "etcd and N@either", "not N@either",
		},
	} {
		for _, expression := range expressions {
			expr, err := target.Parse(expression, groups())
			require.NoError(t, err, expression)
			assert.Equal(t, want, picks(t, expr, node), expression)
		}
	}
}

func TestMalformed(t *testing.T) {
	for expression, want := range map[string]string{
		"":                               "column 1: want a role",
		"é b":                            `column 3: want "and", "or" or "not" before "b"`,
		"a and":                          "column 6: want a role",
		"or a":                           `column 1: want a role, an ID or a pattern before "or"`,
		"a and (b":                       `column 7: this "(" is never closed`,
		"a)":                             `column 2: this ")" closes nothing`,
		"()":                             "column 2",
		"a,b":                            "L@a,b",
		"web[1":                          "never closed",
		"G@":                             "nothing follows",
		"G@os":                           "want KEY:VALUE",
		"g@os:x":                         "not a kind of match",
		"os@x":                           "follows one letter",
		"E@(a":                           "never closed",
		"E@*a":                           "column 1",
		"P@a:*b":                         "column 1",
		`G@"a:b`:                         "quote is never closed",
		"S@10.0.0.1/8":                   "write 10.0.0.0/8",
		"S@ten":                          "neither an address",
		"N@ether":                        `did you mean "either"`,
		"N@loop":                         "contains itself",
		"N@bad":                          `in the node group "bad"`,
		strings.Repeat("(", 1000):        "levels deep",
		strings.Repeat("not ", 1000):     "levels deep",
		strings.Repeat("a or ", 5000):    "terms",
		"G@" + strings.Repeat("a:", 100): "levels",
		strings.Repeat("a", 2<<20):       "longer than",
	} {
		_, err := target.Parse(expression, groups())
		assert.ErrorContains(t, err, want, "%.40s", expression)
	}
}

func TestWhatAnExpressionReads(t *testing.T) {
	expr, err := target.Parse("pool and not mastr or P@os:x or G@*:y or S@::1 or N@either", groups())
	require.NoError(t, err)
	assert.Equal(t, []string{"*", "ipv4", "ipv6", "os"}, expr.GrainKeys())
	assert.Equal(t, []string{"master", "mastr", "pool", "web"}, expr.Words())
	assert.False(t, expr.UsesPillar())
	assert.ErrorContains(t, expr.CheckWords([]string{"web"}), `did you mean "master"`)
	assert.ErrorContains(t, expr.CheckWords([]string{"mastr"}), "G@id:web")
	assert.NoError(t, expr.CheckWords([]string{"mastr", "web"}))

	expr, err = target.Parse("not J@a:b", nil)
	require.NoError(t, err)
	assert.True(t, expr.UsesPillar())
	assert.True(t, picks(t, expr, target.Node{}))
}

func TestFromSalt(t *testing.T) {
	for _, c := range []struct {
		tgt     any
		tgtType string
		want    bool
	}{
		{"pool and not master", "", true}, {"pool", "glob", false}, {"web*", "glob", true}, {"os:centos stream", "grain", true},
		{"os:x or *", "grain", false}, {value.NewList("a", "web1.example.com"), "list", true}, {value.NewList(), "list", false},
		{"a, web1.example.com", "list", true}, {`web\d\.(example|x)`, "pcre", true}, {"either", "nodegroup", true},
		{value.NewList("pool", "and", "master"), "compound", false}, {"10.0.0.0/8", "ipcidr", true}, {"app:tier:g.ld", "pillar_pcre", true},
	} {
		expression, err := target.FromSalt(c.tgt, c.tgtType)
		require.NoError(t, err)
		expr, err := target.Parse(expression, groups())
		require.NoError(t, err)
		assert.Equal(t, c.want, picks(t, expr, webNode(t)), expression)
	}
	_, err := target.FromSalt("a", "range")
	assert.ErrorContains(t, err, "not a type of target")
}

func TestNames(t *testing.T) {
	for _, id := range []string{"w1", "db.example.com", "a_b-c", "køge"} {
		assert.NoError(t, target.ValidateID(id))
	}
	for _, id := range []string{"", "a b", "a*", "a>", "a/b", "a,b", "(a)", "a@b", "a\x1b", "a\u00a0", "\xff", "not", "..", "-a", "master", strings.Repeat("a", 254)} {
		assert.Error(t, target.ValidateID(id), id)
	}
	assert.NoError(t, target.ValidateRole("master"))
}

func BenchmarkTenThousandNodes(b *testing.B) {
	nodes := make([]target.Node, 10_000)
	for i := range nodes {
		nodes[i] = webNode(b)
		nodes[i].ID, nodes[i].Slot = fmt.Sprintf("web%d.example.com", i), i
		pillar := nodes[i].Pillar()
		nodes[i].Pillar = func() *value.Dict { return pillar }
	}
	for _, expression := range []string{"web*", "pool and not master", "G@os:CentOS* and I@app:tier:gold", `E@web\d+`, "P@os:cent", "S@10.0.0.0/8"} {
		for name, index := range map[string]*target.Index{"plain": nil, "indexed": {}} {
			b.Run(expression+"/"+name, func(b *testing.B) {
				for b.Loop() {
					expr, err := target.Parse(expression, nil)
					require.NoError(b, err)
					sweep := expr.Sweep(index)
					for _, node := range nodes {
						_, _ = sweep.Match(node)
					}
				}
			})
		}
	}
}

func picks(t require.TestingT, expr *target.Expr, node target.Node) bool {
	matched, err := expr.Match(node)
	require.NoError(t, err)
	return matched
}

func TestRegexPastItsLimitIsNoAnswer(t *testing.T) {
	long := strings.Repeat("a", 60) + "-1"
	node := target.Node{ID: long, Grains: value.NewDict("names", value.NewList(long, long))}
	for _, expression := range []string{`not E@(a+)+$`, `not P@names:(a+)+$`} {
		expr, err := target.Parse(expression, nil)
		require.NoError(t, err)
		matched, err := expr.Match(node)
		require.ErrorContains(t, err, "backtracks past the limit", expression)
		assert.False(t, matched, expression)
	}
}
