//go:build lab

package lab

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// sampleUnit notes in /run/starts each start, with its WORD, and each reload.
const sampleUnit = `[Unit]
StartLimitIntervalSec=0
[Service]
Environment=WORD=one
ExecStartPre=/bin/sh -c 'echo $WORD >>/run/starts'
ExecStart=/bin/sleep infinity
ExecReload=/bin/sh -c 'echo reload >>/run/starts'
[Install]
WantedBy=multi-user.target
`

func TestModulesService(t *testing.T) {
	n := startStandalone(t)
	const (
		probe = "echo $(systemctl is-active app; systemctl is-enabled app; cat /run/starts)"
		unit  = "unit: {file.managed: [name: /etc/systemd/system/app.service, source: salt://unit]}\n"
	)
	n.Write(t, "/srv/states/unit", sampleUnit, 0o644)
	n.refuses(`app: service.running`, "there is no unit app.service")
	assert.Empty(t, n.succeeds(`app: {service.dead: [enable: false]}`).changed())

	n.converges(unit+`app: {service.running: [watch: [unit]]}`, probe, "active disabled one", "app", `{"app": true}`)

	// Neither being enabled nor having its file read again stands in for the restart.
	n.Write(t, "/srv/states/unit", strings.Replace(sampleUnit, "=one", "=two", 1), 0o644)
	n.converges(unit+`app: {service.running: [enable: true, watch: [unit]]}`, probe, "active enabled one two")
	n.converges(`
		drop-in: {file.managed: [name: /etc/systemd/system/app.service.d/a.conf, contents: ['[Service]', Environment=WORD=three], makedirs: true]}
		app: {service.running: [watch: [drop-in]]}`, probe, "active enabled one two three")
	n.converges(`
		config: {file.managed: [name: /etc/app.conf, contents: a]}
		app: {service.running: [reload: true, watch: [config]]}`, probe, "active enabled one two three reload")
	n.returns("true", "service.status", "app")

	n.sh("rm /run/starts")
	n.converges(`app: service.disabled`, probe, "active disabled")
	n.converges(`app: service.enabled`, probe, "active enabled")
	n.converges(`app: {service.dead: [enable: false]}`, probe, "inactive disabled")

	n.sh("mv /etc/systemd/system/app.service /lib/systemd/system")
	n.converges(`app: service.masked`, probe, "inactive masked", "app", `{"masked": true}`)
	n.refuses(`app: service.running`, "masked")
	n.converges(`app: service.unmasked`, probe, "inactive disabled")
	n.returns("true", "service.mask", "app")
	n.converges(`app: {service.running: [unmask: true, enable: true]}`, probe, "active enabled three")
	n.returns("true", "service.restart", "app")
	assert.Equal(t, "active enabled three three", n.sh(probe))

	n.Write(t, "/etc/systemd/system/bad.service", "[Service]\nType=notify\nExecStart=/bin/false\n", 0o644)
	n.refuses(`bad: service.running`, "Its log ends")

	// Units are asked about together, but no answer outlasts what may have changed it.
	n.sh(`cp /lib/systemd/system/app.service /lib/systemd/system/other.service; systemctl enable --now other
		printf '#!/bin/sh\necho "$*" >>/run/asked\nexec /usr/bin/systemctl "$@"\n' | install /dev/stdin /usr/local/sbin/systemctl`)
	const first, last = "app: {service.running: [enable: true]}\n", "\nother: {service.running: [enable: true]}"
	assert.Empty(t, n.succeeds(first+last).changed())
	assert.Equal(t, "2", n.sh("grep -c -e '-- app other$' /run/asked; rm /usr/local/sbin/systemctl"))
	for _, between := range []string{
		`a: {cmd.run: [name: systemctl stop other]}`,
		`a: {test.nop: [check_cmd: systemctl disable other]}`,
		`a: {file.absent: [name: /etc/systemd/system/multi-user.target.wants/other.service]}`,
		`/run/a: {file.managed: [template: jinja, source: salt://stops]}`,
	} {
		n.Write(t, "/srv/states/stops", "{% do salt['cmd.run']('systemctl stop other') %}", 0o644)
		n.sh(": >/run/a")
		assert.Contains(t, n.succeeds(first+between+last).changed(), "other", between)
	}
}

func TestModulesOwnUnitRestartsAfterTheJob(t *testing.T) {
	n := startStandalone(t)
	n.Write(t, "/srv/states/it.sls", `
change: test.succeed_with_changes
own: {service.running: [watch: [change]]}
lab-one: pkg.installed
`, 0o644)
	n.Write(t, "/srv/job", "if mkdir /run/first; then "+strings.Join(localCall("state.apply", "it"), " ")+" >/run/result; else touch /run/second; fi; sleep infinity", 0o644)
	n.Write(t, "/etc/systemd/system/own.service", "[Service]\nExecStart=/bin/sh /srv/job\n", 0o644)
	n.Write(t, "/etc/apt/apt.conf.d/where", `DPkg::Pre-Invoke {"cat /proc/self/cgroup >/run/where";};`, 0o644)
	n.sh("systemctl start own")
	n.Await(t, time.Minute, "test -e /run/second")

	var outcomes stateOutcomes
	n.decode(Result{Stdout: n.sh("cat /run/result")}, &outcomes)
	assert.Len(t, outcomes.changed(), 3, "%s", outcomes)
	assert.Contains(t, n.sh("cat /run/where"), ".scope", "a package is installed outside the minion's unit")
}

func TestModulesReboot(t *testing.T) {
	n := startStandalone(t)
	boot := n.BootID(t)
	n.Try(t, "sh", "-c", strings.Join(localCall("system.reboot"), " ")+" >/root/result")
	n.AwaitBoot(t, boot)
	assert.JSONEq(t, `{"local": true}`, n.sh("cat /root/result"))
}
