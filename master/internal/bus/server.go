package bus

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"orch/internal/rpc/wire"
)

const (
	startTimeout = 10 * time.Minute // JetStream checks its files first
	// The disk is the limit. JetStream's own is a share of what was free when it started.
	maxStore = 1 << 50
)

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, fmt.Errorf("cannot listen on %q: write it as HOST:PORT, such as 0.0.0.0:%s", address, wire.DefaultPort)
	} else if number == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(number), nil
}

func enableJetStream(options *server.Options, dir string) {
	options.JetStream, options.StoreDir, options.JetStreamMaxStore, options.DisableJetStreamBanner = true, dir, maxStore, true
	// Without it, JetStream acknowledges before it syncs.
	options.SyncAlways = true
}

// startServer returns a server that is ready, and where it tells of a failure that it does not recover from.
func startServer(options *server.Options, log zerolog.Logger) (*server.Server, <-chan error, error) {
	started, err := server.NewServer(options)
	if err != nil {
		return nil, nil, err
	}
	failed, err := launch(started, log)
	return started, failed, err
}

func launch(started *server.Server, log zerolog.Logger) (failed <-chan error, err error) {
	logger := serverLog{log: log, fatal: make(chan error, 1), unwritable: &atomic.Bool{}}
	started.SetLogger(logger, false, false)
	started.Start()
	if err := awaitReady(started, logger.fatal); err != nil {
		started.Shutdown()
		started.WaitForShutdown()
		return nil, err
	}
	return logger.fatal, nil
}

func awaitReady(started *server.Server, fatal <-chan error) error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if started.ReadyForConnections(time.Millisecond) {
			return nil
		}
	}
	return errors.New("the bus did not start")
}

func connectInProcess(to *server.Server, account, password string, log zerolog.Logger) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(to), nats.UserInfo(account, password), nats.IgnoreDiscoveredServers(),
		nats.Timeout(handshakeTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("bus") }))
}
