//go:build lab

package lab

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// offerShop builds the package shop, whose service answers with its version. That of 2.0 starts, and answers 500.
const offerShop = `
mkdir -p /lab/share/shop && cd /lab/share/shop
for version in 1.0 2.0; do
	root=/root/shop-$version
	mkdir -p $root/{DEBIAN,usr/bin,lib/systemd/system}
	printf 'Package: shop\nVersion: %s\nArchitecture: all\nMaintainer: orch\nDescription: a service\n' $version >$root/DEBIAN/control
	[ $version = 1.0 ] && status='200 OK' || status='500 Broken'
	cat >$root/usr/bin/shop <<-PROGRAM
		#!/usr/bin/perl
		use IO::Socket::INET;
		my \$server = IO::Socket::INET->new(LocalAddr => '127.0.0.1:8080', Listen => 5, ReuseAddr => 1) or die;
		while (my \$client = \$server->accept) {
			while (<\$client>) { last if /^\r?\$/ }
			print \$client "HTTP/1.0 $status\r\n\r\n$version";
		}
	PROGRAM
	chmod +x $root/usr/bin/shop
	printf '[Service]\nExecStart=/usr/bin/shop\n' >$root/lib/systemd/system/shop.service
	dpkg-deb --root-owner-group --build $root shop_$version.deb >/dev/null
	{ cat $root/DEBIAN/control; echo "Filename: shop_$version.deb"; stat -c 'Size: %s' shop_$version.deb
		echo "SHA256: $(sha256sum <shop_$version.deb | cut -c -64)"; echo; } >>Packages
done`

const shopStates = `
shop:
  pkg.installed:
    - version: {{ pillar.releases[grains.release].shop | json }}
  service.running:
    - watch:
      - pkg: shop
`

const shopPillar = `
release: v2
releases: {v1: {shop: '1.0'}, v2: {shop: '2.0'}}
update:
  canaries: 1
  on_failure: rollback
  health_timeout: 3s
  health:
    - {function: service.status, arg: [shop]}
    - http: http://127.0.0.1:8080/
`

type turnOutcome struct {
	Status, Step, Comment string
	RolledBack            bool `json:"rolled_back"`
}

// failedUpdate runs an update that must exit 1, and returns its ID and how each worker came out.
func failedUpdate(t *testing.T, f *Fleet, args ...string) (string, map[string]turnOutcome) {
	t.Helper()
	result := f.Master.Try(t, append([]string{"orchctl", "-o", "json", "run", "update", "--yes"}, args...)...)
	require.Equal(t, 1, result.Code, result)
	var run struct {
		Run   string
		Steps []struct {
			ID    string
			Nodes map[string]turnOutcome
		}
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &run))
	t.Log(f.Master.Try(t, "orchctl", "runs", "watch", run.Run).Stdout)
	for _, step := range run.Steps {
		if step.ID == "workers" {
			return run.Run, step.Nodes
		}
	}
	return run.Run, nil
}

func TestAReleaseThatBreaksTheCanaryIsRolledBack(t *testing.T) {
	t.Parallel()
	f := StartFleet(t, "w1", "w2")
	f.Master.Sh(t, offerShop)
	f.State(t, "top.sls", "base: {pool: [shop]}")
	f.State(t, "shop.sls", shopStates)
	f.Pillar(t, "top.sls", "base: {'*': [shop]}")
	f.Pillar(t, "shop.sls", shopPillar)
	for _, name := range []string{"w1", "w2"} {
		f.Join(t, name, "pool").Sh(t, `rm -f /etc/apt/sources.list.d/*
			echo 'deb [trusted=yes] file:/lab/share/shop ./' >/etc/apt/sources.list; apt-get -qq update`)
	}
	f.Master.Run(t, "orchctl", "exec", "*", "grains.setval", "release", "v1")
	f.Master.Run(t, "orchctl", "apply", "*")
	const untouched = "systemctl show -p InvocationID shop; cat /var/log/dpkg.log"
	before := f.Node("w2").Sh(t, untouched)

	_, workers := failedUpdate(t, f)

	assert.Equal(t, turnOutcome{Status: "pending"}, workers["w2"])
	assert.Equal(t, before, f.Node("w2").Sh(t, untouched))
	assert.True(t, workers["w1"].RolledBack)
	assert.Regexp(t, `(?s)HTTP 500.*in service again`, workers["w1"].Comment)
	const standing = `dpkg-query -W -f '${Version} ' shop; curl -fsS -w ' ' 127.0.0.1:8080; grep -c 'upgrade shop' /var/log/dpkg.log`
	assert.Equal(t, "1.0 1.0 2", f.Node("w1").Sh(t, standing), "the package, what the service answers, and its way there and back")
	assert.Contains(t, f.Master.Run(t, "orchctl", "exec", "w1", "grains.get", "release"), "v1")
}
