package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func setStaticGrains(f *harness.Fleet, node, grains string) {
	f.WriteFile("nodes/"+node+"/conf/grains", grains)
	f.Ctl("exec", node, "grains.items").Exits(0)
}

func publishText(f *harness.Fleet, node, name, text string) {
	f.WriteFile("published", text)
	f.Ctl("exec", node, "mine.send", name, f.Path("published"), "mine_function=file.read").Exits(0)
}

func TestAGrainAddsNoKeyOrIncludeToThePillar(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  '*': [rights, site]
  'G@roles:db': [vault]
-- pillar/rights.sls --
admin: false
-- pillar/site.sls --
site: {{ grains.site }}
port: {{ grains.port }}
-- nodes/w1/conf/grains --
site: oslo
port: 80
`)
	f.WriteFile("pillar/vault.sls", "password: "+encrypt(t, f, "correct-horse"))
	f.Join("pool", "w1")
	assert.Equal(t, map[string]any{"admin": false, "site": "oslo", "port": 80.0}, f.JSON("exec", "w1", "pillar.items").Exits(0).Job().Nodes["w1"].Return)
	for _, site := range []string{`oslo\nadmin: true`, `oslo\ninclude: [vault]`} {
		setStaticGrains(f, "w1", `{port: 80, site: "`+site+`"}`)
		assert.Contains(t, f.Ctl("exec", "w1", "pillar.items").Exits(1).Stdout, "site.sls:1: what a node reported would change the shape")
	}
}

func TestTheMineStaysAValueInThePillarAndInTheStatesThatPrintIt(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'L@w1': [peer]}
-- pillar/peer.sls --
bare: {{ salt['mine.get']('w2', 'bare').w2 }}
quoted: {{ salt['mine.get']('w2', 'quoted').w2 | json }}
-- states/peer.sls --
@DIR@/peer:
  file.managed:
    - contents: {{ pillar.quoted }}
`)
	f.Join("pool", "w1", "w2")
	publishText(f, "w2", "bare", "w2.example.org")
	publishText(f, "w2", "quoted", "w2.example.org")
	f.Ctl("apply", "w1", "peer").Exits(0)
	assert.Equal(t, "w2.example.org\n", f.Read("peer"))

	publishText(f, "w2", "quoted", "x\n    - onlyif: touch "+f.Path("ran"))
	assert.Contains(t, f.Ctl("apply", "w1", "peer").Exits(1).Stdout, "peer.sls:3: what a node reported")
	assert.NoFileExists(t, f.Path("ran"))
	publishText(f, "w2", "bare", "x\nadmin: true")
	assert.Contains(t, f.Ctl("exec", "w1", "pillar.items").Exits(1).Stdout, "peer.sls:1: what a node reported")
}

func TestASlotInDataIsText(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'*': [motd]}
-- pillar/motd.sls --
motd: __slot__:salt:test.echo(hello)
-- nodes/w1/conf/grains --
motd: __slot__:salt:test.echo(hello)
-- states/motd.sls --
{% for name, text in {'grain': grains.motd, 'pillar': pillar.motd, 'mine': salt['mine.get']('w1', 'motd').w1}.items() %}
@DIR@/from-{{ name }}:
  file.managed: [contents: {{ text | json }}]
{% endfor %}
@DIR@/written:
  file.managed:
    - contents: __slot__:salt:test.echo(hello)
