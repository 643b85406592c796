//go:build lab && sites

package lab

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// startSite is startStandalone on a node that can also install what scripts/sites.txt lists.
func startSite(t *testing.T, packages ...string) standalone {
	t.Helper()
	n := startStandalone(t)
	repository, err := output(exec.CommandContext(t.Context(), "bash", n.lab.path("scripts", "sites.sh"), n.lab.path("base")))
	require.NoError(t, err)
	n.sh(`ln -s ` + repository + ` /lab/sites
		echo 'deb [trusted=yes] file:/lab/sites ./' >/etc/apt/sources.list.d/sites.list; apt-get -qq update`)
	n.Install(t, packages...)
	return n
}

// part runs a subtest on the same node.
func (n standalone) part(name string, test func(n standalone)) {
	n.t.Run(name, func(t *testing.T) { test(standalone{n.Node, t}) })
}

// hides applies SLS, and proves that a password is in no result and on the command line of none of programs.
func (n standalone) hides(password, sls string, programs ...string) stateOutcomes {
	n.t.Helper()
	n.sh(`: >/tmp/commands; chmod 666 /tmp/commands
		for program in ` + strings.Join(programs, " ") + `; do
			printf '#!/bin/sh\necho "$*" >>/tmp/commands\nexec %s "$@"\n' "$(command -v $program)" | install /dev/stdin /usr/local/sbin/$program
		done`)
	defer n.sh("rm /usr/local/sbin/*")
	outcomes := n.apply(sls)
	commands := n.sh("cat /tmp/commands")
	require.NotEmpty(n.t, commands)
	require.NotContains(n.t, commands, password)
	for _, outcome := range outcomes {
		require.NotContains(n.t, outcome.Comment+string(outcome.Changes), password)
	}
	return outcomes
}

// serve has the node answer on a port of its loopback with the files in a directory.
func (n standalone) serve(port, dir string) {
	n.t.Helper()
	n.sh("mkdir -p " + dir + "; systemd-run -q --unit serve-" + port + " busybox httpd -f -p 127.0.0.1:" + port + " -h " + dir)
	n.Await(n.t, time.Minute, "curl -s http://127.0.0.1:"+port)
}

// waits proves that a state which cannot look yet is pending under test, and fails otherwise.
func (n standalone) waits(sls, why string) {
	n.t.Helper()
	for _, outcome := range n.apply(sls, "test=True") {
		require.Nil(n.t, outcome.Result, outcome.Comment)
	}
	n.refuses(sls, why)
}
