package bus

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// serverLog takes the NATS server's log. What it says of single connections is
// debug output, since anyone can cause it; so are its warnings about clients and stored passwords that we do not have.
type serverLog struct {
	log   zerolog.Logger
	fatal chan error
	// unwritable is set once JetStream has stopped writing.
	unwritable *atomic.Bool
}

func (l serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l serverLog) Tracef(format string, args ...any)  { l.Debugf(format, args...) }
func (l serverLog) Debugf(format string, args ...any)  { l.log.Debug().Msgf("nats: "+format, args...) }
func (l serverLog) Errorf(format string, args ...any)  { l.Warnf(format, args...) }

// stoppedWriting recognises the only way in which JetStream tells of that. It stays so until it is restarted.
func stoppedWriting(text string) bool {
	// Other lines may quote a peer.
	from := func(part string) bool { return strings.HasPrefix(text, part) }
	says := func(sign string) bool { return strings.Contains(text, sign) }
	return slices.ContainsFunc([]string{"JetStream ", "Filestore [", "Filesystem ", "RAFT ["}, from) &&
		slices.ContainsFunc([]string{"ritical write error", "failed to store a msg", "will be DISABLED", "disabling JetStream"}, says)
}

func (l serverLog) Warnf(format string, args ...any) {
	text, level := fmt.Sprintf(format, args...), zerolog.WarnLevel
	says := func(sign string) bool { return strings.Contains(text, sign) }
	if says("cid:") || says("rid:") || says("TLS Handshake First") || says("Plaintext passwords") {
		level = zerolog.DebugLevel
	} else if stoppedWriting(text) {
		l.unwritable.Store(true)
		l.Fatalf("the log cannot be written (%s); fix its disk or make room there, and start the master again. Nothing that was acknowledged is lost", text)
		return
	}
	l.log.WithLevel(level).Msg("nats: " + text)
	// The caller would take the entry after the one that failed for a mismatch, and delete Raft's votes and entries while
	// the master is stopping. It has no setting for that, so it ends here, as it does at other errors.
	if l.unwritable.Load() && strings.HasPrefix(text, "Error applying stream entries") {
		runtime.Goexit()
	}
}

func (l serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if strings.HasPrefix(format, "Error listening on port") && len(args) == 2 {
		err = fmt.Errorf("%v; stop what is using that address, or choose another with --listen", args[1])
	}
	if strings.HasPrefix(format, "Error listening on router port") && len(args) == 2 {
		err = fmt.Errorf("%v; stop what is using that address, or choose another with --peer-listen", args[1])
	}
	select {
	case l.fatal <- err:
	default:
		l.log.Error().Err(err).Msg("nats")
	}
}
