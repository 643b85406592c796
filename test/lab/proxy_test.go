//go:build lab

package lab

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyRootCanReadTheRuntimesProxy(t *testing.T) {
	t.Parallel()
	const proxy = "http://me:p%40$word@" + HubAddress + ":3128"
	f := StartFleet(t, "n1")
	node := f.Join(t, "n1")
	f.Pillar(t, "top.sls", "base: {'*': [node]}")
	f.Pillar(t, "node.sls", "docker: {host: true, proxy: {http: '"+proxy+"'}}")

	f.Master.Run(t, "orchctl", "apply", "n1", "containerd")

	environment := node.Sh(t, `tr '\0' '\n' </proc/$(systemctl show --value -p MainPID containerd)/environ`)
	assert.Contains(t, strings.Split(environment, "\n"), "HTTP_PROXY="+proxy)
	shown := node.Try(t, "setpriv", "--reuid", "nobody", "sh", "-c", "systemctl show containerd; cat /etc/systemd/system/containerd.service.d/*")
	assert.Contains(t, shown.Stdout, "orch-proxy.env")
	assert.NotContains(t, shown.Stdout, "$word")
}
