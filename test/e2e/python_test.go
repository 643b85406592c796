package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

const pythonSite = `
-- nodes/w1/conf/grains --
roles: [nginx]
-- states/top.sls --
base:
  '*': [calm]
  'G@roles:nginx': [careless]
-- states/calm.sls --
calm: test.nop
-- states/careless.sls --
@DIR@/direct: site.writes
@DIR@/called: site.calls
-- states/_grains/zone.py --
def zone():
    return {"zone": "north"}
-- states/_modules/site.py --
import os, time
def mirror(zone):
    return zone + ".example.test"
def leak():
    print(__pillar__["password"])
    raise ValueError(__pillar__["password"].upper())
def hang(path):
    with open(path, "w") as f:
        f.write(str(os.getpid()) + "\n")
    time.sleep(600)
-- states/_states/site.py --
def writes(name):
    open(name, "w").close()
    return {"name": name, "result": True, "changes": {"new": name}, "comment": ""}
def calls(name):
    __salt__["file.touch"](name)
    return {"name": name, "result": True, "changes": {"new": name}, "comment": ""}
-- pillar/top.sls --
base:
  '*': [common, computed]
  'G@roles:nginx': [nginx]
-- pillar/common.sls --
password: !secret correct-horse
mirror: {{ salt['site.mirror'](grains.get('zone', 'none')) }}
mine_functions:
  zone: [mine_function: grains.get, zone]
-- pillar/computed.sls --
#!py
def run():
    return {"short": __grains__["id"].upper()}
-- pillar/nginx.sls --
key: for nginx alone
`

func TestASiteWithPython(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	f := harness.New(t, pythonSite)
	f.Join("pool", "w1")
	returned := func(words ...string) any {
		return f.JSON(append([]string{"exec", "w1"}, words...)...).Exits(0).Job().Nodes["w1"].Return
	}

	t.Run("grains and the mine are there before any job", func(t *testing.T) {
		harness.Await(t, "the grain", func() bool { return f.Nodes()["w1"].Grains["zone"] == "north" })
		harness.Await(t, "the mine", func() bool { return len(returned("mine.get", "*", "zone").(map[string]any)) > 0 })
		assert.Equal(t, map[string]any{"w1": "north"}, returned("mine.get", "*", "zone"))
	})

	t.Run("the first job after an edit has the new grains in its pillar", func(t *testing.T) {
		f.WriteFile("states/_grains/zone.py", "def zone():\n    return {'zone': 'south'}\n")
		assert.Equal(t, map[string]any{"mirror": "south.example.test", "short": "W1", "key": ""}, returned("pillar.item", "mirror", "short", "key"))
		f.Ctl("exec", "G@zone:south", "test.ping").Exits(0)
	})

	t.Run("a test holds back a state that does not heed it", func(t *testing.T) {
		said := f.JSON("apply", "w1", "careless", "--test").Exits(0).Stdout
		assert.Contains(t, said, "did not let site.writes write "+f.Path("direct"))
		assert.Contains(t, said, "did not call file.touch")
		assert.NoFileExists(t, f.Path("direct"))
		assert.NoFileExists(t, f.Path("called"))
		f.Ctl("apply", "w1", "careless").Exits(0)
		assert.FileExists(t, f.Path("direct"))
		assert.FileExists(t, f.Path("called"))
	})

	t.Run("secrets are masked in a traceback and in the log", func(t *testing.T) {
		said := f.Ctl("exec", "w1", "site.leak").Exits(1).Stdout
		assert.Contains(t, said, "_modules/site.py:6: ValueError: **********")
		assert.NotContains(t, strings.ToLower(said+f.Minions["w1"].Stderr()), "correct-horse")
	})

	t.Run("a kill ends Python", func(t *testing.T) {
		exec := f.StartCtl("-o", "json", "exec", "w1", "site.hang", f.Path("pid"))
		awaitLines(t, f, "pid", 1)
		f.Ctl("jobs", "kill", latestJob(t, f)).Exits(0)
		assert.Equal(t, "interrupted", exec.Wait().Exits(1).Job().Nodes["w1"].Status)
		harness.Await(t, "Python's end", func() bool {
			_, err := os.Stat("/proc/" + strings.TrimSpace(f.Read("pid")))
			return err != nil
		})
	})

	t.Run("a role that only the node claims stops the highstate", func(t *testing.T) {
		assert.Contains(t, f.Ctl("apply", "w1").Exits(1).Stdout, "own grain roles names nginx")
		assert.Contains(t, f.JSON("apply", "w1", "calm").Exits(0).Stdout, "own grain roles names nginx")
		f.Ctl("nodes", "set", "w1", "--role", "pool,nginx").Exits(0)
		assert.NotContains(t, f.JSON("apply", "w1").Exits(0).Stdout, "own grain")
	})

	t.Run("grains that cannot be loaded stop states and not commands", func(t *testing.T) {
		f.WriteFile("states/_grains/zone.py", "import salt.utils.cloud\n")
		assert.Contains(t, f.Ctl("apply", "w1", "calm").Exits(1).Stdout, "_grains/zone.py:1: orch does not have Salt's salt.utils.cloud")
		f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
		f.Minions["w1"].Stop()
		f.Minions["w1"].Start()
		assert.Equal(t, "south", f.Nodes()["w1"].Grains["zone"])
	})
}

// The minion runs _grains by itself when it connects. Here that ends after the first job has begun, and before the job has run them.
func TestTheFirstJobAfterAJoinHasTheGrainsOfTheTree(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	f := harness.New(t, `
-- states/_grains/rack.py --
import os, time

def rack():
    mine, awaited = "job", "nodes/w1/data/tree-grains.yaml"
    if not os.path.exists("@DIR@/upkeep"):
        mine, awaited = "upkeep", "job"
    with open("@DIR@/" + mine, "w") as mark:
        mark.write("begun")
    while not os.path.exists("@DIR@/" + awaited):
        time.sleep(0.01)
    return {"rack": "r1"}
-- states/label.sls --
@DIR@/label: {file.managed: [contents: "{{ grains.get('rack') }} {{ pillar.rack }}"]}
-- pillar/top.sls --
base: {'*': [place]}
-- pillar/place.sls --
rack: {{ grains.get('rack') | json }}
`)
	f.Join("pool", "w1")
	harness.Await(t, "the minion's own run of _grains", func() bool { return f.Read("upkeep") != "" })

	f.Ctl("apply", "w1", "label").Exits(0)

	assert.Equal(t, "r1 r1\n", f.Read("label"))
}
