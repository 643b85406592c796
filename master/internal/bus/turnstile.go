package bus

import (
	"crypto/tls"
	"errors"
	"runtime"
	"time"
)

// A peer that has waited longer would have too little of handshakeTimeout left.
const turnstileWait = 8 * time.Second

// turnstile lets one handshake begin each time that the work in hand has had its turn on the processors. A whole
// fleet at once would otherwise keep the holder of NATS's one lock from running, and nobody would get in.
// It waits for no peer, so a slow one holds up nobody.
type turnstile chan struct{}

func withTurnstile(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.GetConfigForClient = make(turnstile, 1).pass
	return config
}

func (t turnstile) pass(*tls.ClientHelloInfo) (unchanged *tls.Config, err error) {
	select {
	case t <- struct{}{}:
		runtime.Gosched()
		<-t
		return unchanged, nil
	case <-time.After(turnstileWait):
		return nil, errors.New("the master is busy")
	}
}
