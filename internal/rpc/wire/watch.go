package wire

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/daemon/idle"
	"orch/proto"
)

const (
	// A minion that has been receiving for this long, and at least so much, says that it is there.
	signAfter      = 250 * time.Millisecond
	signAfterBytes = 1 << 10
	// A smaller change of the round trip is not worth a message.
	newsworthy = 50 * time.Millisecond
)

// socket is a connection that notes when bytes move.
type socket struct {
	net.Conn
	// heard is set by every read.
	heard atomic.Bool

	mu sync.Mutex
	// wrote is the time of the last write; firstRead and unanswered are of the reads since.
	wrote, firstRead time.Time
	unanswered       int
	quickest         time.Duration // from a write to the next read
	onLongRead       func()
}

func (s *socket) Read(data []byte) (int, error) {
	size, err := s.Conn.Read(data)
	if size == 0 {
		return size, err
	}
	s.heard.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.unanswered == 0 {
		s.firstRead = now
		if took := now.Sub(s.wrote); s.quickest == 0 || took < s.quickest {
			s.quickest = took
		}
	}
	s.unanswered += size
	if s.onLongRead != nil && s.unanswered >= signAfterBytes && now.Sub(s.firstRead) >= signAfter {
		s.unanswered = 0
		go s.onLongRead()
	}
	return size, err
}

func (s *socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	s.wrote, s.unanswered = time.Now(), 0
	s.mu.Unlock()
	return s.Conn.Write(data)
}

// watch takes the place of NATS's pings, which end a connection whose pong is behind a long message.
type watch struct {
	conn *Conn

	mu     sync.Mutex
	timer  *time.Timer
	pinged bool          // at the last tick
	silent int           // intervals in a row that began with a ping, and in which no byte came
	told   time.Duration // the round trip as the master knows it
}

// startWatch follows a handshake, from which the master has drawn its own idea of the round trip.
func startWatch(conn *Conn, masterKnows time.Duration) {
	w := &watch{conn: conn, told: masterKnows}
	if conn.peer.Kind == Node {
		conn.socket.mu.Lock()
		conn.socket.onLongRead = w.signOfLife
		conn.socket.mu.Unlock()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(idle.About(PingInterval), w.tick)
}

func (w *watch) tick() {
	conn := w.conn
	if conn.ctx.Err() != nil {
		return
	}
	verdict := w.judge(conn.socket.heard.Swap(false), conn.awaits())
	if verdict == dead {
		conn.abandon()
		return
	}
	w.timer.Reset(idle.About(PingInterval))
	if verdict == rest {
		return
	}
	queued, began := conn.pacer.queued(), time.Now()
	if conn.bus.FlushTimeout(PingInterval*(PingsMissed+1)) != nil {
		return
	}
	roundTrip := conn.pacer.pinged(time.Since(began), queued)
	if conn.peer.Kind == Node && w.isNews(roundTrip) {
		w.signOfLife()
	}
}

// verdict is what a tick has to do.
type verdict int

const (
	rest verdict = iota
	ping
	dead
)

// judge takes in an interval. A link on which no call is open pings at every second tick, as long as it gets its pongs.
func (w *watch) judge(heard, busy bool) verdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	if heard {
		w.silent = 0
	} else if w.pinged {
		w.silent++
	}
	if w.silent >= missable(w.told) {
		return dead
	}
	if w.pinged = busy || !w.pinged || w.silent > 0; w.pinged {
		return ping
	}
	return rest
}

// missable is how many intervals a link with this round trip may stand still.
func missable(roundTrip time.Duration) int {
	if roundTrip >= Far {
		return PingsMissed + 1
	}
	return PingsMissed
}

// LongestSilence is how long a master goes without a byte from a minion before it takes that for dead.
func LongestSilence(roundTrip time.Duration) time.Duration {
	return IdlePingInterval + time.Duration(missable(roundTrip))*PingInterval
}

func (w *watch) isNews(roundTrip time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if (roundTrip - w.told).Abs() < max(newsworthy, min(roundTrip, w.told)/2) {
		return false
	}
	w.told = roundTrip
	return true
}

func (w *watch) signOfLife() {
	w.mu.Lock()
	sign := &proto.SignOfLife{RoundTripMs: uint32(w.told.Milliseconds())}
	w.mu.Unlock()
	_ = w.conn.Tell(Alive, sign) // it fails only once the connection has ended
}
