//go:build lab

package lab

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// On a new machine nearly every state acts on what an earlier one has left, and so does something else than its test said.
func TestAReviewSetsUpANewMachine(t *testing.T) {
	n := startStandalone(t)
	for _, program := range []string{"orch-master", "orchctl"} {
		n.Copy(t, Build(t, program), "/usr/bin/"+program)
	}
	n.Write(t, "/srv/states/unit", sampleUnit, 0o644)
	n.Write(t, "/srv/states/app.sls", `
lab-one: {pkg.installed: [version: '1.0']}
shop: {user.present: [system: true]}
/etc/lab-one.conf: {file.managed: [contents: version=ours, user: shop]}
/srv/shop/data: {file.directory: [user: shop, makedirs: true]}
/etc/systemd/system/app.service: {file.managed: [source: salt://unit]}
app: {service.running: [enable: true, watch: [file: /etc/lab-one.conf]]}
`, 0o644)
	n.sh("mkdir /srv/pillar; systemd-run -q orch-master --states /srv/states --pillar /srv/pillar --listen 127.0.0.1:4505")
	token := n.Await(t, time.Minute, "orchctl token create --role pool")
	n.Run(t, "systemd-run", "-q", "orch-minion", "--id", "n1", "--master", "127.0.0.1:4505", "--token", token)
	n.Await(t, time.Minute, "orchctl exec n1 test.ping")
	review := func() string {
		offered := regexp.MustCompile(`orchctl apply --reviewed \w+`).FindString(n.sh("orchctl apply n1 app --test"))
		require.NotEmpty(t, offered)
		return offered
	}

	n.sh(review())
	assert.Equal(t, "1.0 version=ours shop active", n.sh("echo $(lab-one; cat /etc/lab-one.conf; stat -c %U /srv/shop/data; systemctl is-active app)"))

	n.sh("rmdir /srv/shop/data")
	apply := review()
	n.sh("systemctl stop app")
	assert.Contains(t, n.Try(t, "sh", "-c", apply).Stdout, "service.running app: the review showed no change. It would now start app")
	n.sh("test ! -e /srv/shop/data")
}
