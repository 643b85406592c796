package etcd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sourcegraph/conc"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func local(_ context.Context, _ *function.Env, h host) (any, error) {
	if p, err := h.pod("etcd"); p == nil {
		return nil, err
	}
	p, err := h.member()
	if err != nil {
		return nil, err
	}
	return value.NewDict("name", p.flag("name"), "peer_urls", value.ListOf(p.urls("initial-advertise-peer-urls")),
		"client_urls", value.ListOf(p.urls("advertise-client-urls"))), nil
}

func members(ctx context.Context, _ *function.Env, h host) (any, error) {
	g, err := h.gateway()
	if err != nil {
		return nil, err
	}
	return returned(g.members(ctx))
}

type healthArgs struct {
	Strict bool `arg:"strict" default:"true" doc:"With false, an unhealthy member only has a problem in the return."`
	host
}

func health(ctx context.Context, _ *function.Env, args healthArgs) (any, error) {
	g, err := args.gateway()
	if err != nil {
		return nil, err
	}
	report, err := g.health(ctx)
	result, err := returned(report, err)
	if problems := report.Err(); err == nil && problems != nil && args.Strict {
		return nil, &function.Failed{Value: result, Reason: problems.Error()}
	}
	return result, err
}

// health first finds the highest index that any member has committed, and then has each show that it got there.
func (g *gateway) health(ctx context.Context) (quorum.Report, error) {
	report, err := g.members(ctx)
	if err != nil {
		return nil, err
	}
	committed := make([]uint64, len(report))
	askEach(report, func(i int, m *quorum.Member) error {
		s, err := g.examine(ctx, m)
		committed[i] = s.Committed
		return err
	})
	goal := slices.Max(committed)
	askEach(report, func(_ int, m *quorum.Member) error {
		if err := g.read(ctx, m.ClientURLs...); err != nil {
			return fmt.Errorf("cannot serve a current read: %w", err)
		}
		_, err := g.examine(ctx, m)
		if err == nil && m.Applied < goal {
			err = fmt.Errorf("is behind, at raft index %d of %d", m.Applied, goal)
		}
		return err
	})
	return report, nil
}

// askEach asks together the members that have no problem yet.
func askEach(report quorum.Report, ask func(int, *quorum.Member) error) {
	var asking conc.WaitGroup
	for i := range report {
		asking.Go(func() {
			if m := &report[i]; m.Problem == "" {
				if err := ask(i, m); err != nil {
					m.Problem = err.Error()
				}
			}
		})
	}
	asking.Wait()
}

// examine notes a member's status in it. An error reads on from the member's name.
func (g *gateway) examine(ctx context.Context, m *quorum.Member) (status, error) {
	if len(m.ClientURLs) == 0 {
		return status{}, fmt.Errorf("was added with the ID %s and has never started", m.ID)
	}
	s, err := g.status(ctx, m.ClientURLs...)
	if err != nil {
		return status{}, fmt.Errorf("does not answer: %w", err)
	} else if answered := hexID(s.Header.Member); answered != m.ID {
		return status{}, fmt.Errorf("has the ID %s, but %s answers at its address", m.ID, answered)
	}
	m.Version, m.Leader, m.Applied = s.Version, s.Leader == s.Header.Member, s.Applied
	switch {
	case len(s.Errors) > 0:
		err = fmt.Errorf("reports %s", strings.Join(s.Errors, ", "))
	case m.Learner:
		err = fmt.Errorf("is still a learner, with the ID %s", m.ID)
	}
	return s, err
}

func alarms(ctx context.Context, _ *function.Env, h host) (any, error) {
	g, err := h.gateway()
	if err != nil {
		return nil, err
	}
	answer, err := call[struct {
		Alarms []struct {
			Member uint64 `json:"memberID,string"`
			Alarm  string `json:"alarm"`
		} `json:"alarms"`
	}](ctx, g, g.endpoints, "maintenance/alarm", fields{"action": "GET"})
	raised := value.NewList()
	for _, alarm := range answer.Alarms {
		raised.Append(value.NewDict("member", hexID(alarm.Member), "alarm", alarm.Alarm))
	}
	return raised, err
}

type removeArgs struct {
	ID string `arg:"id,required" doc:"The member's ID, as etcd.members returns it. One that is gone already is no error."`
	patience
	host
}

func removeMember(ctx context.Context, env *function.Env, args removeArgs) (any, error) {
	number, err := strconv.ParseUint(args.ID, 16, 64)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a member's ID; etcd.members lists them", args.ID)
	} else if env.Test {
		return predicted, nil
	}
	id := hexID(number)
	g, err := args.gateway()
	if err != nil {
		return nil, err
	}
	result := "etcd has no member " + id
	var refused error
	// etcd itself refuses for some seconds after a member has connected.
	err = args.until(ctx, func() error {
		report, err := g.health(ctx)
		at := slices.IndexFunc(report, func(m quorum.Member) bool { return m.ID == id })
		if err != nil {
			refused = err
			return nil
		} else if refused = report.Spare(id); refused != nil || at < 0 {
			return nil
		}
		// A member that removes itself stops before it can answer.
		g.endpoints = nil
		for _, m := range report {
			if m.ID != id && m.Problem == "" {
				g.endpoints = append(g.endpoints, m.ClientURLs...)
			}
		}
		result = fmt.Sprintf("removed the etcd member %s (%s)", report[at], id)
		return g.change(ctx, g.endpoints[:1], "remove", id)
	})
	if refused != nil {
		return nil, refused
	}
	return result, err
}