`)
	f.Join("pool", "w1")
	const slot = "__slot__:salt:test.echo(hello)\n"
	publishText(f, "w1", "motd", slot)
	f.Ctl("apply", "w1", "motd").Exits(0)
	assert.Equal(t, []string{slot, slot, slot, "hello\n"}, []string{f.Read("from-grain"), f.Read("from-pillar"), f.Read("from-mine"), f.Read("written")})
}

func TestGrainsReturnsAndEventsStayValuesOnTheirWayToAnotherNode(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/note.sls --
@DIR@/note:
  file.managed:
    - contents: {{ pillar.note }}
-- states/orch/returned.sls --
read:
  salt.function: [name: file.read, tgt: w1, arg: [@DIR@/source], secret_pillar: note]
use:
  salt.state: [tgt: w2, sls: note]
-- states/orch/grain.sls --
each:
  orch.rolling: [tgt: w1, sls: orch.tell]
-- states/orch/tell.sls --
tell:
  salt.state: [tgt: {{ grains.peer | json }}, sls: note, pillar: {note: {{ grains.note | json }}}]
-- states/_events/reactor.yaml --
reactor:
  - note: [salt://reactor/note.sls]
-- states/reactor/note.sls --
tell:
  local.state.apply: [tgt: w2, arg: [note], kwarg: {pillar: {note: {{ data.data.note }} }}]
`)
	f.Join("pool", "w1", "w2")
	hostile := `x\n    - onlyif: touch ` + f.Path("ran")

	f.WriteFile("source", "returned")
	f.Ctl("run", "returned").Exits(0)
	assert.Equal(t, "returned\n", f.Read("note"))
	f.WriteFile("source", "x\n    - onlyif: touch "+f.Path("ran"))
	f.Ctl("run", "returned").Exits(1)

	setStaticGrains(f, "w1", "{peer: w2, note: grain}")
	f.Ctl("run", "grain").Exits(0)
	assert.Equal(t, "grain\n", f.Read("note"))
	setStaticGrains(f, "w1", `{peer: w2, note: "`+hostile+`"}`)
	assert.Contains(t, f.Ctl("run", "grain").Exits(1).Stdout, "what a node reported would change the shape")
	setStaticGrains(f, "w1", "{peer: w2 or w*, note: grain}")
	assert.Contains(t, f.Ctl("run", "grain").Exits(2).Stderr, "orch/tell.sls:2: what a node reported can only be one name in a target")

	before := len(storedEvents(t, f, "salt/job/*/ret/w2"))
	f.Ctl("exec", "w1", "event.send", "note", `note="`+hostile+`"`).Exits(0)
	awaitEvents(t, f, "salt/job/*/ret/w2", before+1)
	f.Ctl("exec", "w1", "event.send", "note", "note=event").Exits(0)
	harness.Await(t, "the reaction", func() bool { return f.Read("note") == "event\n" })
	assert.NoFileExists(t, f.Path("ran"))
}

func TestAPillarThatReadsTheClockOrDrawsIsRenderedForEachJob(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- pillar/top.sls --\nbase: {'*': [now]}")
	f.Join("pool", "w1")
	read := func() any { return f.JSON("exec", "w1", "pillar.get", "v").Exits(0).Job().Nodes["w1"].Return }
	for _, expression := range []string{"'now' | strftime('%s.%f')", "32 | random_str", "salt['random.get_str']()"} {
		f.WriteFile("pillar/now.sls", "v: {{ ("+expression+") | json }}")
		assert.NotEqual(t, read(), read(), expression)
	}
	f.WriteFile("pillar/now.sls", `v: "{{ '2002-12-25' | strftime('%Y') }}"`)
	assert.Equal(t, "2002", read())
}

func TestAFilterInThePillarGetsTheEncryptedValueAndWhatItMakesIsMasked(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'*': [db]}
-- states/db.sls --
@DIR@/db:
  file.managed: [contents: {{ [pillar.url, pillar.basic, pillar.conf, pillar.url | upper] | json }}]
`)
	f.WriteFile("pillar/db.sls", "{% set pw = '"+encrypt(t, f, `a "b" #c`)+`' %}
url: db://app:{{ pw | urlencode }}@host
basic: {{ ('app:' ~ pw) | base64_encode }}
{% set d = {} %}{% do d | set_dict_key_value('pw', pw) %}
conf: |-
  {{ d | json }}
`)
	f.Join("pool", "w1")
	shown := f.Ctl("apply", "w1", "db").Exits(0).Stdout + f.Ctl("exec", "w1", "pillar.items").Exits(0).Stdout
	assert.Equal(t, `db://app:a%20%22b%22%20%23c@host
YXBwOmEgImIiICNj
{"pw": "a \"b\" #c"}
DB://APP:A%20%22B%22%20%23C@HOST
`, f.Read("db"))
	assert.NotRegexp(t, `%22|YXBw|#c`, shown)
	assert.Contains(t, shown, "db://app:**********@host")
}

func TestTheMineStaysAValueBesideAnEncryptedOne(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'L@w1': [db]}
-- states/db.sls --
@DIR@/db:
  file.managed:
    - contents: {{ pillar[pillar.which] }}
`)
	f.WriteFile("pillar/db.sls", "{% set url = '"+encrypt(t, f, "correct-horse")+`@' ~ salt['mine.get']('w2', 'host').w2 %}
joined: {{ url | json }}
block: |-
  {{ url | indent(2) }}
filtered: {{ url | lower }}
`)
	f.Join("pool", "w1", "w2")
	ways := []string{"joined", "block", "filtered"}
	publishText(f, "w2", "host", "w2")
	for _, way := range ways {
		f.Ctl("apply", "w1", "db", "--pillar", "which="+way).Exits(0)
		assert.Equal(t, "correct-horse@w2\n", f.Read("db"), way)
	}
	publishText(f, "w2", "host", "x\n    - onlyif: 'true'")
	for _, way := range ways {
		assert.Contains(t, f.Ctl("apply", "w1", "db", "--pillar", "which="+way).Exits(1).Stdout, "db.sls:3: what a node reported", way)
	}
}
