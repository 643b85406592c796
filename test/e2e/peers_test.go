package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestBadPeersAreRefused(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Master.Stop()
	const three = "a=127.0.0.1:1,b=127.0.0.1:2,c=127.0.0.1:3"
	for want, args := range map[string][]string{
		"three or five":        {"--peers", "a=127.0.0.1:1,b=127.0.0.1:2"},
		"want NAME=HOST":       {"--peers", "127.0.0.1,127.0.0.2,127.0.0.3"},
		"give --name":          {"--peers", three, "--name", "d"},
		"are both at":          {"--peers", "a=127.0.0.1,b=127.0.0.1:4506,c=127.0.0.2"},
		"is not an address":    {"--peers", "a=127.0.0.1,b=,c=127.0.0.2"},
		"is for minions":       {"--peers", "a=" + f.Address + ",b=127.0.0.1:2,c=127.0.0.1:3"},
		"starts from a backup": {"--peers", three, "--data-dir", f.Path("empty")},
		`the mode "standalone`: {"--peers", three},
	} {
		args = append([]string{"--data-dir", f.Path("master"), "--listen", f.Address, "--name", "a"}, args...)
		assert.Contains(t, harness.Start(t, "orch-master", args...).Wait().Exits(1).Stderr, want)
	}
	f.StartMaster()
}
