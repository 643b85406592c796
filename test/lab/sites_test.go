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
	offerSitePackages(t, n.Node)
	n.Install(t, packages...)
	return n
}

func offerSitePackages(t testing.TB, n *Node) {
	t.Helper()
	repository, err := output(exec.CommandContext(t.Context(), "bash", n.lab.path("scripts", "sites.sh"), n.lab.path("base")))
	require.NoError(t, err)
	n.Sh(t, `ln -s `+repository+` /lab/sites
		echo 'deb [trusted=yes] file:/lab/sites ./' >/etc/apt/sources.list.d/sites.list; apt-get -qq update`)
}

// part runs a subtest on the same node.
func (n standalone) part(name string, test func(n standalone)) {
	n.t.Run(name, func(t *testing.T) { test(standalone{n.Node, t}) })
}

// hides applies SLS, and proves that a password is in no result and on the command line of none of programs,
// nor of any process that runs while [standalone.servePrivately] is asked.
func (n standalone) hides(password, sls string, programs ...string) stateOutcomes {
	n.t.Helper()
	n.sh(`: >/tmp/commands; chmod 666 /tmp/commands
		for program in ` + strings.Join(programs, " ") + `; do
			printf '#!/bin/bash\necho "$*" >>/tmp/commands\nexec %s "$@"\n' "$(command -v $program)" | install /dev/stdin /usr/local/sbin/$program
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

// private is the address at which servePrivately offers /srv, with the one login that it takes.
const private = "http://me:s3cret%40one@127.0.0.1:8009"

const privateServer = `import base64, glob, os, subprocess, wsgiref.simple_server
from typing import Any

def note_commands() -> None:
    with open("/tmp/commands", "ab") as log:
        log.write(subprocess.run(["cat", *glob.glob("/proc/[0-9]*/cmdline")], capture_output=True).stdout.replace(b"\0", b" "))

def answer(request: dict[str, Any], start: Any) -> Any:
    note_commands()
    path = "/srv" + request["PATH_INFO"]
    if request.get("HTTP_AUTHORIZATION") != "Basic " + base64.b64encode(b"me:s3cret@one").decode():
        start("401 Unauthorized", [("WWW-Authenticate", 'Basic realm="lab"')])
        return []
    if os.path.isdir(path + "/.hg"):
        from mercurial.hgweb import hgweb
        return hgweb(path.encode())({**request, "PATH_INFO": ""}, start)
    if ".git/" in path:
        variables = {key: text for key, text in request.items() if isinstance(text, str)}
        variables.update(GIT_PROJECT_ROOT="/srv", GIT_HTTP_EXPORT_ALL="1")
        body = request["wsgi.input"].read(int(request["CONTENT_LENGTH"] or 0))
        out = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        head, _, content = out.partition(b"\r\n\r\n")
        start("200 OK", [tuple(line.split(": ", 1)) for line in head.decode().splitlines()])
        return [content]
    path += "/index.html" if os.path.isdir(path) else ""
    if not os.path.isfile(path):
        start("404 Not Found", [])
        return []
    start("200 OK", [("Content-Type", "text/html" if path.endswith(".html") else "application/octet-stream")])
    return open(path, "rb")

wsgiref.simple_server.make_server("127.0.0.1", 8009, answer).serve_forever()
`

// servePrivately offers files, and repositories of git and Mercurial, at [private].
func (n standalone) servePrivately() {
	n.t.Helper()
	n.Write(n.t, "/opt/private.py", privateServer, 0o600)
	n.sh("systemd-run -q --unit private /usr/bin/python3 /opt/private.py")
	n.Await(n.t, time.Minute, "curl -s http://127.0.0.1:8009")
}

// sends is hides for states that need the password of [private], and must succeed with a change.
func (n standalone) sends(sls string, programs ...string) {
	n.t.Helper()
	for id, outcome := range n.hides("s3cret", sls, programs...) {
		require.Equal(n.t, new(true), outcome.Result, "%s: %s", id, outcome.Comment)
		require.NotEqual(n.t, "{}", string(outcome.Changes), id)
	}
}
