package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

func TestWhatANodeSendsPastALimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict("os", strings.Repeat("a", 17)))
	// Each term stays under the limit of one regular expression, and together they would take minutes.
	slow := strings.Repeat(`P@os:(a|a?)+\1b or `, 4000) + "L@w1"
	assert.Regexp(t, "takes too long|regular expression", evil.call(wire.MineGet, &proto.MineRequest{Target: slow}, &proto.MineResponse{}))
	assert.Contains(t, evil.call(wire.MineGet, &proto.MineRequest{Target: strings.Repeat("*", 300<<10)}, &proto.MineResponse{}), "256 KiB")
	assert.Contains(t, evil.call(wire.EventSend, &proto.EventRequest{Tag: "x", Data: make([]byte, 17<<10)}, &proto.Empty{}), "16 KiB")
	// Quoted whole, this grain would make the refusal too large to send.
	assert.Contains(t, evil.call(wire.MineGet, &proto.MineRequest{Target: "G@" + strings.Repeat("\x01", 256<<10-4) + ":x"}, &proto.MineResponse{}), "cannot match on the grain")
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

func TestAFilePastALimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- states/image.iso --\n-- states/vast.sls --\n-- states/image.sls --\n'@DIR@/image': {file.managed: [source: 'salt://image.iso']}\n")
	f.Join("pool", "w1")
	require.NoError(t, os.Truncate(f.Path("states/vast.sls"), 64<<20+1))
	assert.Contains(t, f.Ctl("apply", "w1", "vast").Exits(1).Stdout, "vast.sls is larger than the limit of 64 MiB")
	require.NoError(t, os.Truncate(f.Path("states/image.iso"), 16<<30+1))
	assert.Contains(t, f.Ctl("apply", "w1", "image").Exits(1).Stdout, "image.iso is larger than the limit of 16 GiB")
	assert.NoFileExists(t, f.Path("image"))
}

func TestNoEscapeSequenceOfANodeReachesTheTerminal(t *testing.T) {
	t.Parallel()
	const written = `"\e]0;title\a \x9b2J \r"`
	f := harness.New(t, "-- nodes/w1/conf/grains --\nrelease: "+written+"\n-- states/loud.sls --\n"+written+":\n  test.fail_with_changes:\n    - fire_event: true\n"+
		"-- states/orch/loud.sls --\nloud:\n  salt.state:\n    - tgt: w1\n    - sls: loud\n")
	f.Join("pool", "w1")
	for _, format := range []string{"text", "json", "yaml"} {
		events := f.StartCtl("-o", format, "events")
		events.AwaitOutput("Listening")
		var shown []string
		for _, args := range [][]string{{"nodes"}, {"exec", "w1", "grains.get", "release"}, {"apply", "w1", "loud"}, {"run", "loud"}} {
			result := f.Ctl(append([]string{"-o", format}, args...)...)
			shown = append(shown, result.Stdout+result.Stderr)
		}
		events.AwaitOutput("title")
		for _, text := range append(shown, events.Stdout()) {
			assert.Contains(t, text, "title", format)
			assert.False(t, strings.ContainsAny(text, "\x1b\a\u009b\r"), "%s: %q", format, text)
		}
	}
}
