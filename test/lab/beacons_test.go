//go:build lab

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAServiceBeaconHasTheReactorStartAUnitAgain(t *testing.T) {
	f := StartFleet(t, "w1")
	node := f.Join(t, "w1", "pool")
	node.Write(t, "/etc/systemd/system/app.service", sampleUnit, 0o644)
	f.State(t, "_events/reactor.yaml", "reactor:\n  - salt/beacon/*/service/app: [salt://reactor/app.sls]\n")
	f.State(t, "reactor/app.sls", "{% if not data['app']['running'] %}\nstart: {local.service.start: [tgt: {{ data['id'] }}, arg: [app]]}\n{% endif %}\n")
	f.State(t, "app.sls", `app: service.running
/etc/orch/beacons.yaml:
  file.managed:
    - contents: 'beacons: {service: [services: {app: {}}, interval: 0.5]}'
`)
	node.Run(t, "orch-minion", "call", "state.apply", "app")
	await := func(count string) string {
		return f.Master.Run(t, "timeout", "120", "orchctl", "events", "salt/beacon/w1/service/app", "--since", "1h", "--count", count)
	}
	await("1")
	node.Run(t, "systemctl", "stop", "app")
	assert.Regexp(t, `(?s)"running":true.*"running":false.*"running":true`, await("3"))
	assert.Equal(t, "active", node.Run(t, "systemctl", "is-active", "app"))
}
