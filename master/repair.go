package master

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"orch/internal/daemon/idle"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
	"orch/proto"
)

const (
	vouchSubject = "master.vouch."
	// The others read all their files before they answer.
	vouchTimeout = 10 * time.Minute
	adviceEvery  = time.Minute
)

// damage is what is wrong with a member's log. It is over once the log has reached a sequence again.
type damage struct {
	text  string
	until uint64
}

func (m *member) noteDamage(err error) {
	m.damage.Store(&damage{text: err.Error(), until: m.files.Acknowledged()})
}

// Damage implements web.Cluster.
func (m *member) Damage() (current string, copies int) {
	if d := m.damage.Load(); d != nil {
		current = d.text
	}
	return current, len(m.files.DamagedCopies())
}

// endRepair is given the last sequence of this master's copy of the log.
func (m *member) endRepair(last uint64) {
	if d := m.damage.Load(); d != nil && last >= d.until && !m.peers.Load().behind() && m.damage.CompareAndSwap(d, nil) {
		m.config.Log.Info().Msg("the log has been rebuilt from the other masters")
	}
}

// awaitRepair stays out of Raft until it is safe to set the damaged files aside, and does so.
//
// A master that forgets its votes and entries could elect one that lacks a write. So it forgets them only
// once a majority without it has committed since it left, and thus holds all that it ever took.
// Failing that it may drop its streams alone: it then votes as before, and cannot lead until it has fetched them.
func (m *member) awaitRepair(ctx context.Context, found *logfiles.Damage) error {
	// If its streams were dropped already, doing so again will not help.
	mayDropStreams := found.OnlyStreams && m.damage.Load() == nil
	m.noteDamage(found)
	m.config.Log.Error().Msgf("%v. This master takes no part until it can rebuild its log from the others", found)
	p, err := m.meet("")
	if err != nil {
		return err
	}
	defer p.replica.Close()
	began := time.Now()
	for advised := began.Add(2*store.ClusterTimeout - adviceEvery); idle.Pause(ctx, retryPause); {
		sound := slices.DeleteFunc(p.survey(ctx), func(status *proto.MasterStatus) bool { return !status.Info.Reachable || status.Info.Damage != "" })
		obstacle := fmt.Errorf("no majority of sound masters serves; start those that are down. If there are too few: %s", m.config.wayBack())
		vouched := p.vouchedBy(ctx, sound)
		if vouched || mayDropStreams && len(sound) > 0 && !slices.ContainsFunc(sound, isActive) && time.Since(began) > store.ClusterTimeout {
			var aside string
			if aside, obstacle = m.files.SetAside(!vouched); obstacle == nil {
				m.config.Log.Warn().Str("kept", aside).Msg("the damaged log is set aside, and is fetched again from the other masters")
				return nil
			}
		}
		if time.Since(advised) > adviceEvery {
			advised = time.Now()
			m.config.Log.Error().Msgf("the log cannot be rebuilt yet: %v", obstacle)
		}
	}
	return nil
}

func isActive(status *proto.MasterStatus) bool { return status.GetInfo().GetActive() }

// vouchedBy reports whether these masters are a majority, with the active one, and each answers for its copy.
func (p *peers) vouchedBy(ctx context.Context, sound []*proto.MasterStatus) bool {
	majority := len(p.config.Peers)/2 + 1
	if len(sound) < majority || !slices.ContainsFunc(sound, isActive) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, vouchTimeout)
	defer cancel()
	answers := make(chan string, len(sound))
	for _, status := range sound {
		go func() { answers <- p.askToVouch(ctx, status.Info.Name) }()
	}
	counts := map[string]int{}
	for range sound {
		counts[<-answers]++
	}
	return counts[vouchActive] > 0 && counts[vouchActive]+counts[vouchStandby] >= majority
}

// askToVouch waits for as long as that master is there.
func (p *peers) askToVouch(ctx context.Context, name string) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for idle.Pause(ctx, statusInterval) && p.ask(ctx, name).Info.Reachable {
			continue
		}
	}()
	answer, err := p.replica.Conn.RequestWithContext(ctx, vouchSubject+name, nil)
	if err != nil {
		return ""
	}
	return string(answer.Data)
}

// What a master answers whose copy is sound and current. The active one has also just committed.
const (
	vouchActive  = "active"
	vouchStandby = "standby"
)

// vouch has this master answer a damaged one.
func (m *member) vouch(ctx context.Context) error {
	p := m.peers.Load()
	_, err := p.replica.Conn.Subscribe(vouchSubject+m.config.Name, func(request *nats.Msg) {
		answer := ""
		switch active := m.active.Load(); {
		case m.files.Scrub(ctx) != nil:
			m.files.Suspect()
		case active && m.store.Load().Fence()() == nil:
			answer = vouchActive
		case !active && !p.behind():
			answer = vouchStandby
		}
		// Whoever gets no answer asks again.
		_ = request.Respond([]byte(answer))
	})
	return err
}
