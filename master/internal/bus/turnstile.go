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

// withTurnstile has passed called for each handshake that goes on. config may have a check of its own, which comes first.
func withTurnstile(config *tls.Config, passed func(*tls.ClientHelloInfo)) *tls.Config {
	config = config.Clone()
	gate, check := make(turnstile, 1), config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (unchanged *tls.Config, err error) {
		if check != nil {
			if _, err := check(hello); err != nil {
				return nil, err
			}
		}
		if err = gate.pass(); err == nil {
			passed(hello)
		}
		return unchanged, err
	}
	return config
}

func (t turnstile) pass() error {
	select {
	case t <- struct{}{}:
		runtime.Gosched()
		<-t
		return nil
	case <-time.After(turnstileWait):
		return errors.New("the master is busy")
	}
}
