//go:build lab && sites

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startSalt boots a Salt master on the node "salt" with testdata/salt-site.txtar, and has it bring web1 and db1 to their highstate.
func startSalt(t *testing.T) *Fleet {
	t.Helper()
	installation := os.Getenv("ORCH_LAB_SALT")
	require.FileExists(t, filepath.Join(installation, "salt-master"), "set ORCH_LAB_SALT to the folder of Salt's unpacked onedir archive")
	l := Start(t, "salt", "web1", "db1")
	f := &Fleet{Lab: l, Master: l.Node("salt")}
	_, err := output(exec.CommandContext(t.Context(), "cp", "--archive", installation+"/.", filepath.Join(l.Share(), "salt")))
	require.NoError(t, err)

	site, err := txtar.ParseFile("testdata/salt-site.txtar")
	require.NoError(t, err)
	for _, file := range site.Files {
		f.Master.Write(t, "/"+file.Name, string(file.Data), 0o644)
	}
	f.Master.Sh(t, `touch /srv/pillar/orch.sls; chmod 700 /srv/pillar
		systemd-run --quiet --unit salt-master /lab/share/salt/salt-master`)
	f.Master.Await(t, 2*time.Minute, "</dev/tcp/127.0.0.1/4506")
	for name, role := range map[string]string{"web1": "web", "db1": "db"} {
		const settings = "master: %s\nid: %s\nenable_fqdns_grains: false\nacceptance_wait_time: 1\ngrains: {tier: gold}\n"
		l.Node(name).Write(t, "/etc/salt/minion", fmt.Sprintf(settings, f.Master.Address(), name), 0o644)
		l.Node(name).Write(t, "/etc/salt/grains", "site: north\nroles: ["+role+"]\n", 0o644)
		l.Node(name).Run(t, "systemd-run", "--quiet", "--unit", "salt-minion", "/lab/share/salt/salt-minion")
	}
	f.Master.Await(t, 2*time.Minute, "ls /etc/salt/pki/master/minions_pre/{web1,db1}")
	f.Master.Run(t, "/lab/share/salt/salt-key", "--accept-all", "--yes")
	f.Master.Await(t, 2*time.Minute, "/lab/share/salt/salt --list web1,db1 mine.update")
	require.NotEmpty(t, changedBySalt(t, f))
	return f
}

// changedBySalt has Salt apply SLS files, or the highstate, on both nodes.
func changedBySalt(t *testing.T, f *Fleet, sls ...string) []string {
	t.Helper()
	argv := []string{"/lab/share/salt/salt", "--out=json", "--static", "--timeout=300", "--list", "web1,db1", "state.apply"}
	text := f.Master.Run(t, append(argv, sls...)...)
	var nodes map[string]stateResults
	require.NoError(t, json.Unmarshal([]byte(text), &nodes), text)
	require.Len(t, nodes, 2)
	return changedStates(nodes)
}

func changedStates(nodes map[string]stateResults) (changed []string) {
	for id, results := range nodes {
		for key, result := range results {
			if len(result.Changes) > 0 {
				changed = append(changed, fmt.Sprint(id, ": ", key, ": ", result.Changes))
			}
		}
	}
	return changed
}

func TestMovingFromSalt(t *testing.T) {
	t.Parallel()
	f := startSalt(t)
	n := newNewcomer(t, f.Lab, "salt")
	offerSitePackages(t, f.Master)
	f.Master.Install(t, "acl")
	f.Master.Sh(t, `printf '#!/bin/sh\nexec /lab/share/salt/salt --timeout=300 "$@"\n' | install /dev/stdin /usr/local/bin/salt`)
	n.Replace = []string{"salt.example.org", f.Master.Address(), "lint /srv/salt", "lint /srv/salt /srv/formulas/greeter", "'web*'", "'*'"}
	n.Before = map[string]func(){"Accept the nodes": func() {
		assert.Empty(t, changedBySalt(t, f, "orch-minion"), "while the keys wait")
		assert.Contains(t, f.Master.Try(t, "orchctl", "keys", "accept", "*", "--claimed").Stderr, `web1  claims the roles ["web"]`)
		assert.NotZero(t, f.Master.Try(t, "orchctl", "exec", "L@web1", "test.ping").Code, "before the operator has agreed")
	}}
	n.follow(t, "moving-from-salt.md")
	require.Empty(t, n.Before)

	for _, flags := range [][]string{{"--test"}, nil} {
		var job struct {
			Nodes map[string]struct{ Return stateResults }
		}
		f.JSON(t, &job, append([]string{"apply", "*"}, flags...)...)
		web, db := job.Nodes["web1"].Return, job.Nodes["db1"].Return
		assert.Len(t, web, 12)
		assert.Len(t, db, 12)
		assert.Empty(t, changedStates(map[string]stateResults{"web1": web, "db1": db}), flags)
	}
	assert.Equal(t, "web1.r1.north is in the care of ann and bob.", f.Node("web1").Run(t, "cat", "/etc/motd"))

	t.Run("orch puts right what drifts, and Salt could take the node back", func(t *testing.T) {
		f.Node("web1").Sh(t, "rm /etc/motd /etc/aliases /etc/greeter/stores /etc/systemd/system/greeter.service; crontab -r")
		f.Node("db1").Run(t, "rm", "-r", "/etc/store")
		f.Master.Run(t, "orchctl", "apply", "*")
		assert.Empty(t, changedBySalt(t, f, "orch-minion"))
		assert.Empty(t, changedBySalt(t, f))
	})

	t.Run("minion.list is for the master's host", func(t *testing.T) {
		f.Master.Install(t, f.Package("orch-minion", Version))
		assert.JSONEq(t, `{"local": {"minions": ["db1", "web1"], "minions_pre": [], "minions_rejected": [], "minions_denied": []}}`,
			f.Master.Run(t, "orch-minion", "call", "--local", "--out", "json", "minion.list"))
		assert.Contains(t, f.Master.Try(t, "orchctl", "exec", "web1", "minion.list").Stdout, "as on the master's host")
	})
}
